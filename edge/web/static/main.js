// Starts the page, and switches between its views. Each module listens to the box by itself.

import { box, follow, on, showMistake } from "./api.js";
import { $ } from "./dom.js";
import { showTool } from "./gestures.js";
import "./devices.js";
import "./plan.js";
import "./status.js";
import "./survey.js";

function showView() {
  const view = $(`view-${location.hash.slice(1)}`) && !box.site?.only_looks ? location.hash.slice(1) : "map";
  document.body.dataset.view = view;
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== `view-${view}`;
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${view}`);
  document.querySelector("main").scrollTop = 0;
  showMistake(null);
  showTool();
}

$("mistake-close").onclick = () => showMistake(null);
addEventListener("hashchange", showView);
on("site", () => {
  document.querySelector("nav").hidden = Boolean(box.site.only_looks);
  if (box.site.only_looks) showView();
});
showView();
follow();
