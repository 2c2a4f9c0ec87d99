// What a survey puts on the map: its points, or its legs, its route and what is still thin.

import { $, svg } from "./dom.js";
import { isHere } from "./floors.js";
import { nearest } from "./geometry.js";
import { frameFloor } from "./scenery.js";
import { pin } from "./viewport.js";

const MANY_POINTS = 30;

/** Shows the whole floor with `places`. */
export function drawSurvey(shapes, places = []) {
  $("layer-points").replaceChildren(...shapes);
  frameFloor({ also: places });
}

export function targetPin(xy, name = "") {
  return pin(xy, "target", svg("circle", { class: "halo", r: 16 }), svg("circle", { r: 6 }), svg("text", { y: -22 }, name));
}

export function drawPoints(all, target) {
  const points = all.filter(isHere);
  const pins = points.map(({ xy_m, state }) => pin(xy_m, `point ${state}`, svg("circle", { r: points.length > MANY_POINTS ? 3.5 : 5 })));
  drawSurvey([...pins, ...(target && isHere(target) ? [targetPin(target.xy_m, target.name)] : [])], points.map(({ xy_m }) => xy_m));
}

export function pointAt(all, xy, reach) {
  const points = all.filter(isHere);
  return points[nearest(points.map(({ xy_m }) => xy_m), xy, reach)];
}

/** The floor is filled in as far as the legs reach, and hatched where it is thin. */
export function legShapes({ legs, coverages }, outline_m) {
  const [walked, coverage] = [legs.filter(isHere), coverages.find(isHere)];
  const rings = (all) => all.map((ring) => `M${ring.join("L")}z`).join("");
  const areas = coverage && outline_m && walked.length ? [["covered", [outline_m, ...coverage.thin_m]], ["thin", coverage.thin_m]] : [];
  return [
    ...areas.map(([name, all]) => svg("path", { class: name, d: rings(all) })),
    svg("path", { class: "legs", d: walked.map(({ start_m, end_m }) => `M${start_m}L${end_m}`).join("") }),
  ];
}
