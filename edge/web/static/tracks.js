// What moves on the map: each device with its radius and trail, and one device's heat map.

import { ask, box, on } from "./api.js";
import { $, keyedList, svg } from "./dom.js";
import { tinted } from "./scenery.js";
import { pin } from "./viewport.js";

const TRAIL_MS = 15_000;
const RESTING_S = 5;
const HEAT_LEVELS = 10;

let heated = null;
let askingForHeat = false;

export const colourOf = (name) => box.site.devices.findIndex((device) => device.name === name);
export const heatedDevice = () => heated;

/** How long the device has been silent, or 0 if it is being heard. */
export function restingSeconds(position) {
  const age = (box.live.time ?? position.time) - position.time;
  return age > RESTING_S ? age : 0;
}

export function toggleHeat(name) {
  heated = heated === name ? null : name;
  drawHeat(null);
}

const byDevice = (position) => position.device;

const showDevices = keyedList($("layer-devices"), byDevice, ({ device }) => {
  const radius = svg("circle", { class: "radius" });
  const dot = pin([0, 0], "", svg("circle", { class: "dot", r: 7 }), svg("text", { y: -14 }, device));
  const group = svg("g", { class: "device" }, radius, dot);
  const update = (position) => {
    tinted(group, colourOf(device)).style.transform = `translate(${position.x}px, ${position.y}px)`;
    group.classList.toggle("resting", restingSeconds(position) > 0);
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
    tinted(line, colourOf(device)).setAttribute("points", steps.map((step) => step.xy));
  };
  return [line, update];
});

/** One path for each level of heat, which is far quicker than an element for each cell. */
function drawHeat(heat) {
  const paths = Array(HEAT_LEVELS).fill("");
  for (const [x, y, share] of heat?.cells ?? []) {
    const side = heat.cell_m;
    paths[Math.ceil(Math.sqrt(share) * HEAT_LEVELS) - 1] += `M${x - side / 2} ${y - side / 2}h${side}v${side}h${-side}z`;
  }
  const shown = paths.flatMap((d, level) => (d ? [svg("path", { d, "fill-opacity": (0.8 * (level + 1)) / HEAT_LEVELS })] : []));
  $("layer-heat").replaceChildren(...shown);
}

async function refreshHeat(device) {
  askingForHeat = true;
  const heat = await ask("GET", `heat?${new URLSearchParams({ device })}`).catch(() => null);
  askingForHeat = false;
  if (device === heated) drawHeat(heat);
}

on("live", () => {
  showDevices(box.live.positions);
  showTrails(box.live.positions);
  if (heated !== null && colourOf(heated) < 0) toggleHeat(heated);
  if (heated !== null && !askingForHeat) refreshHeat(heated);
});
