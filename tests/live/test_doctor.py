"""Each known failure of a Nexmon receiver, and of the box, is named by `edge doctor`."""

import contextlib
import json
import subprocess

import numpy as np

from edge.doctor import examine
from edge.doctor.radio import check_radios
from edge.model.state import State
from edge.site import edit_site, load_site
from edge.survey import enrol
from tests.broker import Broker
from tests.commands import command_line
from tests.standins.capture import CaptureProcess, write_capture_settings, write_site
from tests.standins.room import LocatorProcess, Room
from tests.standins.ssh import SshKeys, SshReceiver, wait_for
from tests.standins.traffic import CHANNEL, frames_from, mixed, of_widths, smooth_csi

PHONE, NARROW, ASLEEP, ANCHOR = 0x020000000001, 0x020000000002, 0x020000000003, 0x0200000000A0


def doctor(state, *options):
    """The names of what is not ok, by part, and the exit code."""
    line = command_line("edge", "doctor", "--state", state, "--json", "--seconds", 1, *options)
    result = subprocess.run(line, capture_output=True, text=True)
    report = json.loads(result.stdout)
    assert report["ok"] == (result.returncode == 0), result.stderr
    return {each["part"]: each["name"] for each in report["checks"] if each["result"] != "ok"}, result.returncode


class Bench(contextlib.ExitStack):
    """Stand-in receivers of these kinds, by name."""

    def __init__(self, folder, kinds):
        super().__init__()
        self._state, keys = folder / "state", SshKeys(folder / "ssh")
        self.radios = {name: self.enter_context(SshReceiver(folder / name, keys, kinds[name])) for name in kinds}
        self.tables = {name: {"host": radio.host, "kind": radio.kind} for name, radio in self.radios.items()}
        write_capture_settings(self._state, **keys.settings)

    def start(self, macs, anchor=None):
        write_site(self._state, self.tables, macs)
        if anchor:
            enrol(State(self._state), "ap", anchor, anchor=True)
        self._reader = self.enter_context(self.enter_context(CaptureProcess(self._state)).reader())

    def checks(self, seconds=1.5):
        return list(check_radios(self._reader, load_site(self._state), seconds))

    def findings(self):
        return {(each.part, each.name) for each in self.checks() if each.result != "ok"}


def test_each_broken_radio_is_named(tmp_path):
    faults = {"stock_firmware": "module_refused", "no_answer": "dead", "wrong_channel": "channel_not_allowed"}
    kinds = dict.fromkeys([*faults, "silent", "unreachable"], "router")
    with Bench(tmp_path, kinds | dict.fromkeys(["rf_kill", "monitor_interface", "crashed"], "pi")) as bench:
        for name, fault in (faults | {"rf_kill": "rf_kill"}).items():
            bench.radios[name].fault(fault)
        (switch := bench.radios["rf_kill"].root / "sys/class/net/wlan0/phy80211/rfkill0").mkdir(parents=True)
        (switch / "state").write_text("0\n")
        bench.radios["unreachable"].power_off()
        bench.tables["monitor_interface"]["interface"] = "mon0"
        bench.start([PHONE])
        expected = {(f"receiver {name}", name) for name in bench.radios if name != "crashed"}
        wait_for(lambda: expected <= bench.findings(), 20)
        bench.radios["crashed"].crash()
        wait_for(lambda: ("receiver crashed", "crashed") in bench.findings())


