// The survey that the box has open: whether this page holds it, and recording for it while this phone keeps transmitting.

import { box, change, onState, query, redraw, refresh, transmit } from "./api.js";
import { whenChanged } from "./dom.js";
import { Mistake } from "./words.js";

const HELD = "survey-version"; // in the tab's own storage, so that a reload still holds it

let socket = null;
let ended = Promise.resolve();
let awake = null;

/** The open survey, if this page holds it and it has this form. */
export function held(form) {
  const { open } = box.work;
  return open && open.version === sessionStorage.getItem(HELD) && open.form === (form ?? open.form) ? open : null;
}

export function changeSurvey(name, keys = {}) {
  const noted = ({ version }) => sessionStorage.setItem(HELD, version);
  return change("POST", `survey/${name}`, { version: box.work.open?.version, ...keys }, { noted });
}

/** From the start of a recording until the state shows how it ended. */
export const isRecording = () => socket !== null;
export const markCorner = () => socket?.readyState === WebSocket.OPEN && socket.send("corner");

export function stopRecording() {
  socket?.close();
  return ended;
}

/** Resolves when it has ended. The box keeps the outcome. */
export async function record(keys, rate_hz) {
  if (socket) return;
  const own = (socket = transmit(`survey/record?${query({ version: box.work.open.version, ...keys })}`, rate_hz));
  let mistake = null;
  own.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    mistake = message.mistake;
    if (message.news === "whole" && own.readyState === WebSocket.OPEN) own.send("still here");
    if (message.news === "corner") refresh();
  };
  ended = new Promise((resolve) => (own.onclose = resolve)).then(refresh).then(() => (socket = null)).then(redraw);
  redraw();
  await ended;
  if (mistake) throw new Mistake(mistake);
}

/** The browser lets go by itself whenever the page is hidden. */
const keepAwake = whenChanged((wanted) => {
  awake?.then((lock) => lock?.release());
  awake = wanted ? navigator.wakeLock?.request("screen").catch(() => null) : null;
});

const followScreen = () => keepAwake(Boolean(box.work && held()) && document.body.dataset.view === "survey" && !document.hidden);

document.addEventListener("visibilitychange", followScreen);
onState(() => {
  followScreen();
  if (box.lost) socket?.close();
}, "work");
