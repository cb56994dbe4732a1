// A directed graph, drawn from left to right. It needs css/graph.css.
import { graphlib, layout } from "../vendor/dagre.js";
import { el, fill, iconButton } from "./lib/dom.js";
import { gettext } from "./lib/i18n.js";

const PADDING = 14;
const WIDEST_TEXT = 220;
const ZOOM_STEP = 1.3;
const LARGEST = 2.5;
const LEGIBLE = 0.6; // a graph that would fit only below this scale opens on its focus instead
const ARROW_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
let drawn = 0;

/**
 * Replace the element's contents. A node is {id, label, detail?, kind?, href?, focus?, broken?}, and an edge is
 * {from, to, label?, dashed?}. An edge with an end that is not among the nodes is left out.
 */
export function drawGraph(element, { nodes, edges }) {
  const keys = new Map(nodes.map((node, place) => [node.id, `n${place}`])); // dagre keeps ids as keys of plain objects
  const links = edges.filter((edge) => keys.has(edge.from) && keys.has(edge.to));
  const graph = arrange(nodes, links, keys, textFitter(element));
  const arrow = `graph-arrow-${drawn++}`;
  const boxes = graph.nodes().map((key) => ({ key, place: graph.node(key), shape: box(graph.node(key)) }));
  const lines = graph.edges().map((ends) => ({ ends, shape: line(graph, ends, arrow) }));
  const head = { id: arrow, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" };
  const marker = svg("marker", { ...head, markerUnits: "userSpaceOnUse" }, svg("path", { d: "M0 0L8 4L0 8z" }));
  const scene = svg("g", {}, ...[...lines, ...boxes].map((each) => each.shape));
  const label = gettext("Graph. Move it with the arrow keys, and zoom with + and -.");
  const canvas = svg("svg", { tabindex: 0, role: "group", "aria-label": label }, marker, scene);
  const view = camera(canvas, scene, graph.graph(), boxes.find(({ place }) => place.node.focus)?.place);

  function highlight(key) {
    const near = new Set(key ? [key, ...graph.neighbors(key)] : []);
    canvas.classList.toggle("pointing", Boolean(key));
    for (const each of boxes) each.shape.classList.toggle("near", near.has(each.key));
    for (const { ends, shape } of lines) shape.classList.toggle("near", ends.v === key || ends.w === key);
  }
  for (const { key, place, shape } of boxes) {
    for (const type of ["pointerenter", "focus"]) shape.addEventListener(type, () => highlight(key));
    for (const type of ["pointerleave", "blur"]) shape.addEventListener(type, () => highlight(null));
    shape.addEventListener("focus", () => shape.matches(":focus-visible") && view.reveal(place));
  }

  const controls = [
    iconButton("add", gettext("Zoom in"), () => view.zoom(ZOOM_STEP), ""),
    iconButton("remove", gettext("Zoom out"), () => view.zoom(1 / ZOOM_STEP), ""),
    iconButton("fit_screen", gettext("Fit to view"), view.fit, ""),
  ];
  element.classList.add("graph");
  fill(element, canvas, el("div", { class: "graph-controls" }, controls));
}

function arrange(nodes, edges, keys, fitted) {
  const graph = new graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 16, edgesep: 14, ranksep: 96, marginx: 24, marginy: 24 });
  for (const node of nodes) {
    const [title, detail] = [fitted(node.label, "600 13px"), fitted(node.detail, "11px")];
    const width = Math.max(title.width, detail.width, 56) + 2 * PADDING;
    graph.setNode(keys.get(node.id), { node, title, detail, width, height: node.detail ? 48 : 34 });
  }
  edges.forEach((edge, place) => {
    const caption = fitted(edge.label, "11px");
    const size = { width: caption.width, height: edge.label ? 16 : 0, labelpos: "c" };
    graph.setEdge(keys.get(edge.from), keys.get(edge.to), { edge, caption, ...size }, `e${place}`);
  });
  if (nodes.length) layout(graph);
  // Boxes in one column are equally wide, so that no line to a narrow one passes under its neighbour.
  const places = graph.nodes().map((key) => graph.node(key));
  const widest = new Map();
  for (const { x, width } of places) widest.set(x, Math.max(widest.get(x) ?? 0, width));
  for (const place of places) place.width = widest.get(place.x);
  return graph;
}

/** Return a function that shortens a text to the widest allowed, and measures it. */
function textFitter(element) {
  const pen = document.createElement("canvas").getContext("2d");
  const family = getComputedStyle(element.isConnected ? element : document.body).fontFamily;
  return (whole, font) => {
    pen.font = `${font} ${family}`;
    let text = String(whole ?? "");
    const letters = [...text].slice(0, 120);
    while (pen.measureText(text).width > WIDEST_TEXT && letters.pop()) text = `${letters.join("")}…`;
    return { text, width: Math.ceil(pen.measureText(text).width) };
  };
}

