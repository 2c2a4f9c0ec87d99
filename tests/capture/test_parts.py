"""The capture's parts, each on its own."""

import contextlib
import resource
import socket
import time

import numpy as np
import pytest
from hypothesis import given

from edge.box.capture import CaptureSettings
from edge.capture import recorder
from edge.capture.enrolment import EnrolmentWindow
from edge.capture.keys import load_pair, make_keys
from edge.capture.pinger import Pinger
from edge.capture.reader import CaptureReader
from edge.capture.recorder import Recorder
from edge.capture.server import Server
from edge.capture.status import CaptureStatus
from edge.capture.wire import DATAGRAMS, Envelope
from edge.errors import UserError
from edge.model.state import State
from edge.nexmon import pcap_records, read_capture
from edge.site import Device
from edge.survey import enrol
from tests.standins.capture import read_until, write_site
from tests.standins.damage import damaged
from tests.standins.ssh import free_port, wait_for
from tests.standins.traffic import frames_from, mixed

FRAME = frames_from(1, 1)
FRAME_BYTES = len(pcap_records(FRAME))


@contextlib.contextmanager
def connected(**options):
    settings = CaptureSettings(listen=f"tcp://127.0.0.1:{free_port()}")
    with contextlib.closing(Server(settings)) as server, CaptureReader(settings, **options) as reader:
        subscriptions = []
        wait_for(lambda: subscriptions.extend(server.requests()) or len(subscriptions) == 2)
        server.send_status(CaptureStatus(links={}))
        assert reader.wait_for_status()
        yield server, reader


def test_under_overload_the_newest_are_kept():
    packets = frames_from(1, 50)
    with connected(max_rows=40, max_age_s=30) as (server, reader):
        for row in range(0, 200, 12):
            server.send_packets("ap1", packets[row : row + 12])
        server.send_packets("ap2", FRAME)
        time.sleep(0.3)
        heard = reader.poll(1)
    assert heard["ap1"].sequence.tolist() == packets.sequence[-40:].tolist()
    assert (len(heard["ap2"]), reader.dropped) == (4, 160)


def test_what_waited_in_a_queue_is_not_taken_for_new():
    with connected(max_age_s=0.4, clock=time.monotonic) as (server, reader):
        server.send_packets("stale", FRAME)
        time.sleep(0.5)
        server.send_packets("recent", FRAME)
        sent_s = time.monotonic()
        time.sleep(0.15)
        heard = read_until(reader, bool)
    assert list(heard) == ["recent"]
    assert heard["recent"].time_s[0] == pytest.approx(sent_s, abs=0.1)


def test_hostile_messages_neither_crash_nor_stop_a_reader():
    status = Envelope(b"S", 1, 0, 0, "", CaptureStatus(links={}).model_dump_json().encode())
    with connected(max_age_s=30) as (server, reader):

        @given(damaged([bytes(Envelope(DATAGRAMS, 1, 0, 4, "ap1", pcap_records(FRAME))), bytes(status)]))
        def send(message):
            server.socket.send(message)
            server.send_packets("sound", FRAME)
            heard = read_until(reader, lambda heard: "sound" in heard)
            assert all(np.isfinite(packets.time_s).all() for packets in heard.values())

        send()


def test_the_window_lasts_a_minute_at_most_and_tells_beacons_from_pings():
    window = EnrolmentWindow()
    beacons, pings = frames_from(1, 98, rate_hz=1 / 0.1024), frames_from(2, 100, rate_hz=10, start_s=1.7e9 + 0.03)
    window.add("ap1", frames_from(3), now_s=0)
    window.open(1e9, now_s=0)
    window.add("ap1", mixed(beacons, pings), now_s=10)
    assert [(heard.mac, heard.rate_hz, heard.access_point) for heard in window.heard(10)] == [
        (2, 10, False),
        (1, 9.8, True),
    ]
    assert window.heard(60) == []
    window.open(60, now_s=61)
    assert window.heard(62) == []


def test_a_recording_stops_at_its_limit_also_after_a_restart(tmp_path):
    for _ in range(2):
        with contextlib.closing(Recorder(tmp_path, 5.5 * FRAME_BYTES)) as recording:
            for second in range(9):
                recording.write(f"ap{second % 2}", FRAME, second)
        assert "size limit" in recording.problem.cause
        assert [len(read_capture(tmp_path / f"ap{n}.pcap")) for n in (0, 1)] == [12, 8]


