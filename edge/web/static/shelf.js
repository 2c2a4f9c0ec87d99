// The box's surveys: their list, and a look at one, to resume it, leave it out, mend it or delete it.

import { attempt, showMistake } from "./actions.js";
import { ask, box, change, query, redraw } from "./api.js";
import { changeSurvey } from "./desk.js";
import { $, button, keyedList, row, setOptions, setText, whenChanged } from "./dom.js";
import { showFloor, shownFloor } from "./floors.js";
import { rounded } from "./geometry.js";
import { drawPoints, drawSurvey, legShapes, pointAt } from "./marks.js";
import { adapt } from "./model.js";
import { counted, duration, numberIn, place, placeOn, remarks, sentences } from "./words.js";

const NOTHING = { points: [], legs: [], coverages: [] };

const fields = $("point-form").elements;
let wanted = null; // the key of the survey that is looked at
let contents = NOTHING; // its points or legs, with the version that they are of

const keyOf = ({ kind, name }) => `${kind}/${name}`;
const about = ({ kind, name, version }) => ({ kind, name, version });
const chosenPoint = () => contents.points.find(({ name }) => name === fields.point.value);

export const lookedAt = () => box.work.surveys.find((survey) => keyOf(survey) === wanted);
export const resume = ({ kind, form, name }) => changeSurvey("open", { wish: { kind, form, name } });

export function describe({ form, saved, left, heard_s, device, date }) {
  const size = { points: counted(saved, "point"), stroll: `Stroll of ${counted(saved, "leg")}`, day: `Day${heard_s ? ` of ${duration(heard_s)}` : ""}` };
  return remarks(`${size[form]}${left ? `, ${left} to go` : ""}`, device, date);
}

function standing({ kind, left_out, outdated, fault }) {
  if (left_out) return "Left out.";
  if (fault) return `It cannot be read: ${fault}.`;
  if (outdated) return `It no longer fits the site: ${outdated}.`;
  return kind === "round" ? "Training takes it." : "For adapting.";
}

function look(key) {
  [wanted, contents] = [key, NOTHING];
  showMistake(null);
  redraw();
  $(key ? "look-title" : "surveys-title").focus();
}

export const showShelf = keyedList($("surveys"), keyOf, (survey) => {
  const item = row(survey.name, "", button("Look", () => look(keyOf(survey)), { "aria-label": `Look at ${survey.name}` }));
  return [item, (now) => setText(item.querySelector("p"), `${describe(now)}\n${standing(now)}`)];
}, { ordered: true });

const fetchContents = whenChanged(async (key, version, site, lost) => {
  const survey = lookedAt();
  if (!survey || lost) return;
  const found = survey.fault ? NOTHING : await ask("GET", `surveys/one?${query({ kind: survey.kind, name: survey.name })}`).catch(() => NOTHING);
  if (key !== wanted || version !== lookedAt()?.version) return;
  if (contents === NOTHING) showFloor((found.points[0] ?? found.legs[0])?.floor ?? shownFloor().name);
  contents = { ...found, version };
  redraw();
});

const fillFields = whenChanged((point) => ([fields.x.value, fields.y.value] = point?.xy_m ?? ["", ""]));

function show(survey) {
  fetchContents(wanted, survey.version, box.site, contents === NOTHING && box.lost);
  setText($("look-title"), survey.name);
  setText($("look-words"), sentences(`${describe(survey)}.`, standing(survey)));
  $("look-resume").hidden = !survey.resumable || survey.left_out || box.site.replaying;
  $("look-adapt").hidden = !box.site.model || survey.left_out || survey.kind === "round"; // whose errors would flatter a model trained on it
  setText($("look-leave-out"), survey.left_out ? "Use it again" : "Leave it out");
  $("point-form").hidden = !contents.points.length;
  setOptions(fields.point, contents.points.map((point) => [point.name, `${point.name} at ${placeOn(point)}`]));
  fillFields(chosenPoint());
}

function draw() {
  if (contents.legs.length) drawSurvey(legShapes(contents, shownFloor().outline_m));
  else drawPoints(contents.points, chosenPoint());
}

function tap(xy, reach) {
  const point = pointAt(contents.points, xy, reach);
  if (point) fields.point.value = point.name;
  else [fields.x.value, fields.y.value] = rounded(xy, 0.05);
  redraw();
}

/** Against the version whose points are on show. */
const changePoint = (method, keys) =>
  change(method, "surveys/point", { ...about(lookedAt()), version: contents.version, point: fields.point.value, ...keys });

/** An action after which the list is shown again. */
const leaving = (action) => attempt(async () => (await action(lookedAt())) === false || (wanted = null, contents = NOTHING, redraw()));

$("look-back").onclick = () => look(null);
$("look-resume").onclick = leaving(resume);
$("look-adapt").onclick = leaving(adapt);
$("look-delete").onclick = leaving((survey) => confirm(`Delete ${survey.name} for good? Models that learned from it stay.`) && change("DELETE", "surveys/one", about(survey)));
$("look-leave-out").onclick = attempt(() => change("PUT", "surveys/left-out", { ...about(lookedAt()), left_out: !lookedAt().left_out }));
$("point-form").onsubmit = attempt(() => changePoint("PUT", { xy_m: [numberIn(fields.x), numberIn(fields.y)] }));
$("point-delete").onclick = attempt(() => confirm(`Delete ${fields.point.value} at ${place(chosenPoint().xy_m)}?`) && changePoint("DELETE"));
fields.point.onchange = () => (showFloor(chosenPoint().floor), redraw());

export const lookPanel = { show, draw, local: () => chosenPoint() ?? contents, tool: () => (contents.points.length ? { tap } : null) };
