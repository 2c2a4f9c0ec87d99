// Starts the page, and switches between its views. Each module draws its own part of the box's state.

import { rescueFocus, showMistake } from "./actions.js";
import { box, follow, onState, redraw } from "./api.js";
import { $, whenChanged } from "./dom.js";
import { showTool } from "./gestures.js";
import "./status.js";
import "./devices.js";
import "./building.js";
import "./plan.js";
import "./receivers.js";
import "./shapes.js";
import "./survey.js";
import "./history.js";

function showView() {
  const view = $(`view-${location.hash.slice(1)}`) && !box.site?.only_looks ? location.hash.slice(1) : "map";
  document.body.dataset.view = view;
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== `view-${view}`;
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${view}`);
  document.querySelector("main").scrollTop = 0;
  showMistake(null);
  showTool();
  queueMicrotask(redraw);
}

const showNavigation = whenChanged((onlyLooks) => {
  document.querySelector("nav").hidden = onlyLooks;
  if (onlyLooks) showView();
});

addEventListener("hashchange", showView);
onState(() => {
  document.body.classList.remove("loading");
  showNavigation(Boolean(box.site.only_looks));
  rescueFocus();
});
showView();
follow();
