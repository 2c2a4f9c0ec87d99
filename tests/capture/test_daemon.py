"""`edge capture` as a process, between stand-in receivers and real readers."""

import contextlib
import signal
import socket
import time

import numpy as np
import pytest

from edge.box.capture import CaptureSettings
from edge.capture.reader import CaptureReader
from edge.nexmon import Packets, read_capture, read_packets
from edge.radio import format_mac
from tests.commands import refusal, run
from tests.standins.capture import CaptureProcess, read_until, write_capture_settings, write_site
from tests.standins.network import ip, private_lan
from tests.standins.radio import Radio
from tests.standins.ssh import SshKeys, SshReceiver, wait_for
from tests.standins.traffic import frames_from, mixed

PHONE, STRANGER = 0x02AAAAAAAA01, 0x02BBBBBBBB02
TRAFFIC = mixed(frames_from(PHONE), frames_from(STRANGER, start_s=1.7e9 + 0.01, rssi_dbm=-70))


class Bench:
    """One router with a phone and a stranger on the air."""

    def __init__(self, folder, stack):
        self.state, self.keys, self._stack = folder / "state", SshKeys(folder / "ssh"), stack
        self.router = stack.enter_context(SshReceiver(folder / "ap1", self.keys))
        self.router.play(TRAFFIC)
        self.enrol([PHONE])

    def enrol(self, macs):
        write_site(self.state, {"ap1": {"host": self.router.host}}, macs)

    def start(self, *options, settings=None, **environment):
        write_capture_settings(self.state, **self.keys.settings, **settings or {})
        self.capture = self._stack.enter_context(CaptureProcess(self.state, *options, **environment))
        self.reader = self._stack.enter_context(self.capture.reader(max_age_s=0.5))

    def until(self, condition, timeout_s=10.0):
        return read_until(self.reader, lambda _: condition(), timeout_s)

    def fresh_frames(self, timeout_s=10.0):
        since_s = time.time()
        return read_until(self.reader, lambda heard: "ap1" in heard and heard["ap1"].time_s[-1] > since_s, timeout_s)

    def problem(self):
        problem = self.reader.link("ap1").problem
        return problem and problem.name


