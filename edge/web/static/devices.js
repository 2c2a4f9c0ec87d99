// The Devices view: enrols this phone or another transmitter. Strangers are listed for a minute, and never stored.

import { ask, attempt, box, on, transmit } from "./api.js";
import { $, button, keyedList, row, setText } from "./dom.js";
import { duration } from "./words.js";

const WINDOW_S = 60;
const UNKNOWN =
  "The box cannot see this phone's address, as it is not on the same network. " +
  "Choose it among those being heard, or copy it from the phone's WiFi settings.";

const form = $("enrol-form");
const fields = form.elements;
let ownAddress = null;
let chatter = null;

const enrolled = () => [...box.site.devices, ...box.site.anchors.map((anchor) => ({ ...anchor, anchor: true }))];

async function listen(seconds) {
  await ask("POST", "enrolment", { seconds });
  chatter?.close();
  chatter = null;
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
    const remarks = [
      mac === ownAddress && "This phone",
      known && `Enrolled as ${known.name}`,
      heard.access_point && "Access point",
      heard.rssi_dbm !== null && `${Math.round(heard.rssi_dbm)} dBm`,
      `${Math.round(heard.rate_hz)} frames/s`,
    ];
    setText(item.querySelector("p"), remarks.filter(Boolean).join(" · "));
    choose.hidden = Boolean(known);
  };
  return [item, update];
});

function enrolledRow({ name, mac, anchor = false }) {
  const remove = async () => {
    if (confirm(`Remove ${name}?`)) setText($("enrol-words"), await ask("DELETE", "devices", { name, anchor }));
  };
  return row(name, anchor ? `${mac} · Anchor` : mac, button("Remove", attempt(remove), { "aria-label": `Remove ${name}` }));
}

$("enrol-self").onclick = attempt(async () => {
  ownAddress = (await ask("GET", "visitor")).mac;
  const known = enrolled().find(({ mac }) => mac === ownAddress);
  if (known) return setText($("enrol-words"), `This phone is enrolled as ${known.name}.`);
  await listen(WINDOW_S);
  const socket = (chatter = transmit("chatter"));
  setTimeout(() => socket.close(), WINDOW_S * 1000);
  const advice = "Give it a name. If it is not listed as being heard, it is on another band or channel than the receivers.";
  setText($("enrol-words"), ownAddress ? advice : UNKNOWN);
  if (ownAddress) propose(ownAddress, false);
});

$("listen").onclick = attempt(async () => {
  await listen(box.live.enrolment_left_s > 0 ? 0 : WINDOW_S);
  setText($("enrol-words"), "");
});

form.onsubmit = attempt(async () => {
  const [name, anchor] = [fields.device.value.trim(), fields.anchor.checked];
  const same = (anchor ? box.site.anchors : box.site.devices).find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (same && !confirm(`Give ${same.name} this address instead of ${same.mac}?`)) return;
  await ask("PUT", "devices", { name, mac: fields.mac.value, anchor });
  await listen(0);
  form.reset();
  setText($("enrol-words"), `Enrolled ${name}.`);
});

on("site", () => {
  $("enrolled").replaceChildren(...enrolled().map(enrolledRow));
  $("enrol-self").disabled = $("listen").disabled = box.site.replaying;
  if (box.site.replaying && !$("enrol-words").textContent) setText($("enrol-words"), "This is a replay, so no new device can be heard.");
});

on("live", () => {
  const { enrolment_left_s, heard } = box.live;
  $("hearing").hidden = enrolment_left_s <= 0;
  setText($("listen"), enrolment_left_s > 0 ? "Stop listening" : "Find other devices");
  setText($("listen-left"), `${duration(enrolment_left_s)} left`);
  showHeard(heard);
});
