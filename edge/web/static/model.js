// Adapting, training and rolling back. The box does them, and keeps the result until it is dismissed.

import { attempt } from "./actions.js";
import { box, change, onState } from "./api.js";
import { $, say, setText, whenChanged } from "./dom.js";
import { counted, inWords, metres, place, sentences } from "./words.js";

const TITLES = {
  adapt: { running: "Adapting…", done: "Adapted", failed: "Not adapted", stopped: "Adapting was stopped" },
  train: { running: "Training…", done: "Trained", failed: "Not trained", stopped: "Training was stopped" },
  rollback: { running: "Rolling back…", done: "Rolled back", failed: "Not rolled back", stopped: "Rolling back was stopped" },
};

const UNSURVEYED = "It is unsurveyed: it learned from going about alone, so its error is an estimate. A stroll makes it better.";

let adaptOn = null;

const active = () => box.work.models.at(-1) ?? null;
const rounds = () => box.work.surveys.filter(({ kind, left_out, outdated }) => kind === "round" && !left_out && !outdated);
const rollBack = (version) => change("POST", "rollback", { version });

export const adapt = ({ kind, name, version }) => change("POST", "adapt", { kind, name, version });
export const train = () => change("POST", "train", { version: box.work.rounds_version });

export function roundsInWords() {
  const named = rounds().map(({ name, left }) => (left && name !== box.work.open?.name ? `${name} (unfinished)` : name));
  return named.length ? `Training takes ${named.join(", ")}.` : "";
}

function learningInWords() {
  const [{ learns, model, replaying }, { lesson }] = [box.site, box.work];
  if (!lesson) return model && learns && !replaying ? "The box learns by itself from devices that move about. It has not tried yet." : "";
  const made = lesson.model === active() ? `That made model ${lesson.model}.` : `That made model ${lesson.model}, which is no longer active.`;
  return sentences(`On ${lesson.date} the box tried to learn by itself.`, lesson.words, lesson.activated ? made : "The model stayed.", !learns && "Learning is off now.");
}

export function showModel(support) {
  const [{ model }, { has_trainer, models }] = [box.site, box.work];
  const elsewhere = "This box has no trainer: run `trainer train` on a copy of its state folder, then `edge install`.";
  const own = model ? sentences(`Model ${model.name} is active.`, model.unsurveyed && UNSURVEYED) : "There is no model yet.";
  say($("model-words"), sentences(own, rounds().length && (has_trainer ? roundsInWords() : elsewhere)));
  say($("learning-words"), learningInWords());
  $("model-train").hidden = !(rounds().length && has_trainer);
  $("model-adapt").hidden = !(model && support && !support.left_out);
  setText($("model-adapt"), `Adapt on ${support?.name}`);
  adaptOn = support;
  $("model-undo").hidden = models.length < 2;
}

function adaptationInWords({ kind, words, points, realigned, stepped, suspects }) {
  if (kind !== "points") return words;
  return sentences(
    `The mean over ${counted(points, "point")}, each judged while it was left out.`,
    realigned.length && `The antennas of ${realigned.join(", ")} were re-aligned.`,
    !stepped && "Fine-tuning validated worse, so only the phases and the anchors were renewed.",
    ...Object.entries(suspects).map(([name, xy]) => `${name} looks mislabelled and was left out: it sounds like ${place(xy)}.`),
  );
}

/** From the model that is active now, whatever has happened since the job. */
function consequence({ state, before, after }) {
  if (!active()) return "";
  if (active() === before) return after && after !== before ? `Model ${before} is active again since.` : "The model is the same as before.";
  return state === "done" && active() === after ? `Model ${after} is active.` : `Model ${active()} has become the active one since.`;
}

/** The model that a job trained, while it is the one that runs. */
const trained = ({ kind, after }) => (kind === "train" && box.site.model?.name === after ? box.site.model : null);

function jobInWords(job) {
  const { kind, state, progress, result } = job;
  if (state === "running") return progress || "The box goes on locating, and you may close this page.";
  return sentences(state === "failed" && inWords(result), state === "done" && kind === "adapt" && adaptationInWords(result), consequence(job), trained(job)?.unsurveyed && UNSURVEYED);
}

/** Pairs of a caption and a length. */
function figures(job) {
  const [{ kind, result }, model] = [job, trained(job)];
  if (kind === "adapt" && result?.after_m) return [["Error before", result.before_m], ["Error after", result.after_m]];
  return model ? [[model.unsurveyed ? "Estimated error" : "Held-out error", model.held_out_error_m]] : [];
}

function showJob(job) {
  const { kind, state, before, after } = job;
  const undoable = state === "done" && kind !== "rollback" && after !== before && active() === after && box.work.models.at(-2) === before;
  setText($("job-title"), state === "done" && after === before ? "Nothing changed" : TITLES[kind][state]);
  say($("job-words"), jobInWords(job));
  $("job-busy").hidden = state !== "running";
  $("job-undo").hidden = !undoable;
  setText($("job-close"), undoable ? "Keep" : state === "running" ? "Stop" : "Close");
  $("job-close").classList.toggle("primary", undoable);
  [...$("job-errors").children].forEach((figure, index) => {
    const [caption, length] = figures(job)[index] ?? [];
    figure.hidden = !caption;
    if (caption) [caption, metres(length)].forEach((text, at) => setText(figure.children[at], text));
  });
}

const bringIntoView = whenChanged((version) => version && $("job").scrollIntoView({ block: "nearest" }));

onState(() => {
  const { job } = box.live;
  $("job").hidden = !job;
  if (job) showJob(job);
  bringIntoView(job?.version);
}, "work");

$("job-close").onclick = attempt(() => {
  const { state, version } = box.live.job;
  return state === "running" ? confirm("Stop it? What it has worked out so far is lost.") && change("POST", "job/stop", { version }) : change("DELETE", "job", { version });
});

$("model-train").onclick = attempt(train);
$("model-adapt").onclick = attempt(() => adapt(adaptOn));
$("job-undo").onclick = attempt(() => rollBack(box.live.job.after));
$("model-undo").onclick = attempt(() => {
  const model = active();
  return confirm(`Give up model ${model}, and return to the one before it?`) && rollBack(model);
});
