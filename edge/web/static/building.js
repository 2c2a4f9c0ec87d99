// The Floor view: adds floors and removes them.

import { attempt } from "./actions.js";
import { box, change, onState } from "./api.js";
import { $, button, byName, keyedList, row } from "./dom.js";
import { closeEditor, openEditor } from "./editor.js";
import { floorsInOrder, hasFloors, showFloor } from "./floors.js";
import { metres, numberIn } from "./words.js";

const STOREY_M = 2.8;

const form = $("floor-form");
const fields = form.elements;
let version = null; // of the floors, when the form was opened

const leave = () => closeEditor($("add-floor"));

$("add-floor").onclick = () => {
  version = box.site.floors_version;
  form.reset();
  $("floor-first").hidden = fields.first.disabled = hasFloors();
  fields.elevation.value = Number((floorsInOrder()[0].elevation_m + STOREY_M).toFixed(2));
  openEditor(form, null, { anyFloor: true });
};

form.onsubmit = attempt(async () => {
  const [name, first] = [fields.floor.value.trim().normalize(), fields.first.disabled ? null : fields.first.value];
  await change("POST", "floors", { name, first, elevation_m: numberIn(fields.elevation), version });
  showFloor(name);
  leave();
});

$("floor-cancel").onclick = leave;

const showFloors = keyedList($("floors"), byName, ({ name, elevation_m }) => {
  const remove = () => confirm(`Remove the floor ${name}, with its outline and plan?`) && change("DELETE", "floors", { name, version: box.site.floors_version });
  return [row(name, `At ${metres(elevation_m)}`, button("Remove", attempt(remove), { "aria-label": `Remove ${name}` }))];
}, { ordered: true });

onState(() => showFloors(hasFloors() ? floorsInOrder() : []));
