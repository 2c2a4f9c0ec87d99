// The Floor view: puts a receiver on the map, by a tap or by typed numbers.

import { attempt } from "./actions.js";
import { box, change, onState } from "./api.js";
import { $, button, byName, keyedList, row, setText, svg } from "./dom.js";
import { closeEditor, openEditor } from "./editor.js";
import { showFloor, shownFloor } from "./floors.js";
import { rounded } from "./geometry.js";
import { pin } from "./viewport.js";
import { numberIn, placeOn } from "./words.js";

const form = $("receiver-form");
const fields = form.elements;
let receiver = null; // as it was when the placing began

function mark(xy) {
  $("layer-draft").replaceChildren(pin(xy, "chosen", svg("circle", { r: 9 })));
}

function tap(xy) {
  mark(([fields.x.value, fields.y.value] = rounded(xy, 0.05)));
}

function edit(own) {
  receiver = own;
  if (own.floor) showFloor(own.floor);
  setText($("receiver-title"), `Where is ${own.name}?`);
  openEditor(form, { tap }, { anyFloor: true });
  ["x", "y", "z"].forEach((axis, at) => (fields[axis].value = own.position_m?.[at] ?? ""));
  if (own.position_m) mark(own.position_m);
}

const leave = () => closeEditor($("view-floor"));
const typed = () => [fields.x, fields.y, ...(fields.z.value.trim() ? [fields.z] : [])].map(numberIn);

form.onchange = attempt(() => fields.x.value && fields.y.value && mark(typed()));
$("receiver-cancel").onclick = leave;

form.onsubmit = attempt(async () => {
  await change("PUT", "receivers", { name: receiver.name, version: receiver.version, position_m: typed(), floor: shownFloor().name });
  leave();
});

const showPlaces = keyedList($("receiver-places"), byName, ({ name }) => {
  let own;
  const item = row(name, "", button("Place", () => edit(own), { "aria-label": `Place ${name}` }));
  const update = (now) => {
    own = now;
    setText(item.querySelector("p"), now.position_m ? placeOn({ xy_m: now.position_m, floor: now.floor }) : "Not placed yet");
  };
  return [item, update];
});

onState(() => showPlaces(box.site.receivers), "work");
