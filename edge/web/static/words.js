// How numbers and states are put to the user, and how theirs are read.

export class Mistake extends Error {
  constructor({ cause, fix }) {
    super(inWords({ cause, fix }));
  }
}

// Only a plain first word gets a capital: a path, or a name such as ap1, stays as it is.
export const inWords = ({ cause, fix }) => `${cause.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}. ${fix}`;
export const metres = (length) => `${length.toFixed(2)} m`;
export const place = ([x, y]) => `x ${x.toFixed(2)}, y ${y.toFixed(2)}`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const duration = (seconds) => (seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`);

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
};

/** Problems that this page can mend: the fix, and the view for it. */
export const OWN_FIXES = {
  no_devices: ["Enrol the phone or tag that you want to locate.", "Enrol", "#devices"],
  no_model: ["Survey a first round, then train on it.", "Survey", "#survey"],
  drifted: ["It is time to adapt: record about ten support points.", "Adapt", "#survey"],
};
