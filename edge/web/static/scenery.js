// What stands still on the map: the floor, its plan, the zones and the receivers.

import { box, onState, query } from "./api.js";
import { zoneColour } from "./colours.js";
import { $, svg, whenChanged } from "./dom.js";
import { isHere, shownFloor } from "./floors.js";
import { labelPlace, turned } from "./geometry.js";
import { label } from "./labels.js";
import { frame, pin } from "./viewport.js";
import { RECEIVER_STATES } from "./words.js";

const EMPTY_FLOOR = [[0, 0], [8, 6]];

let receivers = [];
let alsoInView = [];

export const receiverMarks = () => receivers;

/** The receivers' health, which is unknown while the box is lost. */
export const receiverStates = () => box.live.receivers.map((each) => (box.lost ? { name: each.name, state: "unknown" } : each));

/** A picture whose lower left corner is at the origin. */
export const picture = (href, width, height) =>
  svg("image", { href, width, height, preserveAspectRatio: "none", transform: `matrix(1 0 0 -1 0 ${height})` });

export const planAddress = ({ name, plan_version }) => `api/plan?${query({ floor: name, version: plan_version })}`;

/** Shows the whole floor, and from now on the places `also`. One without an outline is framed as the others are. */
export function frameFloor({ also = alsoInView, now = false } = {}) {
  alsoInView = also;
  if ($("chart").classList.contains("picturing")) return;
  const { outline_m, surveyed_m, plan } = shownFloor();
  const own = [...(outline_m ?? surveyed_m), ...(plan && !outline_m ? planCorners(plan) : [])];
  const floor = own.length ? own : box.site.floors.flatMap((each) => each.outline_m ?? []);
  const others = [...box.site.zones.filter(isHere).flatMap((zone) => zone.polygon_m), ...placed().map((each) => each.position_m)];
  frame([...(floor.length ? floor : EMPTY_FLOOR), ...also, ...others], now);
}

const placed = () => box.site.receivers.filter((receiver) => receiver.position_m && isHere(receiver));

function planCorners({ x_m, y_m, width_m, height_m, turn_deg }) {
  const corners = [[0, 0], [width_m, 0], [0, height_m], [width_m, height_m]];
  return corners.map((xy) => turned(xy, turn_deg)).map(([x, y]) => [x_m + x, y_m + y]);
}

function planPicture(floor) {
  const { x_m, y_m, width_m, height_m, turn_deg } = floor.plan;
  return svg("g", { transform: `translate(${x_m} ${y_m}) rotate(${turn_deg})` }, picture(planAddress(floor), width_m, height_m));
}

function zoneShape({ name, polygon_m }) {
  const shape = svg("g", { class: "zone" }, svg("polygon", { points: polygon_m }), pin(labelPlace(polygon_m), "", svg("text", { y: 5 }, name)));
  shape.style.color = zoneColour(name);
  return shape;
}

function receiverMark({ name, position_m }) {
  const [mark, own] = [svg("rect", { x: -7, y: -7, width: 14, height: 14, rx: 3, transform: "rotate(45)" }), label(name)];
  return { name, xy_m: position_m, label: own, element: pin(position_m, "receiver", mark, own.element) };
}

const originPin = () =>
  pin([0, 0], "origin", svg("path", { d: "M0-30V0H30" }), svg("text", { x: 30, y: 13 }, "x"), svg("text", { x: -9, y: -25 }, "y"));

const drawFloor = whenChanged((floor) => {
  const outline = (name) => (floor.outline_m ? [svg("polygon", { class: name, points: floor.outline_m })] : []);
  $("layer-floor").replaceChildren(...outline(""));
  $("layer-plan").replaceChildren(...(floor.plan ? [planPicture(floor)] : []));
  $("layer-zones").replaceChildren(...box.site.zones.filter(isHere).map(zoneShape), ...outline("outline"), originPin());
  receivers = placed().map(receiverMark);
  $("layer-receivers").replaceChildren(...receivers.map(({ element }) => element));
  frameFloor();
});

onState(() => {
  drawFloor(shownFloor());
  const states = new Map(receiverStates().map(({ name, state }) => [name, state]));
  for (const { name, element } of receivers) element.setAttribute("class", `receiver ${RECEIVER_STATES[states.get(name) ?? "unknown"][1]}`);
});
