// One attempt at one point, during which this phone keeps transmitting.

import { transmit } from "./api.js";
import { $, html, keyedList, setText } from "./dom.js";

const SILENT_MS = 5000;
const GIVEN_UP = "Interrupted, so nothing was saved. Keep the screen on, and this page open.";

let socket = null;

export const isRecording = () => socket !== null;
export const giveUp = () => socket.close();

/** `counts` are pairs of a receiver and its frames. */
export const showFrames = (counts, needed) => showBars(counts.map(([receiver, frames]) => ({ receiver, frames, needed })));

const showBars = keyedList($("attempt-frames"), ({ receiver }) => receiver, ({ receiver }) => {
  const [count, bar] = [html("span"), html("progress")];
  const update = ({ frames, needed }) => {
    setText(count, `${receiver}: ${Math.min(frames, needed)}/${needed}`);
    Object.assign(bar, { max: needed, value: frames });
  };
  return [html("li", {}, html("label", {}, count, bar)), update];
});

/** Records `{point}` or `{x_m, y_m}`. Resolves to the box's last message: `{point, state, words}` or `{mistake}`. */
export function record(target) {
  socket = transmit(`survey/record?${new URLSearchParams(target)}`);
  const awake = navigator.wakeLock?.request("screen").catch(() => null); // only over HTTPS
  let last = { point: target.point, state: "recording" };
  let watchdog = setTimeout(giveUp, SILENT_MS);
  socket.onmessage = ({ data }) => {
    last = JSON.parse(data);
    clearTimeout(watchdog);
    watchdog = setTimeout(giveUp, SILENT_MS);
    if (last.frames?.length) showFrames(last.frames, last.needed);
  };
  return new Promise((resolve) => {
    socket.onclose = () => {
      socket = null;
      clearTimeout(watchdog);
      awake?.then((lock) => lock?.release());
      resolve(last.state === "recording" ? { ...last, state: "interrupted", words: GIVEN_UP } : last);
    };
  });
}
