// The header, the notices, and the Map view's panel: where each device is or why it is missing, and each receiver's health.

import { box, onState } from "./api.js";
import { deviceColour } from "./colours.js";
import { $, button, byName, html, keyedList, row, say, setText, whenChanged } from "./dom.js";
import { receiverStates } from "./scenery.js";
import { heatedDevice, isResting, pickedDevice, toggleHeat, togglePick } from "./tracks.js";
import { OWN_FIXES, RECEIVER_STATES, counted, duration, inWords, metres, place, remarks } from "./words.js";

const GRAVE = ["lost", "deaf"]; // these stand first in every view, as nothing there can work

const has = (name) => box.live.problems.some((problem) => problem.name === name);

/** The receivers can hear nobody, so silence says nothing of a device. */
export const isDeaf = () => has("deaf");

const showProblems = keyedList($("problems"), inWords, (problem) => {
  const [fix = problem.fix, label, view] = OWN_FIXES[problem.name] ?? [];
  const words = html("p");
  say(words, inWords({ cause: problem.cause, fix }));
  const way = view && !box.site?.only_looks ? [button(label, () => (location.hash = view))] : [];
  return [html("li", { class: `notice ${GRAVE.includes(problem.name) ? "bad" : "warn"}` }, words, ...way)];
}, { ordered: true });

const scrollToGrave = whenChanged((name) => name && document.querySelector("main").scrollTo(0, 0));

const showDevices = keyedList($("located"), byName, ({ name }) => {
  const swatch = html("span", { class: "swatch" });
  const pick = button(swatch, () => togglePick(name), { class: "pick", "aria-label": `Show ${name} on the map` });
  const heat = button("Heat", () => toggleHeat(name), { "aria-label": `Heat map of ${name}` });
  const item = row(name, "", heat);
  const zone = html("span");
  item.prepend(pick);
  item.querySelector("b").after(zone);
  item.querySelector("div").onclick = () => pick.click();
  const update = ({ position }) => {
    swatch.style.color = deviceColour(name);
    setText(zone, position?.zone ? ` ${box.lost ? "was " : ""}in ${position.zone}` : "");
    setText(item.querySelector("p"), position ? whereabouts(position) : whyMissing());
    heat.hidden = pick.disabled = !position;
    heat.setAttribute("aria-pressed", heatedDevice() === name);
    pick.setAttribute("aria-pressed", pickedDevice() === name);
  };
  return [item, update];
});

function whereabouts(position) {
  const { x, y, floor, accuracy_m, quality, receivers, age_s } = position;
  const where = remarks(floor, `${place([x, y])} ±${metres(accuracy_m).replace(" ", "\u00a0")}`);
  if (box.lost) return `Last known: ${where}`;
  return [
    where,
    isResting(position) ? `Last heard ${duration(age_s)} ago: ${isDeaf() ? "the receivers hear nobody" : "it may be asleep"}.` : "",
    quality === "few_receivers" ? `Heard by ${counted(receivers.length, "receiver")}: too few to be sure.` : "",
    quality === "conflicting" ? "Two transmitters seem to have this address." : "",
    quality === "outside" ? "It seems to be outside the surveyed floor." : "",
  ].filter(Boolean).join("\n");
}

function whyMissing() {
  if (box.lost) return "Unknown.";
  if (isDeaf()) return "No position: the receivers hear nobody.";
  if (!box.site.model) return "No position: there is no model yet.";
  return "Not heard. It may be away, asleep or on another channel, or it has changed its address.";
}

const showReceivers = keyedList($("receivers"), byName, ({ name }) => {
  const state = html("span");
  const item = row(name, "", state);
  const update = (receiver) => {
    const [label, tone] = RECEIVER_STATES[receiver.state];
    state.className = `state ${tone}`;
    setText(state, label);
    const { floor } = box.site.receivers.find((each) => each.name === name) ?? {};
    const rate = !box.lost && `${counted(Math.round(receiver.frame_rate_hz), "frame")} a second`;
    say(item.querySelector("p"), remarks(floor, receiver.problem ? inWords(receiver.problem) : rate));
  };
  return [item, update];
});

function selfTaught() {
  const { activated, model, date } = box.work?.lesson ?? {};
  return activated && model === box.site.model?.name && `updated by the box on ${date}`;
}

function connection() {
  if (box.lost) return ["No connection", "bad"];
  if (isDeaf()) return ["Not hearing", "bad"];
  if (has("receiver_down")) return ["Receiver down", "warn"];
  if (!box.live.receivers.length) return ["Starting", ""];
  return [box.site.replaying ? "Replay" : "Live", "good"];
}

onState(() => {
  if (!box.lost && !box.live) return;
  const [label, tone] = connection();
  setText($("connection"), label);
  $("connection").className = `state ${tone}`;
  document.body.classList.toggle("disconnected", Boolean(box.lost));
  const problems = box.lost ? [{ name: "lost", cause: "what you see is out of date", fix: box.lost.message }] : box.live.problems;
  const grave = problems.filter(({ name }) => GRAVE.includes(name));
  showProblems(document.body.dataset.view === "map" ? problems : grave);
  scrollToGrave(grave[0]?.name);
}, null);

onState(() => {
  const { site, live } = box;
  const positions = new Map(live.positions.map((position) => [position.device, position]));
  document.title = `${site.name} · EnvCoLoc`;
  setText($("site-name"), site.name);
  $("simulated").hidden = !site.simulated;
  showDevices(site.devices.map(({ name }) => ({ name, position: positions.get(name) })));
  showReceivers(receiverStates());
  setText($("site-facts"), remarks(`Channel ${site.channel}`, site.model ? `model ${site.model.name}` : "no model", site.model?.unsurveyed && "unsurveyed", selfTaught()));
});
