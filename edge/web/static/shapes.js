// The Floor view: draws and edits the outline and the zones, by taps, drags or typed numbers.

import { attempt } from "./actions.js";
import { box, change, onState } from "./api.js";
import { $, button, html, keyedList, row, setText, svg } from "./dom.js";
import { closeEditor, openEditor } from "./editor.js";
import { isHere, shownFloor } from "./floors.js";
import { nearest, rounded } from "./geometry.js";
import { pin } from "./viewport.js";
import { counted, numberIn } from "./words.js";

const GRID_M = 0.1;

const form = $("shape-form");
let zone = null; // the one being drawn, with no name if it is new; null for the outline
let floor = null; // as it was when the drawing began
let corners = [];
let chosen = -1; // a new corner comes after this one

function edit(title, whose, polygon) {
  [zone, floor] = [whose, shownFloor()];
  setText($("shape-title"), title);
  $("shape-name").hidden = !zone;
  Object.assign(form.elements.zone, { value: zone?.name ?? "", required: Boolean(zone) });
  openEditor(form, { tap, grab });
  setCorners(polygon ?? []);
}

const leave = () => closeEditor($(zone ? "add-zone" : "edit-outline"));

/** On the origin or on a corner of another shape if one is near, so that neighbours and storeys leave no gap. */
function snapped(xy, reach) {
  const zones = box.site.zones.filter((each) => isHere(each) && each.name !== zone?.name);
  const outlines = box.site.floors.filter(({ name }) => (name === floor.name) === Boolean(zone));
  const others = [[0, 0], ...zones.flatMap((each) => each.polygon_m), ...outlines.flatMap((each) => each.outline_m ?? [])];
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
  const shape = { polygon_m, floor: floor.name };
  if (zone) await change("PUT", "zones", { ...shape, name: form.elements.zone.value, was: zone.name, version: zone.version });
  else await change("PUT", "outline", { ...shape, version: floor.outline_version });
  leave();
});

$("edit-outline").onclick = () => edit("Outline", null, shownFloor().outline_m);
$("add-zone").onclick = () => edit("New zone", {}, []);
$("shape-clear").onclick = () => setCorners([]);
$("shape-cancel").onclick = leave;
$("corner-add").onclick = () => {
  addCorner(corners[chosen] ?? [0, 0]);
  $("corners").children[chosen].querySelector("input").select();
};

$("remove-outline").onclick = attempt(() => {
  const { name, outline_version } = shownFloor();
  const wanted = confirm("Remove the outline? The box then suggests no route or grid, and positions are no longer kept within it.");
  return wanted && change("PUT", "outline", { polygon_m: null, floor: name, version: outline_version });
});

const showZones = keyedList($("zones"), ({ name }) => name, ({ name }) => {
  let own;
  const remove = () => confirm(`Delete the zone ${name}?`) && change("DELETE", "zones", { name, version: own.version });
  const item = row(
    name,
    "",
    button("Edit", () => edit("Zone", own, own.polygon_m), { "aria-label": `Edit ${name}` }),
    button("Delete", attempt(remove), { "aria-label": `Delete ${name}` }),
  );
  return [item, (now) => setText(item.querySelector("p"), counted((own = now).polygon_m.length, "corner"))];
}, { ordered: true });

onState(() => {
  const { name, outline_m } = shownFloor();
  for (const heading of document.querySelectorAll(".of-floor")) setText(heading, name ? ` of ${name}` : "");
  setText($("edit-outline"), outline_m ? "Edit the outline" : "Draw the outline");
  $("remove-outline").hidden = !outline_m;
  showZones(box.site.zones.filter(isHere));
});
