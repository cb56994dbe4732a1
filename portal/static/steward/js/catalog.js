// The catalog's schema graph.
import { drawGraph } from "./graph.js";

drawGraph(document.getElementById("schema-graph"), JSON.parse(document.getElementById("schema-drawing").textContent));
