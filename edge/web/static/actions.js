// What every control shares: it acts once for one tap, its mistake is shown, and the focus is never left on nothing.

import { box, onState } from "./api.js";
import { $, isShown, say } from "./dom.js";
import { Declined, Mistake } from "./words.js";

const DOUBLE_TAP_MS = 500;

let shown = null;
let shielded = 0;
let focused = null;

/** An event handler that shows the mistake that `action` throws, and does nothing while it is still at work. */
export function attempt(action) {
  let busy = false;
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    if (busy) return;
    busy = true;
    showMistake(null);
    try {
      await action(event);
    } catch (error) {
      if (error instanceof Mistake) showMistake(error);
      else if (!(error instanceof Declined)) throw error;
    } finally {
      busy = false;
    }
  };
}

export function showMistake(error) {
  shown = error;
  $("mistake").hidden = !error;
  say($("mistake-words"), error?.message ?? "");
}

export function rescueFocus() {
  const lost = focused && (!isShown(focused) || focused.disabled) && [document.body, focused].includes(document.activeElement);
  if (lost) [...document.querySelectorAll("section")].find(isShown)?.focus({ preventScroll: true });
}

/** The second tap of a double tap would land on whatever the first has put there, so it lands on a shield. */
function shield({ detail, target, clientX, clientY }) {
  if (!detail || !target.closest("main button")) return;
  Object.assign($("shield").style, { left: `${clientX}px`, top: `${clientY}px` });
  $("shield").hidden = false;
  clearTimeout(shielded);
  shielded = setTimeout(() => ($("shield").hidden = true), DOUBLE_TAP_MS);
}

addEventListener("click", shield, { capture: true });
$("shield").onmousedown = (event) => event.preventDefault(); // which would take the focus
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
addEventListener("focusin", ({ target }) => (focused = target));
$("mistake-close").onclick = () => showMistake(null);
onState(() => shown?.silence && !box.lost && showMistake(null));
