// Talks to the box, and keeps the one state that every view draws from.

import { Declined, Mistake } from "./words.js";

const POLL_MS = 200;
const RETRY_MS = 1000;
const TIMEOUT_MS = 30_000;
const POLL_TIMEOUT_MS = 4000;
// Each is long enough to be sent across the whole channel.
const CHATTER = new Uint8Array(1000);

/** `live`, `site` and `work` as the box last told them, and the mistake for which it is `lost`, if it is. */
export const box = { live: null, site: null, work: null, lost: null };

const events = new EventTarget();
let refreshing = Promise.resolve();

/** Calls `draw` whenever the box has spoken or the user has chosen something, once all that it `needs` is known. */
export const onState = (draw, needs = "site") => events.addEventListener("state", () => (!needs || box[needs]) && draw());
export const redraw = () => events.dispatchEvent(new Event("state"));

/** Without the keys that have no value. */
export const query = (keys) => new URLSearchParams(Object.entries(keys).filter(([, value]) => (value ?? null) !== null));

export async function ask(method, path, body, timeout = TIMEOUT_MS) {
  const content = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const silence = () => {
    throw new Mistake({ cause: "the box does not answer", fix: "Check the WiFi, and that the box is on.", silence: true });
  };
  const response = await fetch(`api/${path}`, { method, body: content, signal: AbortSignal.timeout(timeout) }).catch(silence);
  if (response.ok) return response.json().catch(silence);
  if (response.status === 401 && box.site) lockOut();
  throw new Mistake(await response.json().catch(() => ({ cause: `the box refuses (${response.status})`, fix: "Its log may say why." })));
}

/** Nothing personal stays on show. The box's own page then says how to get in. */
function lockOut() {
  document.body.hidden = true;
  location.reload();
}

/**
 * Asks for a change, with the `version` that it is made against among its `keys`, and resolves once the state shows it.
 * If the box has a doubt, the user is asked. `noted` gets the answer before anything is drawn.
 */
export async function change(method, path, keys = {}, { file, noted } = {}) {
  const send = (all) => (file ? ask(method, `${path}?${query(all)}`, file) : ask(method, path, all));
  try {
    const answer = await send(keys).catch((error) => {
      if (!error.question) throw error;
      if (!confirm(error.message)) throw new Declined();
      return send({ ...keys, sure: true });
    });
    noted?.(answer);
    return answer;
  } finally {
    await refresh();
  }
}

/** One at a time, so that an older answer never replaces a newer one. */
export const refresh = () => (refreshing = refreshing.then(load));

async function load() {
  try {
    const live = await ask("GET", "live", undefined, POLL_TIMEOUT_MS);
    const newest = (part, version) => (version === box[part]?.version && !box.lost ? box[part] : version && ask("GET", part));
    const [site, work] = await Promise.all([newest("site", live.site_version), newest("work", live.work_version)]);
    Object.assign(box, { live, site, work, lost: null });
  } catch (error) {
    box.lost = error;
  }
  redraw();
}

/** None while nobody looks. */
export async function follow() {
  for (;;) {
    if (!document.hidden) await refresh();
    await new Promise((resolve) => setTimeout(resolve, box.lost ? RETRY_MS : POLL_MS));
  }
}

/** A socket on which this device keeps transmitting. It closes when the screen is locked, or the view is left. */
export function transmit(path, rate_hz = 60) {
  const socket = new WebSocket(new URL(`api/${path}`, location.href).href.replace(/^http/, "ws"));
  const timer = setInterval(() => socket.readyState === WebSocket.OPEN && !socket.bufferedAmount && socket.send(CHATTER), 1000 / rate_hz);
  const closed = new AbortController();
  const stop = () => socket.close();
  document.addEventListener("visibilitychange", stop, { signal: closed.signal });
  for (const leaving of ["hashchange", "pagehide"]) addEventListener(leaving, stop, { signal: closed.signal });
  socket.addEventListener("close", () => {
    clearInterval(timer);
    closed.abort();
  });
  return socket;
}
