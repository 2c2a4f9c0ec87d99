// The Survey view: choosing a survey, and walking its points. The box keeps the survey, so a reload loses nothing.

import { ask, attempt, box, on, showMistake } from "./api.js";
import { $, setText, svg } from "./dom.js";
import { nearest, rounded } from "./geometry.js";
import { setTool } from "./gestures.js";
import { adapt, showModel, train } from "./model.js";
import { frameFloor } from "./scenery.js";
import { giveUp, isRecording, record, showFrames } from "./attempt.js";
import { pin, reveal } from "./viewport.js";
import { Mistake, counted, numberIn, place } from "./words.js";

let desk = null; // the box's answer to GET survey
let chosen = null; // the name of a point, or another place, that the user prefers to the next
let outcome = null; // of the latest attempt
let lastSaved = null;
let settling = false; // an attempt has ended, and the box has yet to say what comes next

const pointNamed = (name) => desk.open.points.find((point) => point.name === name);
const target = () => (Array.isArray(chosen) ? { xy_m: chosen } : (pointNamed(chosen) ?? pointNamed(desk.open.next)));

async function change(method, path = "survey", body = undefined) {
  desk = await ask(method, path, body);
  frameFloor({ also: desk.open?.points.map((point) => point.xy_m) ?? [] });
}

function choose(wish, latest = null) {
  [chosen, outcome] = [wish, latest];
  show();
  if (desk.open && target()) reveal(target().xy_m);
}

function tap(xy, reach) {
  const { points } = desk.open;
  if (!isRecording()) choose(points[nearest(points.map((point) => point.xy_m), xy, reach)]?.name ?? rounded(xy, 0.05));
}

function show() {
  const { open } = desk;
  $("survey-start").hidden = Boolean(open);
  $("survey-open").hidden = !open;
  setTool("survey", open && { tap });
  showModel(desk);
  if (open) showWalk(open, target());
  else showStart();
  drawPoints(open?.points ?? [], open && target());
}

function showStart() {
  const { site, live } = box;
  $("survey-replay").hidden = !site.replaying;
  $("survey-no-device").hidden = site.devices.length > 0;
  $("survey-no-outline").hidden = Boolean(site.outline_m);
  $("start-support").hidden = !live.model;
  $("open-round").classList.toggle("primary", !live.model);
  $("open-round").disabled = $("open-support").disabled = site.replaying || !site.devices.length;
  for (const kind of ["round", "support"]) {
    const begun = desk.earlier[kind];
    $(`resume-${kind}`).hidden = !begun || site.replaying;
    if (begun) setText($(`resume-${kind}`), `Resume ${begun.name} of ${begun.date}: ${counted(begun.left, "point")} left`);
  }
}

function showWalk({ kind, name, device, points, needed }, goal) {
  const saved = points.filter((point) => point.state === "done").length;
  const recording = isRecording();
  const canUse = saved > 0 && (kind === "support" || desk.has_trainer);
  setText($("survey-count"), `${name}: ${saved} of ${points.length}`);
  setText($("target"), goal ? `${goal.name ?? "Your place"} at ${place(goal.xy_m)}` : "No point is left");
  const idle = goal ? `Stand at the marked place, and hold ${device} as you usually do.` : "Tap any place on the map to add it.";
  const failed = outcome && outcome.state !== "done";
  setText($("attempt-words"), recording ? "Recording: keep still." : failed ? outcome.words : `${outcome ? `Saved ${outcome.point}. ${outcome.remark ?? ""} ` : ""}${idle}`);
  $("attempt-words").className = (failed || outcome?.remark) && !recording ? "warn" : "";
  setText($("record"), recording ? "Stop" : failed || goal?.state === "done" ? "Record again" : "Record");
  $("record").classList.toggle("primary", !recording);
  $("record").hidden = !goal;
  setText($("survey-use"), kind === "support" ? "Adapt the model" : "Train the model");
  $("survey-use").hidden = Boolean(goal) || !canUse;
  if (!recording && !failed) showFrames(box.site.receivers.map(({ name }) => [name, 0]), needed);
  $("attempt-frames").hidden = !goal;
  $("keep").hidden = outcome?.state !== "missing";
  $("redo").disabled = recording || !pointNamed(lastSaved);
  $("skip").disabled = recording || !goal;
  $("keep").disabled = $("survey-close").disabled = recording;
}

