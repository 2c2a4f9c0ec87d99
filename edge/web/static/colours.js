// A colour for each device and zone: never another's, and its own for as long as the page is open.

import { box } from "./api.js";

const GOLDEN_DEG = 137.508; // however many hues there are, each lies in one of the widest gaps
const SHADES = [0, -0.09, 0.03];
const HUES_A_SHADE = 5;

/** A new name takes the first free slot, so one that is renamed keeps its colour. */
function palette(kind, first_deg) {
  const slots = new Map();
  let site = null;
  return (name) => {
    if (site !== box.site) {
      site = box.site;
      const names = site[kind].map((each) => each.name);
      for (const known of slots.keys()) if (!names.includes(known)) slots.delete(known);
      const taken = new Set(slots.values());
      const free = names.map((_, slot) => slot).filter((slot) => !taken.has(slot));
      for (const each of names) if (!slots.has(each)) slots.set(each, free.shift());
    }
    const slot = slots.get(name) ?? 0;
    const shade = SHADES[Math.floor(slot / HUES_A_SHADE) % SHADES.length];
    return `oklch(calc(var(--tint) + ${shade}) 0.15 ${((first_deg + slot * GOLDEN_DEG) % 360).toFixed(1)})`;
  };
}

export const deviceColour = palette("devices", 255);
export const zoneColour = palette("zones", 200);
