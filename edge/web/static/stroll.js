// An open stroll: walk the route, and tap at each corner. Or tap a route of one's own first.

import { attempt } from "./actions.js";
import { box, redraw } from "./api.js";
import { changeSurvey, held, isRecording, markCorner, record, stopRecording } from "./desk.js";
import { $, setText, svg, whenChanged } from "./dom.js";
import { isHere, showFloor, shownFloor } from "./floors.js";
import { distance, rounded } from "./geometry.js";
import { drawSurvey, legShapes, targetPin } from "./marks.js";
import { isDeaf } from "./status.js";
import { pin, reveal } from "./viewport.js";
import { counted, duration, percent, placeOn, remarks, sentences } from "./words.js";

const RATE_HZ = 30; // nine frames to each sample, and half the room on the disk that a point's rate would take
const STRAIGHT_DEG = 25;
const ABOUT_TURN_DEG = 155;

let draft = null; // the corners of the user's own route, while it is being tapped
let markedByPress = false;

const heading = (from, to) => Math.atan2(to[1] - from[1], to[0] - from[0]);

function way({ legs, ahead }) {
  const [[from, to], last] = [ahead[0].corners_m, legs.at(-1)];
  const length = `${distance(from, to).toFixed(1)} m`;
  if (!last || distance(last.end_m, from) > 0) return `Walk ${length}`;
  const turn = ((((heading(from, to) - heading(last.start_m, last.end_m)) * 180) / Math.PI + 540) % 360) - 180;
  const first = Math.abs(turn) < STRAIGHT_DEG ? "Straight on" : Math.abs(turn) > ABOUT_TURN_DEG ? "Turn back" : `Turn ${turn > 0 ? "left" : "right"}`;
  return `${first}, ${length}`;
}

/** The heading, and the words under it. */
function instructions(open) {
  const { ahead, legs, device, coverages } = open;
  if (draft) return ["Your own route", "Tap its corners on the map, in the order in which you will walk them."];
  if (isRecording() && ahead.length) return [way(open), "Keep an even pace. At the mark, tap the button or the map."];
  if (ahead.length) {
    const where = placeOn({ xy_m: ahead[0].corners_m[0], floor: ahead[0].floor });
    const screen = !navigator.wakeLock && "Keep the screen on.";
    return [`Go to ${where}`, sentences(`Stand at the mark with ${device}, face along the line, and set off as you tap Start.`, screen)];
  }
  if (!legs.length) return ["There is no route yet", "Tap your own, or draw the outline under Floor to have one suggested."];
  return ["The route is done", coverages.some(({ thin_m }) => thin_m.length) ? "The hatched places are thin: walk there too, if you can." : ""];
}

const goTo = whenChanged((xy, floor) => {
  if (!xy) return;
  showFloor(floor);
  queueMicrotask(() => reveal(JSON.parse(xy)));
});

const buzz = whenChanged(() => isRecording() && navigator.vibrate?.(60));

function show(open) {
  const { name, ahead, ahead_s, legs, coverages, outcome } = open;
  const [[title, words], walking, coverage] = [instructions(open), isRecording(), coverages.find(isHere)];
  const trouble = !draft && outcome?.words;
  setText($("target"), title);
  setText($("survey-count"), name);
  setText($("survey-words"), walking ? trouble || words : sentences(trouble, words));
  $("survey-words").className = trouble ? "warn" : "";
  const progress = [counted(legs.length, "leg"), coverage && `${percent(coverage.share)} covered`, ahead.length && `${duration(ahead_s)} to go`];
  setText($("stroll-progress"), remarks(...progress));
  $("stroll-walk").hidden = Boolean(draft);
  $("stroll-draft").hidden = !draft;
  $("draft-use").disabled = !(draft?.length > 1);
  $("draft-back").disabled = !draft?.length;
  setText($("corner"), walking ? "At the corner" : "Start");
  $("corner").hidden = !ahead.length;
  $("corner").disabled = !walking && (isDeaf() || Boolean(box.lost));
  $("stroll-pause").hidden = !walking;
  $("leg-undo").disabled = !legs.length;
  $("leg-skip").hidden = walking || !ahead.length;
  $("route-own").hidden = walking;
  $("route-thin").hidden = walking || ahead.some(isHere) || !(coverage?.thin_m.length ?? shownFloor().outline_m);
  goTo(JSON.stringify(ahead[0]?.corners_m[Number(walking)]), ahead[0]?.floor);
  buzz(legs.length);
}

function draw(open) {
  const [route, next] = [open.ahead.filter(isHere), open.ahead[0]];
  const line = (name, points) => svg("polyline", { class: name, points });
  const corner = (xy, index) => pin(xy, "point", svg("circle", { r: 9 }), svg("text", { y: 4.5 }, String(index + 1)));
  const ahead = route.map(({ corners_m }) => line("ahead", corners_m));
  const now = next && isHere(next) ? [line("next", next.corners_m.slice(0, 2)), targetPin(next.corners_m[Number(isRecording())])] : [];
  const own = draft ? [line("next", draft), ...draft.map(corner)] : [...ahead, ...now];
  drawSurvey([...legShapes(open, shownFloor().outline_m), ...own], route.flatMap(({ corners_m }) => corners_m));
}

function setDraft(corners) {
  draft = corners;
  redraw();
}

/** A walker who has not seen that a leg was lost taps at its end, which must not pass for its start. */
const walk = attempt(async () => {
  const { outcome, ahead } = held("stroll");
  const start = placeOn({ xy_m: ahead[0].corners_m[0] });
  if (outcome?.state === "failed" && !confirm(`The last leg was not saved. Are you back at its start, ${start}?`)) return;
  await record({}, RATE_HZ);
  if (held("stroll")?.outcome?.state === "failed") navigator.vibrate?.([300, 100, 300]);
});
const whilePaused = (action) => attempt(() => stopRecording().then(action));

// A finger that slips, as a walker's does, makes no click. So a corner is marked as the finger comes down.
$("corner").onpointerdown = () => (markedByPress = isRecording()) && markCorner();
$("corner").onclick = ({ detail }) => (detail && markedByPress) || (isRecording() ? markCorner() : walk());
$("stroll-pause").onclick = stopRecording;
$("leg-undo").onclick = whilePaused(() => changeSurvey("undo-leg"));
$("leg-skip").onclick = whilePaused(() => changeSurvey("skip-leg"));
$("route-thin").onclick = attempt(() => changeSurvey("route", { floor: shownFloor().name }));
$("route-own").onclick = () => setDraft([]);
$("draft-back").onclick = () => setDraft(draft.slice(0, -1));
$("draft-cancel").onclick = () => setDraft(null);

$("draft-use").onclick = attempt(async () => {
  await changeSurvey("route", { corners_m: draft, floor: shownFloor().name });
  setDraft(null);
});

function addCorner(xy, reach) {
  if (!draft.length || distance(draft.at(-1), xy) > reach) setDraft([...draft, rounded(xy, 0.1)]);
}

export const strollPanel = {
  show,
  draw,
  local: () => draft,
  reset: () => (draft = null),
  tool: () => (draft ? { tap: addCorner } : isRecording() ? { press: markCorner, tap: markCorner } : null),
  hasSaved: ({ legs }) => legs.length > 0,
  isComplete: ({ ahead }) => !ahead.length && !draft,
};
