// The Devices view: enrols this phone or another transmitter. Strangers are listed for a minute, and never stored.

import { attempt } from "./actions.js";
import { ask, box, change, onState, redraw, transmit } from "./api.js";
import { $, button, keyedList, row, setText } from "./dom.js";
import { isDeaf } from "./status.js";
import { duration, remarks, sentences } from "./words.js";

const WINDOW_S = 60;
const UNKNOWN =
  "The box cannot see this phone's address, as it is not on the same network. " +
  "Choose it among those being heard, or copy it from the phone's WiFi settings.";
const UNHEARD = "If it is not listed as being heard, it is on another band or channel than the receivers.";

const form = $("enrol-form");
const fields = form.elements;
let ownAddress = null;
let chatter = null;
let news = () => ""; // the words on the user's last step, for as long as they are true

const enrolled = () => [...box.site.devices, ...box.site.anchors.map((anchor) => ({ ...anchor, anchor: true }))];
const entryOf = (name, anchor) => enrolled().find((each) => each.name.toLowerCase() === name.toLowerCase() && !each.anchor === !anchor);

/** The enrolled device that this page runs on, if the box can tell. */
export const ownDevice = () => box.site.devices.find(({ mac }) => mac === ownAddress);

async function findOwnAddress() {
  ownAddress = (await ask("GET", "visitor")).mac;
}

function tell(words) {
  news = words;
  redraw();
}

async function listen(seconds) {
  chatter?.close();
  chatter = null;
  await change("POST", "enrolment", { seconds });
}

function propose(mac, anchor) {
  fields.mac.value = mac;
  fields.anchor.checked = anchor;
  fields.device.focus();
}

const showHeard = keyedList($("heard"), ({ mac }) => mac, ({ mac, access_point }) => {
  const choose = button("Choose", () => propose(mac, access_point), { "aria-label": `Choose ${mac}` });
  const item = row(mac, "", choose);
  const update = (heard) => {
    const known = enrolled().find((each) => each.mac === mac);
    const words = remarks(
      mac === ownAddress && "This phone",
      known && `Enrolled as ${known.name}`,
      heard.access_point && "Access point",
      heard.rssi_dbm !== null && `${Math.round(heard.rssi_dbm)} dBm`,
      `${Math.round(heard.rate_hz)} frames/s`,
    );
    setText(item.querySelector("p"), words);
    choose.hidden = Boolean(known);
  };
  return [item, update];
});

async function remove({ name, anchor = false, version }) {
  const { surveys } = await change("DELETE", "devices", { name, anchor, version });
  const holding = () => surveys.filter((survey) => box.work.surveys.some((each) => each.name === survey));
  const words = () => sentences(
    `Removed ${name}.`,
    holding().length && `Its frames stay in ${holding().join(", ")}, until you delete that under Survey.`,
    !anchor && "Models that were trained while it was enrolled keep its name and address, and so may Home Assistant.",
  );
  tell(() => (entryOf(name, anchor) ? "" : words()));
}

const showEnrolled = keyedList($("enrolled"), ({ name, anchor, version }) => `${anchor} ${version} ${name}`, (entry) => [
  row(entry.name, remarks(entry.mac, entry.anchor && "Anchor"), button("Remove", attempt(() => remove(entry)), { "aria-label": `Remove ${entry.name}` })),
]);

$("enrol-self").onclick = attempt(async () => {
  await findOwnAddress();
  if (ownDevice()) return tell(() => (ownDevice() ? `This phone is enrolled as ${ownDevice().name}.` : ""));
  await listen(WINDOW_S);
  const socket = (chatter = transmit("chatter"));
  setTimeout(() => socket.close(), WINDOW_S * 1000);
  const advice = () => sentences("Give it a name.", box.live.enrolment_left_s > 0 && !isDeaf() && UNHEARD);
  tell(() => (ownAddress ? (ownDevice() ? "" : advice()) : UNKNOWN));
  if (ownAddress) propose(ownAddress, false);
});

$("listen").onclick = attempt(async () => {
  await listen(box.live.enrolment_left_s > 0 ? 0 : WINDOW_S);
  tell(() => "");
});

form.onsubmit = attempt(async () => {
  const [name, anchor] = [fields.device.value.trim().normalize(), fields.anchor.checked];
  await change("PUT", "devices", { name, mac: fields.mac.value, anchor, version: entryOf(name, anchor)?.version });
  form.reset();
  tell(() => (entryOf(name, anchor) ? `Enrolled ${name}.` : ""));
  await listen(0);
});

let asked = false;
onState(() => {
  const { site, live } = box;
  if (!asked) findOwnAddress().catch(() => null); // without it, the user names the device
  asked = true;
  const listening = live.enrolment_left_s > 0 && !box.lost;
  showEnrolled(enrolled());
  $("enrol-self").disabled = $("listen").disabled = site.replaying;
  setText($("enrol-words"), news() || (site.replaying ? "This is a replay, so no new device can be heard." : ""));
  $("hearing").hidden = !listening;
  setText($("listen"), listening ? "Stop listening" : "Find other devices");
  setText($("listen-left"), `${duration(live.enrolment_left_s)} left`);
  $("heard").dataset.empty = isDeaf() ? "Nobody, as the receivers hear nothing." : "Nobody yet. Keep the device busy, close to a receiver.";
  showHeard(live.heard);
}, "work");
