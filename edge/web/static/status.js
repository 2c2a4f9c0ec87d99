// The Map view's panel: where each device is or why it is missing, each receiver's health, and what to do.

import { box, on } from "./api.js";
import { $, button, byName, html, keyedList, row, say, setText } from "./dom.js";
import { tinted } from "./scenery.js";
import { colourOf, heatedDevice, restingSeconds, toggleHeat } from "./tracks.js";
import { OWN_FIXES, RECEIVER_STATES, counted, duration, inWords, metres, place } from "./words.js";

const showProblems = keyedList($("problems"), inWords, (problem) => {
  const [fix = problem.fix, label, view] = OWN_FIXES[problem.name] ?? [];
  const words = html("p");
  say(words, inWords({ cause: problem.cause, fix }));
  const way = view && !box.site?.only_looks ? [button(label, () => (location.hash = view))] : [];
  return [html("li", { class: `notice ${problem.name === "lost" ? "bad" : "warn"}` }, words, ...way)];
});

const showDevices = keyedList($("located"), byName, ({ name }) => {
  const swatch = html("span", { class: "swatch" });
  const heat = button("Heat", () => toggleHeat(name), { "aria-label": `Heat map of ${name}` });
  const item = row(name, "", heat);
  const zone = html("span");
  item.prepend(swatch);
  item.querySelector("b").after(zone);
  const update = ({ position }) => {
    tinted(swatch, colourOf(name)).style.opacity = position ? 1 : 0.25;
    setText(zone, position?.zone ? ` in ${position.zone}` : "");
    setText(item.querySelector("p"), position ? whereabouts(position) : whyMissing());
    heat.hidden = !position;
    heat.setAttribute("aria-pressed", heatedDevice() === name);
  };
  return [item, update];
});

function whereabouts(position) {
  const { x, y, accuracy_m, quality, receivers } = position;
  const resting = restingSeconds(position);
  return [
    `${place([x, y])} ±${metres(accuracy_m)}`,
    resting ? `Last heard ${duration(resting)} ago: it may be asleep.` : "",
    quality === "few_receivers" ? `Heard by ${counted(receivers.length, "receiver")}: too few to be sure.` : "",
    quality === "conflicting" ? "Two transmitters seem to have this address." : "",
    quality === "outside" ? "It seems to be outside the surveyed floor." : "",
  ].filter(Boolean).join("\n");
}

function whyMissing() {
  const { model, receivers } = box.live;
  if (!model) return "No position: there is no model yet.";
  if (receivers.every(({ state }) => state === "silent")) return "No position: no receiver is working.";
  return "Not heard. It may be away, asleep or on another channel, or it has changed its address.";
}

const showReceivers = keyedList($("receivers"), byName, ({ name }) => {
  const state = html("span");
  const item = row(name, "", state);
  const update = (receiver) => {
    const [label, tone] = RECEIVER_STATES[receiver.state];
    state.className = `state ${tone}`;
    setText(state, label);
    const rate = `${counted(Math.round(receiver.frame_rate_hz), "frame")} a second`;
    say(item.querySelector("p"), receiver.problem ? inWords(receiver.problem) : rate);
  };
  return [item, update];
});

function showConnection(label, tone) {
  setText($("connection"), label);
  $("connection").className = `state ${tone}`;
  document.body.classList.toggle("disconnected", tone === "bad");
}

on("site", () => {
  document.title = `${box.site.name} · EnvCoLoc`;
  setText($("site-name"), box.site.name);
  $("simulated").hidden = !box.site.simulated;
});

on("live", () => {
  const { site, live } = box;
  const positions = new Map(live.positions.map((position) => [position.device, position]));
  showConnection(site.replaying ? "Replay" : "Live", "good");
  showProblems(live.problems);
  showDevices(site.devices.map(({ name }) => ({ name, position: positions.get(name) })));
  showReceivers(live.receivers);
  setText($("site-facts"), `Channel ${site.channel} · ${live.model ? `model ${live.model}` : "no model"}`);
});

on("lost", ({ detail }) => {
  showConnection("No connection", "bad");
  showProblems([{ name: "lost", cause: "what you see is out of date", fix: detail }]);
});
