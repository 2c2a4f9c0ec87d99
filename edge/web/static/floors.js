// Which floor the map shows. A site without floors has one, with no name.

import { box, onState, redraw } from "./api.js";
import { $, setOptions } from "./dom.js";

let wanted = null;

export const hasFloors = () => box.site.floors[0].name !== null;
export const shownFloor = () => box.site.floors.find(({ name }) => name === wanted) ?? box.site.floors[0];

/** What names no floor, as a position of a model from before there were any, is on the first. */
export const isHere = ({ floor }) => !hasFloors() || (floor ?? box.site.floors[0].name) === shownFloor().name;

/** From the top of the building down. */
export const floorsInOrder = () => box.site.floors.toSorted((a, b) => b.elevation_m - a.elevation_m);

export function showFloor(name) {
  if (name === wanted) return;
  wanted = name;
  queueMicrotask(redraw); // a view may ask for it while it is being drawn
}

$("floor-choice").onchange = ({ target }) => showFloor(target.value);

onState(() => {
  $("floor-choice").hidden = box.site.floors.length < 2;
  setOptions($("floor-choice"), hasFloors() ? floorsInOrder().map(({ name }) => [name]) : []);
  if ($("floor-choice").value !== (shownFloor().name ?? "")) $("floor-choice").value = shownFloor().name;
});
