// An open survey of points: stand at the marked place, and record.

import { attempt } from "./actions.js";
import { box } from "./api.js";
import { changeSurvey, held, isRecording, record, stopRecording } from "./desk.js";
import { $, html, keyedList, setText, whenChanged } from "./dom.js";
import { showFloor, shownFloor } from "./floors.js";
import { rounded } from "./geometry.js";
import { drawPoints, pointAt } from "./marks.js";
import { isDeaf } from "./status.js";
import { reveal } from "./viewport.js";
import { numberIn, placeOn, sentences } from "./words.js";

let aiming = Promise.resolve();

const targetOf = ({ points, target }) => points.find(({ name }) => name === target);
const aim = (target) => changeSurvey("target", target);
const aimAtPlace = (xy_m) => aim({ xy_m, floor: shownFloor().name });

const showBars = keyedList($("attempt-frames"), ({ receiver }) => receiver, ({ receiver }) => {
  const [count, bar] = [html("span"), html("progress")];
  const update = ({ frames, needed }) => {
    setText(count, `${receiver}: ${Math.min(frames, needed)}/${needed}`);
    Object.assign(bar, { max: needed, value: frames });
  };
  return [html("li", {}, html("label", {}, count, bar)), update];
});

const goTo = whenChanged((name, xy, floor) => {
  if (!name) return;
  showFloor(floor);
  queueMicrotask(() => reveal(JSON.parse(xy)));
});

function tap(xy, reach) {
  const point = pointAt(held("points").points, xy, reach);
  return isRecording() || (point ? aim({ point: point.name }) : aimAtPlace(rounded(xy, 0.05)));
}

function show(open) {
  const { name, device, points, needed, outcome } = open;
  const [target, recording] = [targetOf(open), isRecording()];
  const failed = Boolean(outcome) && outcome.state !== "saved";
  setText($("survey-count"), `${name}: ${points.filter(({ state }) => state === "done").length} of ${points.length}`);
  setText($("target"), target ? `${target.name} at ${placeOn(target)}` : points.length ? "No point is left" : "Tap a place");
  const idle = target ? `Stand at the marked place, and hold ${device} as you usually do.` : "Tap any place on the map to add it.";
  setText($("survey-words"), recording ? "Recording: keep still." : sentences(outcome?.words, outcome?.remark, !failed && idle));
  $("survey-words").className = (failed || outcome?.remark) && !recording ? "warn" : "";
  setText($("record"), recording ? "Stop" : failed || target?.state === "done" ? "Record again" : "Record");
  $("record").classList.toggle("primary", !recording);
  $("record").hidden = $("attempt-frames").hidden = !target;
  $("record").disabled = !recording && (isDeaf() || Boolean(box.lost));
  const frames = new Map(box.live.recording?.frames ?? outcome?.frames ?? []);
  showBars(box.site.receivers.map(({ name }) => ({ receiver: name, frames: frames.get(name) ?? 0, needed })));
  $("keep").hidden = outcome?.state !== "missing" || recording;
  $("redo").disabled = recording || !open.last_saved;
  $("skip").disabled = recording || !target;
  goTo(target?.name, JSON.stringify(target?.xy_m), target?.floor);
}

const recordTarget = attempt(async () => {
  await aiming;
  await record({ point: held("points").target });
  if (held("points")?.outcome?.state === "saved") navigator.vibrate?.(80);
});

$("record").onclick = () => (isRecording() ? stopRecording() : recordTarget());
$("redo").onclick = attempt(() => aim({ point: held("points").last_saved }));
$("skip").onclick = attempt(() => changeSurvey("skip", { point: held("points").target }));
$("keep").onclick = attempt(() => changeSurvey("keep", { point: held("points").outcome.point }));

$("place-form").onsubmit = attempt(async ({ target: form }) => {
  if (!isRecording()) await aimAtPlace([numberIn(form.elements.x), numberIn(form.elements.y)]);
  $("target").focus();
});

/** Each tap waits for the one before, so that one which corrects another is not dropped. */
const tool = { tap: (xy, reach) => (aiming = aiming.then(attempt(() => tap(xy, reach)))) };

export const pointsPanel = {
  show,
  draw: (open) => drawPoints(open.points, targetOf(open)),
  tool: () => tool,
  hasSaved: ({ points }) => points.some(({ state }) => state === "done"),
  isComplete: ({ target }) => !target,
};
