// The Floor view shows one form at a time, with its tool on the map, or else the view's start.

import { showMistake } from "./actions.js";
import { onState, redraw } from "./api.js";
import { $, isShown } from "./dom.js";
import { showFloor, shownFloor } from "./floors.js";
import { setTool } from "./gestures.js";

let opener = null;
let fixedFloor; // that of the shape or the plan which is being edited

function show(form, tool) {
  for (const part of $("view-floor").children) part.hidden = part !== form;
  $("layer-draft").replaceChildren();
  setTool("floor", tool);
  showMistake(null);
  redraw();
}

/** Unless it is for `anyFloor`, the map stays on this one meanwhile. */
export function openEditor(form, tool, { anyFloor = false } = {}) {
  [opener, fixedFloor] = [document.activeElement, anyFloor ? undefined : shownFloor().name];
  show(form, tool);
  form.querySelector("h3").focus();
}

/** The focus returns to the button that opened it or, if that has gone, to the `other`. */
export function closeEditor(other) {
  fixedFloor = undefined;
  show($("floor-start"), null);
  (opener?.matches("main button") && isShown(opener) ? opener : other).focus();
}

onState(() => {
  const fixed = fixedFloor !== undefined && document.body.dataset.view === "floor";
  $("floor-choice").disabled = fixed;
  if (fixed) showFloor(fixedFloor);
});
