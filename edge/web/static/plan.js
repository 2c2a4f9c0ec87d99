// Puts a floor-plan picture under the map, from two taps on it and the distance between them.

import { attempt } from "./actions.js";
import { change, onState } from "./api.js";
import { $, setText, svg } from "./dom.js";
import { closeEditor, openEditor } from "./editor.js";
import { shownFloor } from "./floors.js";
import { distance, nearest, turned } from "./geometry.js";
import { frameFloor, picture, planAddress } from "./scenery.js";
import { frame, pin } from "./viewport.js";
import { Mistake, numberIn } from "./words.js";

const LONGEST_PX = 2400;
const SHOWN_SIZE = 10; // the picture's longer side on the map, until it has a scale
const STEPS = ["Tap a place A on the plan", "Tap a second place B", "How far apart are they?"];

const form = $("plan-form");
let plan = null; // its JPEG, its address in this page, and its size as shown
let floor = null; // as it was when the placing began
let marks = [];

/** Drawn anew, which leaves behind its metadata, such as where a photo was taken, and any script of an SVG. */
async function asJpeg(file) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  try {
    await image.decode();
  } catch {
    throw new Mistake({ cause: "this file is not a picture that the browser can show", fix: "Choose a PNG, JPEG or SVG." });
  } finally {
    URL.revokeObjectURL(image.src);
  }
  const longest = Math.max(image.naturalWidth, image.naturalHeight);
  const [width, height] = [image.naturalWidth / longest, image.naturalHeight / longest];
  const canvas = Object.assign(document.createElement("canvas"), { width: width * LONGEST_PX, height: height * LONGEST_PX });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white" });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  const jpeg = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.85));
  return { jpeg, href: URL.createObjectURL(jpeg), size: [width * SHOWN_SIZE, height * SHOWN_SIZE] };
}

function setMarks(places) {
  marks = places;
  const pins = marks.map((xy, index) => pin(xy, "", svg("circle", { r: 5 }), svg("text", { y: -12 }, "AB"[index])));
  $("layer-draft").replaceChildren(picture(plan.href, ...plan.size), svg("polygon", { points: marks }), ...pins);
  setText($("plan-step"), STEPS[marks.length]);
  $("plan-save").disabled = marks.length < 2;
}

const tool = {
  tap(xy, reach) {
    if (nearest(marks, xy, reach) < 0) setMarks(marks.length < 2 ? [...marks, xy] : [xy]);
  },
  grab(xy, reach) {
    const index = nearest(marks, xy, reach);
    return index < 0 ? null : (to) => setMarks(marks.with(index, to));
  },
};

function placement() {
  const fields = form.elements;
  const [a, b] = marks;
  const scale = numberIn(fields.distance) / distance(a, b);
  if (!(scale > 0)) throw new Mistake({ cause: "the distance must be more than 0", fix: "Give it in metres." });
  const drawn_deg = (Math.atan2(b[1] - a[1], b[0] - a[0]) * 180) / Math.PI;
  const turn_deg = fields.bearing.value === "" ? 0 : fields.bearing.value === "kept" ? floor.plan.turn_deg : fields.bearing.value - drawn_deg;
  const [x, y] = turned([a[0] * scale, a[1] * scale], turn_deg);
  const [width_m, height_m] = plan.size.map((length) => length * scale);
  const shares = marks.flatMap((xy) => xy.map((value, axis) => (value / plan.size[axis]).toFixed(6)));
  return { x_m: numberIn(fields.x) - x, y_m: numberIn(fields.y) - y, width_m, height_m, turn_deg, marks: shares.join(" ") };
}

function leave() {
  if (!plan) return;
  URL.revokeObjectURL(plan.href);
  plan = null;
  $("chart").classList.remove("picturing");
  closeEditor($("plan-choose"));
  frameFloor({ now: true });
}

function begin(picture) {
  [plan, floor] = [picture, shownFloor()];
  form.reset();
  $("plan-kept-turn").hidden = true;
  openEditor(form, tool);
  $("chart").classList.add("picturing");
  frame([[0, 0], plan.size], true);
  setMarks([]);
}

/** With the marks and the numbers that gave the stored picture its place. */
async function correct() {
  const { x_m, y_m, width_m, height_m, turn_deg, marks: stored } = shownFloor().plan;
  const response = await fetch(planAddress(shownFloor())).catch(() => null);
  if (!response?.ok) throw new Mistake({ cause: "the picture could not be fetched", fix: "Try again, or choose it anew." });
  const [jpeg, scale] = [await response.blob(), Math.max(width_m, height_m) / SHOWN_SIZE];
  begin({ jpeg, href: URL.createObjectURL(jpeg), size: [width_m / scale, height_m / scale] });
  const shares = (stored || "0 0 1 0").split(" ").map(Number);
  setMarks([0, 2].map((at) => [shares[at] * plan.size[0], shares[at + 1] * plan.size[1]]));
  const [x, y] = turned(marks[0].map((value) => value * scale), turn_deg);
  const numbers = { distance: distance(...marks) * scale, x: x_m + x, y: y_m + y };
  for (const [name, value] of Object.entries(numbers)) form.elements[name].value = Number(value.toFixed(3));
  $("plan-kept-turn").hidden = !turn_deg;
  form.elements.bearing.value = turn_deg ? "kept" : "";
}

$("plan-choose").onclick = () => $("plan-file").click();
$("plan-correct").onclick = attempt(correct);

$("plan-file").onchange = attempt(async ({ target: chooser }) => {
  const [file] = chooser.files;
  chooser.value = ""; // so that the same file can be chosen again
  begin(await asJpeg(file));
});

form.onsubmit = attempt(async () => {
  await change("PUT", "plan", { ...placement(), floor: floor.name, version: floor.plan_version }, { file: plan.jpeg });
  leave();
});

$("plan-remove").onclick = attempt(() => {
  const { name, plan_version } = shownFloor();
  return confirm("Remove the floor plan?") && change("DELETE", "plan", { floor: name, version: plan_version });
});

$("plan-cancel").onclick = leave;
addEventListener("hashchange", leave);
onState(() => ($("plan-remove").hidden = $("plan-correct").hidden = !shownFloor().plan));