function drawPoints(points, goal) {
  const pins = points.map(({ xy_m, state }) => pin(xy_m, `point ${state}`, svg("circle", { r: points.length > 30 ? 3.5 : 5 })));
  const marks = [svg("circle", { class: "halo", r: 16 }), svg("circle", { r: 6 }), svg("text", { y: -22 }, goal?.name ?? "")];
  $("layer-points").replaceChildren(...pins, ...(goal ? [pin(goal.xy_m, "target", ...marks)] : []));
}

/** Without the name of an earlier survey, today's is resumed or a new one is started. */
async function open(kind, name = null) {
  const spacing = $("survey-spacing");
  await change("POST", "survey", {
    kind,
    device: $("survey-device").value || null,
    frames: numberIn($("survey-frames")),
    spacing_m: spacing.value.trim() ? numberIn(spacing) : null,
    name,
    new: !name && $("survey-new").checked,
  });
  $("survey-new").checked = false;
  lastSaved = null;
  choose(null);
  $("record").focus();
}

async function recordTarget() {
  const { name, xy_m, state } = target();
  choose(name ?? xy_m); // clears the bars
  const taking = record(name ? { point: name } : { x_m: xy_m[0], y_m: xy_m[1] });
  show();
  let last = await taking;
  settling = true;
  try {
    await change("GET");
    // The point may have been saved just as the connection broke.
    if (desk.open && state !== "done" && pointNamed(last.point)?.state === "done") last = { ...last, state: "done" };
  } finally {
    settling = false;
    if (last.mistake) choose(chosen);
    else if (last.state === "done") saved(last.point);
    else choose(last.point ?? chosen, last);
  }
  if (last.mistake) throw new Mistake(last.mistake);
}

function saved(point) {
  lastSaved = point;
  navigator.vibrate?.(80);
  choose(null, { point, state: "done" });
  if ($("record").hidden) $("survey-use").focus();
}

async function close() {
  await change("DELETE");
  choose(null);
}

$("open-support").onclick = attempt(() => open("support"));
$("open-round").onclick = attempt(() => open("round"));
$("resume-support").onclick = attempt(() => open("support", desk.earlier.support.name));
$("resume-round").onclick = attempt(() => open("round", desk.earlier.round.name));
$("record").onclick = attempt(() => (isRecording() ? giveUp() : settling || recordTarget()));
$("redo").onclick = () => choose(lastSaved);
$("survey-close").onclick = attempt(close);

$("skip").onclick = attempt(async () => {
  if (target().name) await change("POST", "survey/skip", { point: target().name });
  choose(null);
});

$("keep").onclick = attempt(async () => {
  const { point } = outcome;
  await change("POST", "survey/keep", { point });
  saved(point);
});

$("survey-use").onclick = attempt(async () => {
  await (desk.open.kind === "support" ? adapt(desk.open.name) : train());
  await close();
});

$("place-form").onsubmit = attempt(({ target: form }) => {
  const xy = [numberIn(form.elements.x), numberIn(form.elements.y)];
  if (!isRecording()) choose(xy);
  $("record").focus();
});

on("site", () => {
  const choice = $("survey-device");
  const before = choice.value;
  choice.replaceChildren(...box.site.devices.map(({ name }) => new Option(name, name, false, name === before)));
});

// The box's side changes with the site, the model and the jobs, and may have while the box was away.
let known = null;
on("lost", () => (known = null));
on("live", async () => {
  const now = JSON.stringify([box.site.version, box.live.model, box.live.job?.state, location.hash]);
  if (now === known || box.site.only_looks) return;
  known = now;
  await change("GET").then(show, showMistake);
});
