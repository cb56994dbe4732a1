import { drawGraph } from "./graph.js";

const [form, graph, data] = ["choice", "graph", "data"].map((name) => document.getElementById(`lineage-${name}`));

// A choice voids those after it: another source has other tables.
form?.addEventListener("change", (event) => {
  const choices = [...form.elements];
  const kept = choices.slice(0, choices.indexOf(event.target) + 1).filter((choice) => choice.value);
  location.search = new URLSearchParams(kept.map((choice) => [choice.name, choice.value]));
});

if (graph) drawGraph(graph, JSON.parse(data.textContent));
