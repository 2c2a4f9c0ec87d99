// The Survey view shows one panel: the start, a look at a survey, or the survey that the box has open.

import { attempt } from "./actions.js";
import { box, onState } from "./api.js";
import { dayPanel } from "./day.js";
import { changeSurvey, held, isRecording } from "./desk.js";
import { $, setText, whenChanged } from "./dom.js";
import { shownFloor } from "./floors.js";
import { setTool } from "./gestures.js";
import { drawSurvey } from "./marks.js";
import { adapt, roundsInWords, train } from "./model.js";
import { pointsPanel } from "./points.js";
import { lookPanel, lookedAt } from "./shelf.js";
import { startPanel } from "./start.js";
import { strollPanel } from "./stroll.js";

const FORMS = { points: pointsPanel, stroll: strollPanel, day: dayPanel };

const elsewherePanel = {
  show: ({ name, device }) => setText($("elsewhere-words"), `${name} is open with ${device}, but not on this page.`),
  draw: () => drawSurvey([]),
  tool: () => null,
};

/** The id of the part to show, its panel, and what that shows. */
function current() {
  const { open } = box.work;
  if (held()) return ["survey-open", FORMS[open.form], open];
  if (open) return ["survey-elsewhere", elsewherePanel, open];
  return lookedAt() ? ["survey-look", lookPanel, lookedAt()] : ["survey-start", startPanel, null];
}

function showOpen(panel, open) {
  const usable = panel.hasSaved(open) && (open.kind === "support" || box.work.has_trainer) && !isRecording();
  for (const form of Object.keys(FORMS)) $(`open-${form}`).hidden = form !== open.form;
  setText($("survey-use"), open.kind === "support" ? "Adapt the model" : "Train the model");
  $("survey-use").hidden = !usable || (open.form === "points" && !panel.isComplete(open));
  $("survey-use").className = panel.isComplete(open) ? "primary large" : "";
  setText($("survey-use-words"), !$("survey-use").hidden && open.kind === "round" ? roundsInWords() : "");
  $("survey-close").hidden = isRecording();
}

const draw = whenChanged((panel, shown) => panel.draw(shown));

/** Not onto the button that records, which a second Enter would press. */
const enter = whenChanged((version) => {
  strollPanel.reset();
  if (!version) return;
  document.querySelector("main").scrollTo(0, 0);
  $("target").focus({ preventScroll: true });
});

onState(() => {
  const [part, panel, shown] = current();
  for (const id of ["survey-start", "survey-look", "survey-elsewhere", "survey-open"]) $(id).hidden = id !== part;
  enter(held()?.version);
  document.body.classList.toggle("surveying", part === "survey-open");
  document.body.classList.toggle("walking", panel === strollPanel && isRecording());
  if (part === "survey-open") showOpen(panel, shown);
  panel.show(shown);
  draw(panel, shown, shownFloor(), panel.local?.(), isRecording());
  setTool("survey", panel.tool());
}, "work");

$("take-over").onclick = attempt(() => changeSurvey("take-over"));
for (const id of ["survey-close", "elsewhere-close"]) $(id).onclick = attempt(() => changeSurvey("close"));

$("survey-use").onclick = attempt(async () => {
  const { kind, name } = held();
  await (kind === "support" ? adapt(box.work.surveys.find((each) => each.kind === kind && each.name === name)) : train());
  await changeSurvey("close");
});
