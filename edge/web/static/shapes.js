// The Floor view: draws and edits the outline and the zones, by taps, drags or typed numbers.

import { ask, attempt, box, on, showMistake } from "./api.js";
import { $, button, html, row, setText, svg } from "./dom.js";
import { nearest, rounded } from "./geometry.js";
import { setTool } from "./gestures.js";
import { pin } from "./viewport.js";
import { counted, numberIn } from "./words.js";

const GRID_M = 0.1;

const form = $("shape-form");
let zone = null; // the one being drawn, with no name if it is new; null for the outline
let corners = [];
let chosen = -1; // a new corner comes after this one

/** Shows a form of the Floor view with its tool on the map, or with neither the view's start. */
export function showEditor(editor = null, tool = null) {
  for (const part of [$("floor-start"), form, $("plan-form")]) part.hidden = part !== (editor ?? $("floor-start"));
  $("layer-draft").replaceChildren();
  setTool("floor", tool);
  showMistake(null);
  editor?.querySelector("h3").focus();
}

function edit(title, whose, polygon) {
  zone = whose;
  setText($("shape-title"), title);
  $("shape-name").hidden = !zone;
  Object.assign(form.elements.zone, { value: zone?.name ?? "", required: Boolean(zone) });
  showEditor(form, { tap, grab });
  setCorners(polygon ?? []);
}

/** On a corner of another shape if one is near, so that neighbours leave no gap. */
function snapped(xy, reach) {
  const shapes = box.site.zones.filter(({ name }) => name !== zone?.name).map((each) => each.polygon_m);
  const others = [...shapes.flat(), ...((zone && box.site.outline_m) || [])];
  return others[nearest(others, xy, reach)] ?? rounded(xy, GRID_M);
}

function tap(xy, reach) {
  const index = nearest(corners, xy, reach);
  if (index >= 0) setCorners(corners, index);
  else addCorner(snapped(xy, reach));
}

function grab(xy, reach) {
  const index = nearest(corners, xy, reach);
  return index < 0 ? null : (to) => setCorners(corners.with(index, snapped(to, reach)), index);
}

const addCorner = (xy) => setCorners(corners.toSpliced(chosen + 1, 0, xy), chosen + 1);

function setCorners(all, index = all.length - 1) {
  [corners, chosen] = [[...all], index];
  $("corners").replaceChildren(...corners.map(cornerRow));
  draw();
}

function cornerRow(xy, index) {
  const fields = ["x", "y"].map((axis, at) => html("input", { value: xy[at], "aria-label": `${axis} of corner ${index + 1}` }));
  const remove = button("✕", () => setCorners(corners.toSpliced(index, 1)), { "aria-label": `Remove corner ${index + 1}` });
  const item = html("li", {}, ...fields, remove);
  item.onchange = attempt(() => {
    [corners[index], chosen] = [fields.map(numberIn), index];
    draw();
  });
  return item;
}

function draw() {
  const handles = corners.map((xy, index) =>
    pin(xy, index === chosen ? "chosen" : "", svg("circle", { r: 11 }), svg("text", { y: 4.5 }, String(index + 1))),
  );
  $("layer-draft").replaceChildren(svg("polygon", { points: corners }), ...handles);
  $("shape-save").disabled = corners.length < 3;
}

form.onsubmit = attempt(async () => {
  // From the fields, so that one which holds no number is not passed over.
  const polygon_m = [...$("corners").children].map((item) => [...item.querySelectorAll("input")].map(numberIn));
  if (zone) await ask("PUT", "zones", { name: form.elements.zone.value, was: zone.name, polygon_m });
  else await ask("PUT", "outline", { polygon_m });
  showEditor();
});

$("edit-outline").onclick = () => edit("Outline", null, box.site.outline_m);
$("add-zone").onclick = () => edit("New zone", {}, []);
$("shape-clear").onclick = () => setCorners([]);
$("shape-cancel").onclick = () => showEditor();
$("corner-add").onclick = () => {
  addCorner(corners[chosen] ?? [0, 0]);
  $("corners").children[chosen].querySelector("input").select();
};

function zoneRow(each) {
  const { name, polygon_m } = each;
  const remove = () => confirm(`Delete the zone ${name}?`) && ask("DELETE", "zones", { name });
  return row(
    name,
    counted(polygon_m.length, "corner"),
    button("Edit", () => edit("Zone", each, polygon_m), { "aria-label": `Edit ${name}` }),
    button("Delete", attempt(remove), { "aria-label": `Delete ${name}` }),
  );
}

on("site", () => {
  setText($("edit-outline"), box.site.outline_m ? "Edit the outline" : "Draw the outline");
  $("zones").replaceChildren(...box.site.zones.map(zoneRow));
});
