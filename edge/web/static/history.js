// The History view: a device's day, and where its time went. It is off until the owner switches it on.

import { attempt, showMistake } from "./actions.js";
import { ask, box, change, onState, query, redraw } from "./api.js";
import { $, row, setOptions, setText, whenChanged } from "./dom.js";
import { isHere, shownFloor } from "./floors.js";
import { heatShapes } from "./tracks.js";
import { counted, duration, numberIn, remarks } from "./words.js";

const RENEW_MS = 5000;

let past = null; // the box's answer for the chosen device and day

const clock = (time_s) => new Date(time_s * 1000).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
const whereOf = ({ zone, floor }) => remarks(zone ?? "In no zone", floor);

/** From midnight to midnight where the user is, which is 23 or 25 hours twice a year. */
function span(date) {
  const [year, month, day] = date.split("-").map(Number);
  return { from_s: new Date(year, month - 1, day) / 1000, to_s: new Date(year, month - 1, day + 1) / 1000 };
}

const choice = () => JSON.stringify([$("history-device").value, $("history-date").value, box.live.history.version]);

const fetchPast = whenChanged(async (chosen) => {
  const [device, date] = JSON.parse(chosen);
  if (past?.chosen !== chosen) past = null;
  if (!device || !date || box.live.history.keep_days === null) return;
  const found = await ask("GET", `history?${query({ device, ...span(date) })}`).catch((error) => error.silence || showMistake(error));
  if (found?.visits && chosen === choice()) past = { ...found, chosen };
  redraw();
});

const draw = whenChanged((shown) => {
  const { totals = [], visits = [], more_visits, squares = [], square_m } = shown ?? {};
  const most_s = squares.reduce((most, { seconds }) => Math.max(most, seconds), 0);
  $("layer-past").replaceChildren(...heatShapes(squares.filter(isHere).map(({ x_m, y_m, seconds }) => [x_m, y_m, seconds / most_s]), square_m));
  $("history-totals").replaceChildren(...totals.map((each) => row(whereOf(each), remarks(duration(each.seconds), counted(each.visits, "visit")))));
  $("history-visits").replaceChildren(...visits.map((each) => row(whereOf(each), remarks(`${clock(each.start_s)} to ${clock(each.end_s)}`, duration(each.end_s - each.start_s)))));
  setText($("history-more"), more_visits ? `The day's first ${counted(more_visits, "visit")} are not listed.` : "");
});

onState(() => {
  const { keep_days } = box.live.history;
  $("history-off").hidden = keep_days !== null;
  $("history-on").hidden = keep_days === null;
  setText($("history-kept"), `The box keeps it for ${counted(keep_days, "day")}. The map shows where the time went, up to a minute late.`);
  setOptions($("history-device"), box.site.devices.map(({ name }) => [name]));
  if (document.body.dataset.view === "history") fetchPast(choice(), Math.floor(performance.now() / RENEW_MS));
  draw(past, shownFloor());
}, "work");

const now = new Date();
$("history-date").valueAsDate = new Date(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()));
$("history-on").onchange = redraw;

const keep = (keep_days) => change("PUT", "history", { keep_days, version: box.live.history.version });
$("history-off").onsubmit = attempt(() => keep(numberIn($("history-days"))));
$("history-stop").onclick = attempt(() => confirm("Switch the history off, and delete all of it?") && keep(null));
