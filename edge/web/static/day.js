// An open day: the phone is carried about, and the box trains once it has heard enough.

import { attempt } from "./actions.js";
import { box } from "./api.js";
import { isRecording, record, stopRecording } from "./desk.js";
import { $, setText } from "./dom.js";
import { drawSurvey } from "./marks.js";
import { isDeaf } from "./status.js";
import { duration, sentences } from "./words.js";

const RATE_HZ = 15;

function show({ name, device, heard_s, needed_s, outcome }) {
  const recording = isRecording();
  const then = box.work.has_trainer && heard_s < needed_s && `After ${duration(needed_s)} the box trains by itself.`;
  const advice = sentences("Keep moving through every room and along the walls, with this view open.", then);
  setText($("target"), `Carry ${device} about`);
  setText($("survey-count"), name);
  setText($("survey-words"), outcome?.words ?? advice);
  $("survey-words").className = outcome ? "warn" : "";
  Object.assign($("day-bar"), { max: needed_s, value: heard_s });
  setText($("day-heard"), `${duration(heard_s)} of ${duration(needed_s)}`);
  setText($("carry"), recording ? "Pause" : heard_s ? "Go on" : "Start");
  $("carry").classList.toggle("primary", !recording);
  $("carry").disabled = !recording && (isDeaf() || Boolean(box.lost));
}

const carry = attempt(() => record({}, RATE_HZ));
$("carry").onclick = () => (isRecording() ? stopRecording() : carry());

export const dayPanel = {
  show,
  draw: () => drawSurvey([]),
  tool: () => null,
  hasSaved: ({ heard_s }) => heard_s > 0,
  isComplete: ({ heard_s, needed_s }) => heard_s >= needed_s,
};
