// Which part of the floor is in view, with its grid and its scale bar.

import { $, svg } from "./dom.js";
import { bounds } from "./geometry.js";

const MARGIN_PX = 22;
const PX_PER_M = [1, 2000];

let scale = 50; // pixels per metre
let origin = [0, 0]; // in pixels
let wanted = [[0, 0], [8, 6]];
let moved = false; // by the user, whose view then stays

export const metresPerPixel = () => 1 / scale;
export const toPixels = ([x, y]) => [origin[0] + x * scale, origin[1] - y * scale];
export const toMetres = ([left, top]) => [(left - origin[0]) / scale, (origin[1] - top) / scale];
export const size = () => [$("canvas").clientWidth, $("canvas").clientHeight];
export const middle = () => size().map((length) => length / 2);

/** A group at a place, whose children are measured in pixels and stand upright. */
export const pin = ([x, y], name, ...children) =>
  svg("g", { class: name, transform: `translate(${x} ${y})` }, svg("g", { class: "pin" }, ...children));

/** Makes these places the whole view. Unless `now`, a view that the user chose stays. */
export function frame(places, now = false) {
  wanted = bounds(places);
  if (now || !moved) fit();
}

export function fit() {
  const [[left, bottom], [right, top]] = wanted;
  const [width, height] = size();
  const room = [width - 2 * MARGIN_PX, height - 2 * MARGIN_PX];
  scale = Math.max(PX_PER_M[0], Math.min(room[0] / Math.max(right - left, 2), room[1] / Math.max(top - bottom, 2)));
  origin = [(width - (left + right) * scale) / 2, (height + (bottom + top) * scale) / 2];
  moved = false;
  draw();
}

export function pan(right, down) {
  origin = [origin[0] + right, origin[1] + down];
  moved = true;
  draw();
}

export function zoom(factor, about = middle()) {
  const fixed = toMetres(about);
  scale = Math.min(Math.max(scale * factor, PX_PER_M[0]), PX_PER_M[1]);
  const now = toPixels(fixed);
  pan(about[0] - now[0], about[1] - now[1]);
}

/** Brings a place into view, if it is not. */
export function reveal(xy) {
  const at = toPixels(xy);
  if (at.some((value, axis) => value < 10 || value > size()[axis] - 10)) pan(middle()[0] - at[0], middle()[1] - at[1]);
}

function draw() {
  $("world").setAttribute("transform", `matrix(${scale} 0 0 ${-scale} ${origin[0]} ${origin[1]})`);
  $("world").style.setProperty("--px", 1 / scale);
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50].find((each) => each * scale >= 32);
  const [[left, top], [right, bottom]] = [toMetres([0, 0]), toMetres(size())];
  let lines = "";
  for (let x = Math.ceil(left / step) * step; x < right; x += step) lines += `M${x} ${bottom}V${top}`;
  for (let y = Math.ceil(bottom / step) * step; y < top; y += step) lines += `M${left} ${y}H${right}`;
  $("layer-grid").setAttribute("d", lines);
  $("scale").style.width = `${step * scale}px`;
  $("scale").textContent = `${step} m`;
}

new ResizeObserver(() => (moved ? draw() : fit())).observe($("canvas"));