function box({ node, title, detail, x, y, width, height }) {
  const name = [node.label, node.detail].filter(Boolean).join(", ");
  return svg(
    node.href ? "a" : "g",
    {
      class: node.focus ? "graph-node focus" : "graph-node",
      transform: `translate(${x - width / 2} ${y - height / 2})`,
      "data-kind": node.kind,
      "data-broken": node.broken ? "" : null,
      "aria-label": name,
      "aria-current": node.focus ? "true" : null,
      ...(node.href ? { href: node.href } : { tabindex: 0, role: "img" }),
    },
    svg("title", {}, name),
    svg("rect", { width, height, rx: 8 }),
    svg("path", { d: `M6 10V${height - 10}` }),
    svg("text", { x: PADDING, y: 21.5 }, title.text),
    svg("text", { x: PADDING, y: 37, class: "detail" }, detail.text),
  );
}

function line(graph, ends, arrow) {
  const { edge, caption, points, x, y } = graph.edge(ends);
  const [from, to] = [graph.node(ends.v), graph.node(ends.w)];
  const direct = points.length === 3 && !edge.label;
  const path = from === to ? loop(from, y) : curve(from, direct ? [] : points.slice(1, -1), to);
  return svg(
    "g",
    { class: edge.dashed ? "graph-edge dashed" : "graph-edge" },
    svg("path", { d: path, "marker-end": `url(#${arrow})` }),
    ...(edge.label ? [svg("title", {}, edge.label), svg("text", { x, y: y + 4 }, caption.text)] : []),
  );
}

/** From the side of one box to the facing side of another, level at each point on the way. */
function curve(from, waypoints, to) {
  const way = Math.sign(to.x - from.x);
  const shift = way < 0 ? -8 : 0; // a line that runs backwards keeps clear of those that run forwards
  let last = { x: from.x + (way * from.width) / 2, y: from.y + shift };
  let path = `M${last.x} ${last.y}`;
  for (const point of [...waypoints, { x: to.x - way * (to.width / 2 + 8), y: to.y + shift }]) {
    const middle = (last.x + point.x) / 2;
    path += `C${middle} ${last.y} ${middle} ${point.y} ${point.x} ${point.y}`;
    last = point;
  }
  return `${path}h${way * 8}`;
}

/** From a node to itself, in the room that the layout leaves under it. */
function loop({ x, y, height }, reach) {
  const bottom = y + height / 2;
  const depth = Math.max(reach - bottom || 0, 22);
  return `M${x - 16} ${bottom}c-10 ${depth} 42 ${depth} 32 0`;
}

/** Pans and zooms the scene: by dragging, with the keys, and with the wheel while Ctrl is down, as a pinch is sent. */
function camera(canvas, scene, { width = 1, height = 1 }, focus) {
  let [left, top, scale, moved] = [0, 0, 1, false];
  const fitting = () => Math.min(canvas.clientWidth / width, canvas.clientHeight / height, 1);

  function pan(dx, dy) {
    [left, top, moved] = [left + dx, top + dy, true];
    scene.setAttribute("transform", `translate(${left} ${top}) scale(${scale})`);
  }
  function centre({ x, y }, to) {
    [left, top, scale] = [canvas.clientWidth / 2, canvas.clientHeight / 2, to];
    pan(-x * scale, -y * scale);
  }
  function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const by = Math.min(Math.max(scale * factor, fitting() / 2), LARGEST) / scale;
    scale *= by;
    pan((left - x) * (by - 1), (top - y) * (by - 1));
  }
  const fit = () => centre({ x: width / 2, y: height / 2 }, fitting());
  function reveal(place) {
    const outside = (middle, size, room) => Math.abs(middle - room / 2) > (room - size * scale) / 2;
    const hidden =
      outside(left + place.x * scale, place.width, canvas.clientWidth) ||
      outside(top + place.y * scale, place.height, canvas.clientHeight);
    if (hidden || scale < LEGIBLE) centre(place, Math.max(scale, LEGIBLE));
  }

  new ResizeObserver(() => {
    if (moved || !canvas.clientWidth) return;
    if (focus && fitting() < LEGIBLE) centre(focus, LEGIBLE);
    else fit();
    moved = false;
  }).observe(canvas);

  let grip = null;
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
  canvas.addEventListener("pointerdown", (event) => (grip = event.button ? null : event));
  canvas.addEventListener("pointermove", (event) => {
    if (!grip || !event.buttons || event.pointerId !== grip.pointerId) return;
    const [dx, dy] = [event.clientX - grip.clientX, event.clientY - grip.clientY];
    if (!canvas.hasPointerCapture(event.pointerId) && Math.hypot(dx, dy) < 4) return;
    canvas.setPointerCapture(event.pointerId); // so a drag that began on a link does not follow it
    pan(dx, dy);
    grip = event;
  });
  canvas.addEventListener("pointerup", () => (grip = null));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const frame = canvas.getBoundingClientRect();
    zoom(Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100), event.clientX - frame.x, event.clientY - frame.y);
  });
  canvas.addEventListener("keydown", (event) => {
    const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (ARROW_KEYS[event.key]) pan(...ARROW_KEYS[event.key].map((sign) => sign * 60));
    else if (factor) zoom(factor);
    else if (event.key === "0") fit();
    else return;
    event.preventDefault();
  });
  return { zoom, fit, reveal };
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
