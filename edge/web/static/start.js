// The Survey view while none is open: which kind to start, with which device, or which to resume.

import { attempt } from "./actions.js";
import { box } from "./api.js";
import { changeSurvey } from "./desk.js";
import { ownDevice } from "./devices.js";
import { $, setOptions, setText, whenChanged } from "./dom.js";
import { floorsInOrder } from "./floors.js";
import { drawSurvey } from "./marks.js";
import { showModel } from "./model.js";
import { describe, resume, showShelf } from "./shelf.js";
import { Mistake, duration, numberIn } from "./words.js";

const latest = (kind) => box.work.surveys.filter((each) => each.kind === kind).reduce((a, b) => (b.turn >= (a?.turn ?? 0) ? b : a), null);
const unfinished = (kind) => (latest(kind)?.unfinished && !latest(kind).left_out ? latest(kind) : null);

/** A survey with a device that lies elsewhere would be all false, so where the signs disagree the user must say. */
function likelyDevice() {
  const names = box.site.devices.map(({ name }) => name);
  const signs = new Set([ownDevice()?.name, latest("round")?.device, latest("support")?.device].filter((name) => names.includes(name)));
  return names.length === 1 ? names[0] : signs.size === 1 ? [...signs][0] : "";
}

const proposeDevice = whenChanged((name) => ($("survey-device").value = name));

function show() {
  const { site, work } = box;
  const floors = site.floors.filter(({ name }) => [name, ""].includes($("survey-floor").value));
  const [outlined, placed] = [floors.some(({ outline_m }) => outline_m), site.receivers.every(({ position_m }) => position_m)];
  const canDoWithout = placed && site.floors.every(({ outline_m }) => outline_m);
  $("survey-replay").hidden = !site.replaying;
  $("survey-no-device").hidden = site.devices.length > 0;
  $("survey-device-field").hidden = site.devices.length < 2;
  $("survey-floor-field").hidden = site.floors.length < 2;
  setOptions($("survey-device"), [["", "Choose…"], ...site.devices.map(({ name }) => [name])]);
  setOptions($("survey-floor"), [["", "All"], ...floorsInOrder().flatMap(({ name }) => (name ? [[name]] : []))]);
  proposeDevice(likelyDevice(), $("survey-device").dataset.said);
  setText($("stroll-length"), outlined ? `It takes about ${duration(floors.reduce((sum, { stroll_s }) => sum + stroll_s, 0))}.` : "");
  for (const hint of document.querySelectorAll(".no-outline")) hint.hidden = outlined;
  $("day-needs").hidden = canDoWithout;
  $("start-support").hidden = !site.model;
  setText($("open-round"), unfinished("round")?.form === "points" ? "Record a new round" : "Record a round");
  for (const start of document.querySelectorAll("#survey-start [data-form]")) {
    start.disabled = site.replaying || !site.devices.length || (start.dataset.form === "day" && !canDoWithout);
  }
  for (const kind of ["round", "support"]) {
    const [begun, card] = [unfinished(kind), $(`unfinished-${kind}`)];
    card.hidden = !begun || site.replaying;
    if (begun) setText(card.querySelector("p"), describe(begun));
    if (begun) setText(card.querySelector("button"), `Resume ${begun.name}`);
  }
  showModel(latest("support"));
  showShelf(work.surveys);
}

/** Always a new one. */
function open({ kind, form }) {
  const [device, spacing] = [$("survey-device").value, $("survey-spacing")];
  if (!device) {
    $("survey-device").focus();
    throw new Mistake({ cause: "the box does not know which device you carry", fix: "Choose it first." });
  }
  const ofPoints = form === "points" && { frames: Math.round(numberIn($("survey-frames"))), spacing_m: spacing.value.trim() ? numberIn(spacing) : null };
  return changeSurvey("open", { wish: { kind, form, device, floor: $("survey-floor").value || null, ...ofPoints } });
}

for (const start of document.querySelectorAll("#survey-start [data-form]")) start.onclick = attempt(() => open(start.dataset));
for (const kind of ["round", "support"]) $(`unfinished-${kind}`).querySelector("button").onclick = attempt(() => resume(unfinished(kind)));

export const startPanel = { show, draw: () => drawSurvey([]), tool: () => null };
