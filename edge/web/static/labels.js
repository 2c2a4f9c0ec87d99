// Puts each name on the map beside its mark, where it covers no other name or mark and is not cut off.

import { svg } from "./dom.js";
import { size, toPixels } from "./viewport.js";

const LONGEST = 32;
const [HEIGHT_PX, MARK_PX, STEP_PX] = [17, 9, 18];
// Above, below, right, left and the corners, in ever wider rings.
const DIRECTIONS = [[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]];
const SPOTS = [0, 1, 2, 3].flatMap((ring) => DIRECTIONS.map((direction) => ({ direction, gap: MARK_PX + 2 + ring * STEP_PX })));

const pen = Object.assign(document.createElement("canvas").getContext("2d"), { font: "600 13px system-ui, sans-serif" });

/** `element` goes into a pin. */
export function label(name) {
  const letters = [...name];
  const shown = letters.length > LONGEST ? `${letters.slice(0, LONGEST - 1).join("")}…` : name;
  const [line, text] = [svg("line"), svg("text", {}, shown)];
  return { element: svg("g", { class: "label" }, line, text), line, text, width: pen.measureText(shown).width + 6, spot: SPOTS[0] };
}

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const around = ([x, y], width, height) => ({ left: x - width / 2, right: x + width / 2, top: y - height / 2, bottom: y + height / 2 });

/** `marks` are `{label, xy_m}`, the most wanted first. A name that finds no room is left out. */
export function placeLabels(marks) {
  const [width, height] = size();
  const taken = marks.map(({ xy_m }) => around(toPixels(xy_m), 2 * MARK_PX, 2 * MARK_PX));
  for (const { label, xy_m } of marks) {
    const at = toPixels(xy_m);
    const middle = ({ direction: [dx, dy], gap }) => [
      Math.min(Math.max(at[0] + dx * (gap + label.width / 2), label.width / 2), width - label.width / 2),
      at[1] + dy * (gap + HEIGHT_PX / 2),
    ];
    const room = (spot) => around(middle(spot), label.width, HEIGHT_PX);
    const isFree = (spot, own = room(spot)) => own.top >= 0 && own.bottom <= height && !taken.some((other) => overlap(own, other));
    // Where it was comes first among those as near, so that it does not flutter.
    const spots = [...SPOTS.filter(({ gap }) => gap < label.spot.gap), label.spot, ...SPOTS];
    const spot = at[0] >= 0 && at[0] <= width && spots.find((each) => isFree(each));
    label.element.style.display = spot ? "" : "none";
    if (!spot) continue;
    taken.push(room((label.spot = spot)));
    const [x, y] = middle(spot).map((value, axis) => value - at[axis]);
    const [x2, y2] = spot.direction.map((each) => (spot.gap > SPOTS[0].gap ? each * spot.gap : 0));
    for (const [element, attributes] of [[label.text, { x, y: y + 4.5 }], [label.line, { x2, y2 }]]) {
      for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value.toFixed(1));
    }
  }
}
