// What stands still on the map: the floor, its plan, the zones and the receivers.

import { box, on } from "./api.js";
import { $, svg } from "./dom.js";
import { bounds, labelPlace, turned } from "./geometry.js";
import { frame, pin } from "./viewport.js";
import { RECEIVER_STATES } from "./words.js";

const HUES = 6;
const EMPTY_FLOOR = [[0, 0], [8, 6]];

let receivers = new Map();
let alsoInView = [];

export function tinted(element, index) {
  element.style.color = `var(--hue${index % HUES})`;
  return element;
}

/** A picture whose lower left corner is at the origin. */
export const picture = (href, width, height) =>
  svg("image", { href, width, height, preserveAspectRatio: "none", transform: `matrix(1 0 0 -1 0 ${height})` });

/** Shows the whole floor, and from now on the places `also`. */
export function frameFloor({ also = alsoInView, now = false } = {}) {
  alsoInView = also;
  if (!box.site || $("chart").classList.contains("picturing")) return;
  const { outline_m, surveyed_m, zones, plan } = box.site;
  const floor = [...(outline_m ?? surveyed_m), ...also, ...(plan && !outline_m ? planCorners(plan) : [])];
  const others = [...zones.flatMap((zone) => zone.polygon_m), ...placed().map((each) => each.position_m)];
  frame([...(floor.length > 1 ? floor : [...floor, ...EMPTY_FLOOR]), ...others], now);
}

const placed = () => box.site.receivers.filter((receiver) => receiver.position_m);

function planCorners({ x_m, y_m, width_m, height_m, turn_deg }) {
  const corners = [[0, 0], [width_m, 0], [0, height_m], [width_m, height_m]];
  return corners.map((xy) => turned(xy, turn_deg)).map(([x, y]) => [x_m + x, y_m + y]);
}

function planPicture({ x_m, y_m, width_m, height_m, turn_deg }) {
  const transform = `translate(${x_m} ${y_m}) rotate(${turn_deg})`;
  return svg("g", { transform }, picture(`api/plan?version=${box.site.version}`, width_m, height_m));
}

function zoneShape({ name, polygon_m }, index) {
  const label = pin(labelPlace(polygon_m), "", svg("text", { y: 5 }, name));
  return tinted(svg("g", { class: "zone" }, svg("polygon", { points: polygon_m }), label), HUES - 1 - (index % HUES));
}

function receiverPin({ name, position_m }) {
  const mark = svg("rect", { x: -7, y: -7, width: 14, height: 14, rx: 3, transform: "rotate(45)" });
  // Receivers stand at the walls, so a name goes towards the middle of the floor.
  const [low, high] = bounds(box.site.outline_m ?? placed().map((each) => each.position_m));
  return pin(position_m, "receiver", mark, svg("text", { y: position_m[1] > (low[1] + high[1]) / 2 ? 23 : -15 }, name));
}

const originPin = () =>
  pin([0, 0], "origin", svg("path", { d: "M-8-22V8H22" }), svg("text", { x: 29, y: 12 }, "x"), svg("text", { x: -8, y: -28 }, "y"));

on("site", () => {
  const { outline_m, zones, plan } = box.site;
  const outline = (name) => (outline_m ? [svg("polygon", { class: name, points: outline_m })] : []);
  $("layer-floor").replaceChildren(...outline(""));
  $("layer-plan").replaceChildren(...(plan ? [planPicture(plan)] : []));
  $("layer-zones").replaceChildren(...zones.map(zoneShape), ...outline("outline"), originPin());
  receivers = new Map(placed().map((receiver) => [receiver.name, receiverPin(receiver)]));
  $("layer-receivers").replaceChildren(...receivers.values());
  frameFloor();
});

on("live", () => {
  for (const { name, state } of box.live.receivers) {
    receivers.get(name)?.setAttribute("class", `receiver ${RECEIVER_STATES[state][1]}`);
  }
});
