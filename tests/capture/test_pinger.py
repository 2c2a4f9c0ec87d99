"""What the pinger puts on a cable."""

import contextlib
import socket
import time
from collections import Counter

import numpy as np
import pytest

from edge.capture.pinger import Pinger
from edge.model.state import State
from edge.site import Device
from edge.survey import enrol
from tests.standins.capture import CaptureProcess, write_capture_settings, write_site
from tests.standins.network import ip, private_lan
from tests.standins.ssh import wait_for
from tests.standins.traffic import CHANNEL, frames_from, of_widths

PHONE, TAG = 0x020000000005, 0x020000000006
ADDRESSES = {PHONE: "10.7.0.5", TAG: "10.7.0.6"}
ARP, IPV4, ALL_PROTOCOLS = b"\x08\x06", b"\x08\x00", 3


class Lan:
    """The phone and the tag are known neighbours. No other address answers."""

    def __init__(self, tap, table):
        self.table, self._tap = table, tap
        self.pings, self.sizes, self.asked_for = Counter(), set(), set()
        table.write_text("IP address HW type Flags HW address Mask Device\n")
        ip("address add 10.7.0.1/22 dev box")
        for mac, address in ADDRESSES.items():
            ip(f"neighbour add {address} lladdr {mac.to_bytes(6, 'big').hex(':')} dev box")

    def look(self):
        with contextlib.suppress(BlockingIOError):
            while frame := self._tap.recv(2000, socket.MSG_DONTWAIT):
                if frame[12:14] == ARP:
                    self.asked_for.add(socket.inet_ntoa(frame[38:42]))
                elif frame[12:14] == IPV4:
                    self.pings[socket.inet_ntoa(frame[30:34])] += 1
                    self.sizes.add(len(frame))

    def pings_in(self, pinger, start_s, seconds, meanwhile=lambda now_s: None):
        """To the phone and to the tag, on a clock of the test's own."""
        self.pings.clear()
        for now_s in np.arange(start_s, start_s + seconds, 0.005):
            meanwhile(now_s)
            pinger.step(now_s)
            self.look()
        return [self.pings[address] for address in ADDRESSES.values()]


@pytest.fixture
def lan(tmp_path):
    with private_lan(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ALL_PROTOCOLS)) as tap:
        tap.bind(("air", 0))
        yield Lan(tap, tmp_path / "arp")


@pytest.fixture
def pinger(lan):
    with contextlib.closing(Pinger(10, None, lan.table)) as pinger:
        pinger.devices = {address: Device(mac=mac, ip=address) for mac, address in ADDRESSES.items()}
        yield pinger


def test_pings_are_large_and_fast_unless_a_reader_knows_who_rests(lan, pinger):
    assert lan.pings_in(pinger, 0, 5) == pytest.approx([50, 50], abs=1)
    assert 1400 <= min(lan.sizes) <= max(lan.sizes) <= 1514
    assert lan.pings_in(pinger, 5, 5, lambda now_s: pinger.hurry([TAG], now_s)) == pytest.approx([5, 50], abs=1)

    def locator_and_survey(now_s):
        pinger.hurry([PHONE], now_s)
        pinger.hurry([], now_s)

    lan.pings_in(pinger, 10, 5, locator_and_survey)
    assert lan.pings_in(pinger, 15, 5, locator_and_survey) == pytest.approx([50, 5], abs=1)
    lan.pings_in(pinger, 20, 5)
    assert lan.pings_in(pinger, 25, 5) == pytest.approx([50, 50], abs=1), "the locator has gone"


def test_a_device_that_sends_wide_frames_anyway_is_left_alone(lan, pinger):
    upload, acknowledgement = frames_from(PHONE, 1), of_widths(TAG, [False])

    def talk(now_s):
        for frame in (upload, acknowledgement) * (round(now_s * 200) % 6 == 0):
            pinger.hear(frame, CHANNEL, now_s)

    assert lan.pings_in(pinger, 0, 5, talk) == pytest.approx([0, 50], abs=1)


def test_replies_do_not_slow_the_pings(lan, pinger):
    answered, reply = Counter(), frames_from(PHONE, 1)

    def answer(now_s):
        if answered != lan.pings:
            if answered[ADDRESSES[PHONE]] != lan.pings[ADDRESSES[PHONE]]:
                pinger.hear(reply, CHANNEL, now_s)
            answered.update(lan.pings - answered)

    assert lan.pings_in(pinger, 0, 5, answer) == pytest.approx([50, 50], abs=1)


def test_devices_that_have_left_take_no_pings_from_the_others(lan, pinger):
    pinger.devices |= {f"away{number}": Device(mac=number, ip=f"10.7.1.{number}") for number in range(1, 30)}
    assert lan.pings_in(pinger, 0, 5) == pytest.approx([50, 50], abs=1)


def test_a_sweep_asks_for_every_address_of_a_large_network(lan):
    with contextlib.closing(Pinger(10, "10.7.0.0/22", lan.table)) as pinger:
        pinger.devices = {"new": Device(mac=7)}
        # The kernel holds each ping for as long as it asks for the address, so this takes real time.
        started_s = time.monotonic()
        while len(lan.asked_for) < 1022 - 3 and (now_s := time.monotonic()) < started_s + 50:
            time.sleep(min(pinger.step(now_s), 0.02))
            lan.look()
    assert len(lan.asked_for) == 1022 - 3, "all but the box, the phone and the tag"


def test_a_reader_tells_the_capture_whom_to_hurry(lan, tmp_path):
    def lead(ahead, behind):
        reader.poll(0.02)
        lan.look()
        return lan.pings[ADDRESSES[ahead]] - lan.pings[ADDRESSES[behind]]

    write_site(tmp_path, {"ap1": {}}, [])
    for name, mac in (("phone", PHONE), ("tag", TAG)):
        enrol(State(tmp_path), name, mac, ip=ADDRESSES[mac])
    write_capture_settings(tmp_path, ping_rate_hz=50)
    with CaptureProcess(tmp_path) as capture, capture.reader() as reader:
        reader.hurried = [TAG]
        wait_for(lambda: lead(TAG, PHONE) > 20)
        reader.hurried = [PHONE]
        wait_for(lambda: lead(PHONE, TAG) > 0, 30)
