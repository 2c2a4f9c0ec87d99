// What moves on the map: each device with its radius and trail, and one device's heat map.

import { ask, box, onState, query, redraw } from "./api.js";
import { deviceColour } from "./colours.js";
import { $, isShown, keyedList, svg } from "./dom.js";
import { isHere, showFloor, shownFloor } from "./floors.js";
import { label, placeLabels } from "./labels.js";
import { receiverMarks } from "./scenery.js";
import { pin, reveal } from "./viewport.js";

const TRAIL_MS = 15_000;
const RESTING_S = 5;
const HEAT_LEVELS = 10;

const labels = new Map();
let picked = null;
let pickedFloor; // where it last was, so that the map follows it up the stairs and the user may still look elsewhere
let heated = null;
let askingForHeat = false;

export const pickedDevice = () => picked;
export const heatedDevice = () => heated;
export const isResting = (position) => position.age_s > RESTING_S;

const positionOf = (name) => box.live.positions.find(({ device }) => device === name);

export function togglePick(name) {
  [picked, pickedFloor] = [picked === name ? null : name, undefined];
  redraw();
  if (positionOf(picked)) reveal([positionOf(picked).x, positionOf(picked).y]);
}

export function toggleHeat(name) {
  heated = heated === name ? null : name;
  $("layer-heat").replaceChildren();
  if (positionOf(heated)) showFloor(positionOf(heated).floor);
  redraw();
}

const byDevice = (position) => position.device;

const showDevices = keyedList($("layer-devices"), byDevice, ({ device }) => {
  const radius = svg("circle", { class: "radius" });
  const dot = pin([0, 0], "", labels.set(device, label(device)).get(device).element, svg("circle", { class: "dot", r: 7 }));
  const group = svg("g", { class: "device" }, radius, dot);
  const update = (position) => {
    Object.assign(group.style, { color: deviceColour(device), transform: `translate(${position.x}px, ${position.y}px)` });
    group.classList.toggle("resting", isResting(position));
    group.classList.toggle("picked", device === picked);
    radius.setAttribute("r", position.accuracy_m);
  };
  return [group, update];
});

const showTrails = keyedList($("layer-trails"), byDevice, ({ device }) => {
  const line = svg("polyline", { class: "trail" });
  let steps = [];
  const update = ({ x, y }) => {
    const now = performance.now();
    steps = [...steps.filter((step) => now - step.at < TRAIL_MS), { at: now, xy: [x, y] }];
    line.style.color = deviceColour(device);
    line.classList.toggle("picked", device === picked);
    line.setAttribute("points", steps.map((step) => step.xy));
  };
  return [line, update];
});

/** `cells` are x, y and a share of the hottest. One path for each level is far quicker than an element for each cell. */
export function heatShapes(cells, side) {
  const paths = Array(HEAT_LEVELS).fill("");
  for (const [x, y, share] of cells) {
    paths[Math.ceil(Math.sqrt(share) * HEAT_LEVELS) - 1] += `M${x - side / 2} ${y - side / 2}h${side}v${side}h${-side}z`;
  }
  return paths.flatMap((d, level) => (d ? [svg("path", { d, "fill-opacity": (0.8 * (level + 1)) / HEAT_LEVELS })] : []));
}

async function refreshHeat(device) {
  askingForHeat = true;
  const heat = await ask("GET", `heat?${query({ device, floor: shownFloor().name })}`).catch(() => null);
  askingForHeat = false;
  if (device === heated) $("layer-heat").replaceChildren(...(heat ? heatShapes(heat.cells, heat.cell_m) : []));
}

onState(() => {
  const isEnrolled = (name) => box.site.devices.some((device) => device.name === name);
  if (!isEnrolled(picked)) picked = null;
  if (heated !== null && !isEnrolled(heated)) return toggleHeat(heated);
  const followed = positionOf(picked);
  if (followed && followed.floor !== pickedFloor) showFloor((pickedFloor = followed.floor));
  const here = box.live.positions.filter(isHere);
  showDevices(here);
  showTrails(here);
  $("chart").classList.toggle("picking", here.includes(followed));
  const named = isShown($("layer-devices")) ? here.toSorted((a, b) => (b === followed) - (a === followed)) : [];
  placeLabels([...named.map(({ device, x, y }) => ({ label: labels.get(device), xy_m: [x, y] })), ...receiverMarks()]);
  if (heated !== null && !askingForHeat && !box.lost) refreshHeat(heated);
});
