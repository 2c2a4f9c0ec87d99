// Puts a floor-plan picture under the map, from two taps on it and the distance between them.

import { ask, attempt, box, on } from "./api.js";
import { $, setText, svg } from "./dom.js";
import { distance, nearest, turned } from "./geometry.js";
import { frameFloor, picture } from "./scenery.js";
import { showEditor } from "./shapes.js";
import { frame, pin } from "./viewport.js";
import { Mistake, numberIn } from "./words.js";

const LONGEST_PX = 2400;
const SHOWN_SIZE = 10; // the picture's longer side on the map, until it has a scale
const STEPS = ["Tap a place A on the plan", "Tap a second place B", "How far apart are they?"];

const form = $("plan-form");
let plan = null; // its JPEG, its address in this page, and its size as shown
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
  const turn_deg = fields.bearing.value === "" ? 0 : fields.bearing.value - drawn_deg;
  const [x, y] = turned([a[0] * scale, a[1] * scale], turn_deg);
  const [width_m, height_m] = plan.size.map((length) => length * scale);
  return { x_m: numberIn(fields.x) - x, y_m: numberIn(fields.y) - y, width_m, height_m, turn_deg };
}

function leave() {
  if (!plan) return;
  URL.revokeObjectURL(plan.href);
  plan = null;
  $("chart").classList.remove("picturing");
  showEditor();
  frameFloor({ now: true });
}

$("plan-choose").onclick = () => $("plan-file").click();

$("plan-file").onchange = attempt(async ({ target: chooser }) => {
  const [file] = chooser.files;
  chooser.value = ""; // so that the same file can be chosen again
  plan = await asJpeg(file);
  showEditor(form, tool);
  $("chart").classList.add("picturing");
  frame([[0, 0], plan.size], true);
  setMarks([]);
});

form.onsubmit = attempt(async () => {
  await ask("PUT", `plan?${new URLSearchParams(placement())}`, plan.jpeg);
  leave();
});

$("plan-cancel").onclick = leave;
$("plan-remove").onclick = attempt(() => confirm("Remove the floor plan?") && ask("DELETE", "plan"));
addEventListener("hashchange", leave);
on("site", () => ($("plan-remove").hidden = !box.site.plan));
