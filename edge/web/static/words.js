// How numbers and states are put to the user, and how theirs are read.

/** A `question` is the box's doubt about a change. `silence` holds only until the box answers again. */
export class Mistake extends Error {
  constructor({ cause, fix, question = false, silence = false }) {
    super(inWords({ cause, fix }));
    Object.assign(this, { question, silence });
  }
}

/** The user has answered a question with no. */
export class Declined extends Error {}

// Only a plain first word gets a capital: a path, or a name such as ap1, stays as it is.
export const inWords = ({ cause, fix }) => `${cause.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}. ${fix}`;
export const metres = (length) => `${length.toFixed(2)} m`;
export const place = ([x, y]) => `x ${x.toFixed(2)}, y ${y.toFixed(2)}`;
export const placeOn = ({ xy_m, floor }) => `${place(xy_m)}${floor ? `, ${floor}` : ""}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const sentences = (...all) => all.filter(Boolean).join(" ");
export const remarks = (...all) => all.filter(Boolean).join(" · ");
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  return seconds < 90 ? `${Math.round(seconds)} s` : minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** The number in a field, with a decimal point or comma. */
export function numberIn(field) {
  const text = field.value.trim().replace(",", ".").replace("−", "-");
  if (text === "" || !Number.isFinite(Number(text))) {
    field.focus();
    throw new Mistake({ cause: `"${field.value}" is not a number`, fix: "Write it as 2.5." });
  }
  return Number(text);
}

/** For each state of a receiver: its name and its tone. The box says why. */
export const RECEIVER_STATES = {
  ok: ["Working", "good"],
  silent: ["Silent", "bad"],
  restarted: ["Restarted", "warn"],
  drifted: ["Drifted", "warn"],
  unknown: ["Unknown", ""],
};

/** Problems that this page can mend: the fix, and the view for it. */
export const OWN_FIXES = {
  no_devices: ["Enrol the phone or tag that you want to locate.", "Enrol", "#devices"],
  no_model: ["Take a stroll over the floor, then train on it.", "Survey", "#survey"],
  drifted: ["It is time to adapt: take a stroll, or record about ten support points.", "Adapt", "#survey"],
  anchor_missing: ["Check that it is on, and on the site's channel. If it was replaced, enrol the new one.", "Enrol", "#devices"],
  receivers_unused: ["Survey again with them, and train anew.", "Survey", "#survey"],
  floor_unsurveyed: ["Take a stroll there, and train anew.", "Survey", "#survey"],
  outline_off_floor: ["Check that it is in metres, from the survey's origin and along its axes.", "Check", "#floor"],
  zone_off_floor: ["Check its corners, or survey there too.", "Check", "#floor"],
};