def test_what_only_the_frames_show_is_named(tmp_path):
    tones = np.arange(CHANNEL.tone_count) - 64 * CHANNEL.primary_block
    narrow = smooth_csi(80) * (tones // 64 == 0)
    with Bench(tmp_path, {"sound": "router", "spiky": "router"}) as bench:
        bench.radios["sound"].play(mixed(frames_from(PHONE), frames_from(NARROW, csi=narrow, start_s=1.7e9 + 0.01)))
        bench.radios["spiky"].play(frames_from(NARROW, csi=narrow + 60_000 * (tones == 20)))
        bench.start([PHONE, NARROW, ASLEEP], anchor=ANCHOR)
        assert bench.findings() == {
            ("receiver sound", "rssi_stuck"),
            ("receiver spiky", "spikes"),
            ("receiver spiky", "few_wide_frames"),
            ("anchor ap", "anchor_missing"),
            ("device device0", "losing_frames"),
            ("device device1", "narrow_frames"),
            ("device device2", "device_silent"),
        }


def test_what_is_assumed_of_each_radio_is_checked_and_told(tmp_path):
    def air(phone, rssi_dbm, turn_rad=0.0):
        antennas = smooth_csi(4, seed=1) * (np.arange(CHANNEL.tone_count) // 64 == CHANNEL.primary_block)
        antennas *= np.exp(1j * turn_rad * np.array([[0], [1], [0], [0]]))
        beacons = frames_from(ANCHOR, 10, rate_hz=10, csi=np.tile(antennas, (10, 1)), rssi_dbm=rssi_dbm)
        return mixed(beacons, phone.stamped(phone.time_s + 0.01))

    acknowledgements = of_widths(PHONE, np.arange(50) % 10 == 0, rssi_dbm=0)
    every_other = acknowledgements.where(acknowledgements.sequence % 2 == 0)
    with Bench(tmp_path, {"sound": "router", "odd": "router"}) as bench:
        bench.radios["sound"].play(air(frames_from(PHONE, 50), -60))
        bench.radios["odd"].play_anew_when_armed(lambda armings: air(every_other, 0, turn_rad=armings))
        bench.start([PHONE], anchor=ANCHOR)
        wait_for(lambda: all(radio.armed == (0xE29B, [PHONE, ANCHOR]) for radio in bench.radios.values()))
        checks = bench.checks(3)
    sound, odd = ([each for each in checks if each.part == f"receiver {name}"][1:] for name in ("sound", "odd"))
    assert [each.result for each in sound] == ["ok"] * 4
    for check, words in zip(sound, ("from -60 to -50 dBm", "100% of", "loses 0%", "as they were"), strict=True):
        assert words in check.cause
    assert [each.name for each in odd] == ["no_rssi", "few_wide_frames", "frames_lost", "phases_change"]
    assert "802.11ax" in odd[1].fix
    assert "loses 50%" in odd[2].cause and "just after the anchor's" in odd[2].fix
    assert "57 degrees" in odd[3].cause


def test_the_box_s_own_links(tmp_path, state, trained):
    with Broker(tmp_path) as broker, Room(tmp_path, state, trained.simulation()) as room:
        room.configure(mqtt={"broker": broker.url})
        room.stand((2, 1.4))
        assert doctor(state) == ({"capture": "no_capture", "locator": "no_locator"}, 1)
        room.start_capture()
        model = room.start_locator().next_position()["model"]
        assert doctor(state, "--model", model.partition("+")[0]) == ({}, 0)
        assert doctor(state, "--only-locator", "--model", "00000000") == ({"locator": "wrong_model"}, 1)
        broker.kill()
        next((state / "bundles").iterdir()).write_bytes(b"worn out")
        assert doctor(state) == ({"broker": "no_broker", "model": "bad_model"}, 1)
    (state / "site.toml").write_text("name =")
    assert doctor(state) == ({"settings": "bad_site"}, 1)


def test_a_site_that_no_longer_matches_the_model_is_named(state):
    def findings():
        checks = examine(State(state), only_locator=True).checks
        return {each.name: (each.result, each.cause) for each in checks if each.result != "ok"}

    def rename(site):
        site["receivers"]["hall"] = site["receivers"].pop("ap1")

    write_capture_settings(state)
    locator = LocatorProcess(state, "--no-web")
    try:
        assert findings() == {}
        edit_site(state, rename)
        result, cause = findings()["receivers_renamed"]
        assert (result, "ap1, but site.toml has hall" in cause) == ("failed", True)
        wait_for(lambda: "receivers_renamed" in locator.problems())
        edit_site(state, lambda site: site["receivers"].pop("hall"))
        wait_for(lambda: list(locator.status().reception.links) == ["ap2", "ap3"])
        assert findings()["receivers_removed"][0] == "warning"
        far = [[20, 0], [27, 0], [27, 5]]
        edit_site(state, lambda site: site.update(outline_m=far, zones=site["zones"] | {"shed": {"polygon_m": far}}))
        assert "0% of the surveyed floor" in findings()["outline_off_floor"][1]
        assert "can be in shed:" in findings()["zone_off_floor"][1]
    finally:
        locator.kill()
