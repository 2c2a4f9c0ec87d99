// Adapting, training and rolling back. The box does them, and keeps the result until it is dismissed.

import { ask, attempt, box, on } from "./api.js";
import { $, say, setText } from "./dom.js";
import { counted, inWords, metres, place } from "./words.js";

// While it runs, when it is done, and when it failed.
const TITLES = {
  adapt: { running: "Adapting…", done: "Adapted", failed: "Not adapted" },
  train: { running: "Training…", done: "Trained", failed: "Not trained" },
  rollback: { running: "Rolling back…", done: "Rolled back", failed: "Not rolled back" },
};

let shown = null;

export const adapt = (survey) => ask("POST", "adapt", { survey });
export const train = () => ask("POST", "train");
const rollBack = (model) => ask("POST", "rollback", { model });

export function showModel({ latest_support, has_rounds, has_trainer, can_roll_back }) {
  const { model } = box.live;
  const elsewhere = "This box has no trainer: run `trainer train` on a copy of its state folder, then `edge install`.";
  say($("model-words"), `${model ? `Model ${model} is active.` : "There is no model yet."} ${has_rounds && !has_trainer ? elsewhere : ""}`);
  $("model-train").hidden = !(has_rounds && has_trainer);
  $("model-adapt").hidden = !(model && latest_support);
  $("model-adapt").onclick = attempt(() => adapt(latest_support));
  setText($("model-adapt"), `Adapt on ${latest_support}`);
  $("model-undo").hidden = !can_roll_back;
}

function adaptationInWords({ points, realigned, stepped, suspects }) {
  return [
    `The mean over ${counted(points, "point")}, each judged while it was left out. The adapted model is active.`,
    realigned.length ? `The antennas of ${realigned.join(", ")} were re-aligned.` : "",
    stepped ? "" : "Fine-tuning validated worse, so only the phases and the anchors were renewed.",
    ...Object.entries(suspects).map(([name, xy]) => `${name} looks mislabelled and was left out: it sounds like ${place(xy)}.`),
  ].join(" ");
}

function jobInWords({ kind, state, progress, result }) {
  if (state === "running") return progress || "The box goes on locating, and you may close this page.";
  if (state === "failed") return inWords(result);
  return kind === "adapt" ? adaptationInWords(result) : result;
}

function showJob(job) {
  const { kind, state, result } = job;
  const adapted = kind === "adapt" && state === "done";
  setText($("job-title"), TITLES[kind][state]);
  say($("job-words"), jobInWords(job));
  $("job-busy").hidden = state !== "running";
  $("job-errors").hidden = $("job-undo").hidden = !adapted;
  setText($("job-close"), adapted ? "Keep" : state === "running" ? "Stop" : "Close");
  $("job-close").classList.toggle("primary", adapted);
  if (adapted) {
    setText($("job-before"), metres(result.before_m));
    setText($("job-after"), metres(result.after_m));
  }
}

on("live", () => {
  const { job } = box.live;
  $("job").hidden = !job;
  if (job) showJob(job);
  if (job && job.started !== shown) $("job").scrollIntoView({ block: "nearest" });
  shown = job?.started;
});

$("model-train").onclick = attempt(train);
$("job-close").onclick = attempt(() => ask("DELETE", "job"));
$("job-undo").onclick = attempt(() => rollBack(box.live.job.result.model));
$("model-undo").onclick = attempt(() => {
  const { model } = box.live;
  return confirm(`Give up model ${model}, and return to the one before it?`) && rollBack(model);
});