@pytest.fixture
def bench(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Bench(tmp_path, stack)


def test_frames_reach_two_readers_and_sigterm_stops_everything(bench, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}")
        systemd.settimeout(5)
        bench.start(NOTIFY_SOCKET=f"@{tmp_path}", WATCHDOG_USEC="200000")
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    with bench.capture.reader() as second:
        for reader in (bench.reader, second):
            packets = read_until(reader, lambda heard: len(heard.get("ap1", ())) >= 8)["ap1"]
            assert set(packets.mac) == {PHONE}
            assert abs(packets.time_s[-1] - time.time()) < 1, "stamped on arrival, not by the router's clock"
            sent = TRAFFIC.sent_by([PHONE]).decode(256)[packets.sequence * 4 + packets.core]
            np.testing.assert_array_equal(packets.decode(256), sent)
    bench.until(lambda: bench.reader.link("ap1").state == "streaming" and bench.router.armed == (0xE29B, [PHONE]))
    bench.router.play()
    bench.capture.process.terminate()
    assert bench.capture.process.wait(3) == 0
    wait_for(lambda: not bench.router.listeners)


def test_frames_are_back_within_five_seconds_of_each_fault(bench):
    bench.start()
    bench.fresh_frames()

    bench.router.power_off()
    bench.until(lambda: bench.problem() == "unreachable")
    bench.router.power_on()
    bench.fresh_frames(5)

    bench.router.crash()
    bench.until(lambda: bench.problem() == "crashed")
    bench.fresh_frames(5)

    # Random bytes break the framing at once. A record that claims to be long would swallow the stream quietly.
    for garbage in (np.random.default_rng(0).bytes(5000), bytes(8) + (400_000).to_bytes(4, "little") * 2):
        restarts = bench.reader.link("ap1").restarts
        bench.router.send_bytes(garbage)
        bench.until(lambda: bench.reader.link("ap1").restarts > restarts, 5)  # noqa: B023
        bench.fresh_frames(5)
    assert "something other than CSI" in bench.capture.log_file.read_text()

    bench.capture.process.kill()
    bench.capture.process.wait()
    bench.capture.start()
    bench.fresh_frames(5)
    wait_for(lambda: bench.router.listeners == 1)


def test_a_quiet_room_costs_no_login_no_arming_and_no_log_line(bench):
    def calls(option):
        return sum(option in call for call in bench.router.calls)

    bench.start(settings={"stall_s": 1})
    bench.until(lambda: bench.router.armed == (0xE29B, [PHONE]))
    bench.fresh_frames()
    armings, log = calls("-s500"), bench.capture.log_file.read_text()
    for _ in range(2):
        bench.router.play()
        checks = calls("-g501")
        bench.until(lambda: bench.reader.link("ap1").state == "silent" and calls("-g501") > checks + 2, 20)  # noqa: B023
        bench.router.play(TRAFFIC)
        bench.until(lambda: bench.reader.link("ap1").state == "streaming")
    assert (bench.reader.link("ap1").restarts, calls("-s500")) == (0, armings)
    assert bench.capture.log_file.read_text() == log


def test_in_a_quiet_room_a_dead_receiver_is_found_by_asking_it(bench):
    bench.router.play()
    bench.start(settings={"stall_s": 1})
    bench.until(lambda: bench.problem() == "silent")
    assert "hears none" in bench.capture.log_file.read_text()
    (bench.router.state / "monitor").write_text("0\n")
    bench.until(lambda: bench.router.armed)
    bench.router.crash()
    bench.until(lambda: bench.problem() == "crashed")
    bench.until(lambda: bench.problem() == "silent")
    bench.router.signal_all(signal.SIGSTOP)
    bench.until(lambda: bench.reader.link("ap1").state == "down")
    bench.router.signal_all(signal.SIGCONT)
    bench.router.play(TRAFFIC)
    bench.fresh_frames()


def test_each_link_says_why_it_is_down(bench, tmp_path):
    with contextlib.ExitStack() as stack:
        names = ("host_key", "login_refused", "not_installed", "wrong_channel")
        made = {name: SshReceiver(tmp_path / name, bench.keys, bare=name == "not_installed") for name in names}
        for receiver in made.values():
            stack.enter_context(receiver)
        known = bench.keys.known_hosts_file
        known.write_text(known.read_text().replace(made["host_key"].host_key, bench.router.host_key))
        (made["login_refused"].root / "home/.ssh/authorized_keys").write_text("")
        made["wrong_channel"].fault("channel_not_allowed")
        tables = {name: {"host": receiver.host} for name, receiver in made.items()}
        write_site(bench.state, tables | {"not_captured": {}}, [])
        bench.start()
        names += ("not_captured",)
        bench.until(lambda: all(getattr(bench.reader.link(name).problem, "name", None) == name for name in names))
        assert not made["host_key"].calls


def test_strangers_leave_only_as_a_list_while_the_window_is_open(bench, tmp_path):
    bench.enrol([])
    bench.start("--record", tmp_path / "recording")
    heard = bench.until(lambda: bench.reader.link("ap1").state == "streaming")
    assert not heard
    assert not bench.reader.heard()

    bench.enrol([PHONE])
    bench.until(lambda: bench.router.armed == (0xE29B, [PHONE]))
    bench.reader.open_enrolment(2.5)
    heard = bench.until(lambda: len(bench.reader.heard()) == 2 and bench.reader.enrolment_left_s() < 1.2)
    assert [(entry.mac, entry.rssi_dbm) for entry in bench.reader.heard()] == [(PHONE, -50), (STRANGER, -70)]
    assert 25 < bench.reader.heard()[0].rate_hz < 60
    assert set(heard["ap1"].mac) == {PHONE}
    bench.until(lambda: not bench.reader.heard() and bench.router.armed == (0xE29B, [PHONE]))

    # More addresses than the radio can filter.
    bench.enrol([PHONE, 1, 2, 3, 4])
    bench.until(lambda: bench.router.armed == (0xE29B, []))
    assert set(read_until(bench.reader, lambda heard: len(heard.get("ap1", ())) > 60)["ap1"].mac) == {PHONE}
    assert bench.reader.link("ap1").restarts == 0
    assert bench.capture.log_file.read_text().count("can filter only 4") == 1

    (bench.state / "site.toml").write_text("name = ")
    bench.until(lambda: [p.name for s in bench.reader.statuses().values() for p in s.problems] == ["bad_site"])
    bench.fresh_frames()
    bench.capture.process.terminate()
    bench.capture.process.wait()
    assert set(read_capture(tmp_path / "recording/ap1.pcap").mac) == {PHONE}
    for path in (*bench.state.iterdir(), tmp_path / "recording/ap1.pcap"):
        assert STRANGER.to_bytes(6, "big") not in path.read_bytes()
        assert format_mac(STRANGER).encode() not in path.read_bytes()


def test_a_pi_over_ssh_streams_a_real_capture(shared, tmp_path):
    packets = Packets.join(list(read_packets(shared / "captures/pi_80mhz_padded_records.pcap")))
    keys, state = SshKeys(tmp_path / "ssh"), tmp_path / "state"
    with SshReceiver(tmp_path / "pi", keys, "pi") as pi:
        pi.play(packets, speed=10)
        write_site(state, {"pi": {"host": pi.host, "kind": "pi"}}, [int(packets.mac[0])], "36/80")
        write_capture_settings(state, **keys.settings)
        with CaptureProcess(state) as capture, capture.reader() as reader:
            heard = read_until(reader, lambda heard: len(heard.get("pi", ())) >= len(packets))["pi"]
    assert {row.tobytes() for row in heard.decode(256)} == {row.tobytes() for row in packets.decode(256)}


def test_a_pi_of_its_own_serves_only_listed_keys_and_follows_the_box(tmp_path):
    for name in ("pi", "allowed/box", "intruder"):
        run("edge", "keys", tmp_path / name)
    assert (tmp_path / "pi.key_secret").stat().st_mode & 0o077 == 0
    state = tmp_path / "state"
    write_site(state, {"pi": {"kind": "pi", "interface": "wlan0"}}, [])
    write_capture_settings(state, secret_key_file="../pi.key_secret", allowed_keys_dir="../allowed", follow_reader=True)
    endpoint = (state / "edge.toml").read_text().split('"')[1]

    def reader(key):
        source = {"endpoint": endpoint, "public_key_file": key and tmp_path / "pi.key"}
        return CaptureReader(CaptureSettings(sources=[source], reader_key_file=key and tmp_path / f"{key}.key_secret"))

    with (
        Radio(tmp_path / "root", "pi") as pi,
        CaptureProcess(state, ENVCOLOC_ROOT=str(pi.root)) as capture,
        reader("allowed/box") as box,
        reader("intruder") as intruder,
        reader(None) as keyless,
    ):
        pi.play(TRAFFIC)
        box.macs, intruder.macs, keyless.macs = [PHONE], [STRANGER], [STRANGER]
        intruder.open_enrolment()
        assert set(read_until(box, lambda heard: len(heard.get("pi", ())) > 100)["pi"].mac) == {PHONE}
        assert box.enrolment_left_s() == 0
        for outsider in (intruder, keyless):
            assert not outsider.poll(0.1)
            assert outsider.link("pi").problem.name == "no_capture"
        (tmp_path / "allowed/late.key").write_text((tmp_path / "intruder.key").read_text())
        with reader("intruder") as late:
            assert late.wait_for_status()
        assert "cannot listen here" in refusal("edge", "capture", "--state", state)
    secret = (tmp_path / "pi.key_secret").read_text().split('"')[-2]
    assert secret not in capture.log_file.read_text()


def test_an_address_that_comes_late_is_listened_on(tmp_path):
    run("edge", "keys", tmp_path / "allowed/box")
    keys = {"secret_key_file": "allowed/box.key_secret", "reader_key_file": "allowed/box.key_secret"}
    write_site(tmp_path, {"ap1": {}}, [])
    write_capture_settings(tmp_path, listen="tcp://10.7.0.1:8471", allowed_keys_dir="allowed", **keys)
    with private_lan(), CaptureProcess(tmp_path) as capture, capture.reader() as reader:
        assert "does not have the address yet" in capture.log_file.read_text()
        ip("address add 10.7.0.1/24 dev box")
        assert reader.wait_for_status(20)


def test_listening_beyond_loopback_without_keys_is_refused(tmp_path):
    write_site(tmp_path, {"ap1": {}}, [])
    write_capture_settings(tmp_path, listen="tcp://0.0.0.0:8471")
    assert "needs `secret_key_file`" in refusal("edge", "capture", "--state", tmp_path)


def test_extraction_prints_the_line_to_run_on_a_receiver(tmp_path):
    write_site(tmp_path, {"ap1": {}}, [], "6/20")
    line = run("edge", "extraction", "ap1", "--site", tmp_path)
    assert line.startswith("/jffs/envcoloc/router.sh start --interface eth5 --chanspec 0x1006 --parameters BhABHw")
    assert "Name one of: ap1" in refusal("edge", "extraction", "ap2", "--site", tmp_path)
