// Places are [x, y] in metres.

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const rounded = (xy, step) => xy.map((value) => Number((Math.round(value / step) * step).toFixed(3)));

/** The index of the nearest of `places` within `reach`, or -1. */
export function nearest(places, xy, reach) {
  const distances = places.map((each) => distance(each, xy));
  const least = Math.min(...distances);
  return least <= reach ? distances.indexOf(least) : -1;
}

/** `[[left, bottom], [right, top]]` */
export const bounds = (places) =>
  [Math.min, Math.max].map((pick) => [0, 1].map((axis) => pick(...places.map((xy) => xy[axis]))));

export function turned([x, y], degrees) {
  const angle = (degrees * Math.PI) / 180;
  return [x * Math.cos(angle) - y * Math.sin(angle), x * Math.sin(angle) + y * Math.cos(angle)];
}

/** A place inside a polygon, even an L-shaped one: the middle of its widest stretch at half height. */
export function labelPlace(corners) {
  const [[, bottom], [, top]] = bounds(corners);
  const y = (bottom + top) / 2;
  const crossings = corners
    .map((a, index) => [a, corners.at(index - 1)])
    .filter(([a, b]) => a[1] > y !== b[1] > y)
    .map(([a, b]) => a[0] + ((y - a[1]) * (b[0] - a[0])) / (b[1] - a[1]))
    .sort((a, b) => a - b);
  const stretches = crossings.flatMap((x, index) => (index % 2 ? [] : [[x, crossings[index + 1]]]));
  const [from, to] = stretches.reduce((a, b) => (b[1] - b[0] > a[1] - a[0] ? b : a));
  return [(from + to) / 2, y];
}