def test_a_recording_goes_on_after_a_full_disk_and_a_half_written_record(tmp_path, monkeypatch):
    path, limits = tmp_path / "ap1.pcap", resource.getrlimit(resource.RLIMIT_FSIZE)
    with contextlib.closing(Recorder(tmp_path, 1e9)) as recording:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(1.6 * FRAME_BYTES), limits[1]))
        try:
            for second in range(3):
                recording.write("ap1", FRAME, second)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert recording.problem.name == "recording_failed"
        with monkeypatch.context() as patch:
            patch.setattr(recorder, "RESERVE_BYTES", 1e30)
            recording.write("ap1", FRAME, 4)
        assert "nearly full" in recording.problem.cause
        recording.write("ap1", FRAME, 6)
        assert recording.problem is None
    path.write_bytes(path.read_bytes() + pcap_records(FRAME)[:500])
    with contextlib.closing(Recorder(tmp_path, 1e9)) as recording:
        recording.write("ap1", FRAME, 7)
    np.testing.assert_array_equal(read_capture(path).csi, np.tile(FRAME.decode(256), (3, 1)))


def test_a_recording_leaves_another_file_of_its_name_alone(tmp_path):
    (tmp_path / "ap1.pcap").write_text("notes")
    with contextlib.closing(Recorder(tmp_path, 1e9)) as recording:
        recording.write("ap1", FRAME, 0)
    assert recording.problem.name == "recording_stopped"
    assert (tmp_path / "ap1.pcap").read_text() == "notes"


def test_a_device_is_found_by_its_mac_and_pinged_at_the_set_rate(tmp_path):
    try:
        phone = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
    except PermissionError:
        pytest.skip("watching pings needs a raw socket")

    def requests():
        count = 0
        with contextlib.suppress(TimeoutError):
            while True:
                count += phone.recv(200)[20] == 8
        return count

    table = tmp_path / "arp"
    table.write_text("IP address HW type Flags HW address Mask Device\n127.7.7.3 0x1 0x0 00:00:00:00:00:00 * lo\n")
    with phone, contextlib.closing(Pinger(20, "127.7.7.0/29", table)) as pinger:
        phone.bind(("127.7.7.5", 0))
        phone.settimeout(0.1)
        pinger.devices = {"phone": Device(mac="02:00:00:00:00:05")}
        for now_s in np.arange(0, 0.5, 0.01):
            pinger.step(now_s)
        assert requests() == 1, "the sweep"
        assert pinger.problems()[0].name == "no_ip"
        table.write_text(table.read_text() + "127.7.7.5 0x1 0x2 02:00:00:00:00:05 * lo\n")
        for now_s in np.arange(1, 2, 0.01):
            pinger.step(now_s)
        assert requests() in (19, 20)
        assert not pinger.problems()


def test_keys_are_never_overwritten(tmp_path):
    public, secret = make_keys(tmp_path / "box.1")
    pair = load_pair(secret)
    assert load_pair(make_keys(tmp_path / "box.1")[1]) == pair
    with pytest.raises(UserError, match="no secret key"):
        load_pair(public)
    public.unlink()
    with pytest.raises(UserError, match="half of a key pair"):
        make_keys(tmp_path / "box.1")


@pytest.mark.parametrize(
    "endpoint", ["tcp://*:1", "tcp://[::]:1", "tcp://pi.example:1", "tcp://127.0.0.1.example:1", "tcp://eth0:1"]
)
def test_only_loopback_goes_without_keys(endpoint):
    for table in ({"listen": endpoint}, {"sources": [{"endpoint": endpoint}]}):
        with pytest.raises(ValueError, match="key_file"):
            CaptureSettings.model_validate(table)


def test_the_fifth_address_is_warned_of_once(tmp_path, caplog):
    write_site(tmp_path, {"ap1": {}}, [1, 2, 3])
    warnings = []
    for mac in (4, 5, 6):
        enrol(State(tmp_path), f"tag{mac}", mac)
        warnings.append(caplog.text.count("can filter only 4"))
    assert warnings == [0, 1, 1]
