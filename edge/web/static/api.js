// Talks to the box, and keeps what it last said.

import { $, say } from "./dom.js";
import { Mistake } from "./words.js";

const POLL_MS = 200;
const RETRY_MS = 1000;
const TIMEOUT_MS = 30_000;
const POLL_TIMEOUT_MS = 4000;
// About 60 frames a second, each long enough to be sent across the whole channel.
const CHATTER_MS = 16;
const CHATTER = new Uint8Array(1000);

/** `site` and `live` as the box last told them. The events are "site", "live" and "lost". */
export const box = Object.assign(new EventTarget(), { site: null, live: null });
export const on = (event, listener) => box.addEventListener(event, listener);

export async function ask(method, path, body, timeout = TIMEOUT_MS) {
  const content = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(`api/${path}`, { method, body: content, signal: AbortSignal.timeout(timeout) }).catch(() => {
    throw new Mistake({ cause: "the box does not answer", fix: "Check the WiFi, and that `edge run` is running." });
  });
  if (response.ok) return response.json();
  if (response.status === 401) throw new Mistake({ cause: "this link has been revoked", fix: "Open the link from `edge link`." });
  throw new Mistake(await response.json().catch(() => ({ cause: response.statusText, fix: "The box's log may say why." })));
}

/** One request at a time, and none while nobody looks. */
export async function follow() {
  for (;;) {
    let pause = POLL_MS;
    try {
      if (!document.hidden) await refresh();
    } catch (error) {
      if (!(error instanceof Mistake)) console.error(error);
      box.dispatchEvent(new CustomEvent("lost", { detail: error.message }));
      pause = RETRY_MS;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

async function refresh() {
  const live = await ask("GET", "live", undefined, POLL_TIMEOUT_MS);
  const site = live.site_version === box.site?.version ? null : await ask("GET", "site");
  Object.assign(box, { live, site: site ?? box.site });
  if (site) box.dispatchEvent(new Event("site"));
  box.dispatchEvent(new Event("live"));
}

/** A socket on which this device keeps transmitting. It closes when the screen is locked or the page is left. */
export function transmit(path) {
  const socket = new WebSocket(new URL(`api/${path}`, location.href).href.replace(/^http/, "ws"));
  const timer = setInterval(() => socket.readyState === WebSocket.OPEN && !socket.bufferedAmount && socket.send(CHATTER), CHATTER_MS);
  const stop = () => socket.close();
  document.addEventListener("visibilitychange", stop);
  socket.addEventListener("close", () => {
    clearInterval(timer);
    document.removeEventListener("visibilitychange", stop);
  });
  return socket;
}

/** An event handler that shows the mistake that `action` throws. */
export function attempt(action) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    showMistake(null);
    try {
      await action(event);
    } catch (error) {
      if (!(error instanceof Mistake)) throw error;
      showMistake(error);
    }
  };
}

export function showMistake(error) {
  $("mistake").hidden = !error;
  say($("misattempt-words"), error?.message ?? "");
}
