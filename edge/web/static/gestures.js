// Fingers, mouse and keys on the map: pan, zoom, and the taps and drags that a view asks for.

import { $, svg } from "./dom.js";
import { distance, rounded } from "./geometry.js";
import { fit, metresPerPixel, middle, pan, pin, reveal, toMetres, zoom } from "./viewport.js";
import { place } from "./words.js";

const SLIP_PX = 8; // a finger that moves less has tapped
const REACH_PX = 16;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_STEP = 1.5;
const chart = $("chart");

const tools = new Map();
const pointers = new Map();
let press = null; // the gesture of one pointer: where it began, what it drags, and whether it has moved
let cursor = null;

/**
 * Gives a view's taps to `tool.tap(xy, reach)`, or with null to nobody. `reach` is how far off a finger may be.
 * `tool.press()`, if there is one, is told of a finger at once, and the map then stays where it is.
 * `tool.grab(xy, reach)` may return a function, which then gets each place that the pointer is dragged to.
 */
export function setTool(view, tool) {
  tools.set(view, tool);
  showTool();
}

export const showTool = () => chart.classList.toggle("tappable", Boolean(currentTool()));
const currentTool = () => tools.get(document.body.dataset.view);
const reach = () => REACH_PX * metresPerPixel();

function pixelsOf(event) {
  const { left, top } = chart.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

chart.onpointerdown = (event) => {
  if (event.button) return;
  if (currentTool()?.press) return currentTool().press();
  const at = pixelsOf(event);
  chart.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, at);
  press = pointers.size === 1 ? { at, drag: currentTool()?.grab?.(toMetres(at), reach()), moved: false } : null;
};

chart.onpointermove = (event) => {
  const [from, to] = [pointers.get(event.pointerId), pixelsOf(event)];
  if (!from || (press && !(press.moved ||= distance(press.at, to) > SLIP_PX))) return;
  const other = [...pointers.values()].find((each) => each !== from);
  pointers.set(event.pointerId, to);
  if (other) zoom(distance(other, to) / (distance(other, from) || 1), other);
  else if (press?.drag) press.drag(toMetres(to));
  else pan(to[0] - from[0], to[1] - from[1]);
};

chart.onpointerup = chart.onpointercancel = (event) => {
  if (event.type === "pointerup" && press && !press.moved) currentTool()?.tap(toMetres(press.at), reach());
  pointers.delete(event.pointerId);
  press = null;
};

chart.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 500), pixelsOf(event));
};

function moveCursor(xy) {
  cursor = rounded(xy, 0.1);
  $("layer-cursor").replaceChildren(pin(cursor, "", svg("path", { d: "M-14 0h10M4 0h10M0-14v10M0 4v10" })));
  $("cursor-place").textContent = `${place(cursor)}.`;
}

chart.onfocus = () => moveCursor(toMetres(middle()));

chart.onkeydown = (event) => {
  const [arrow, step] = [ARROWS[event.key], event.shiftKey ? 1 : 0.1];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (arrow) moveCursor([cursor[0] + arrow[0] * step, cursor[1] + arrow[1] * step]);
  else if (event.key === "Enter" || event.key === " ") currentTool()?.tap(cursor, 0.08);
  else if (event.key === "+" || event.key === "=") zoom(ZOOM_STEP);
  else if (event.key === "-") zoom(1 / ZOOM_STEP);
  else return;
  reveal(cursor);
  event.preventDefault();
};

$("zoom-in").onclick = () => zoom(ZOOM_STEP);
$("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
$("zoom-fit").onclick = fit;
