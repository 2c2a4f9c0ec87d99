"""Access points among the transmitters of a router, which hides the frames' types."""

import numpy as np
import pytest

from edge.capture.status import Transmitter
from edge.nexmon import read_packets
from edge.nexmon.anchor_choice import choose_anchor
from edge.nexmon.census import Tally

BEACON_S = 0.1024
OURS, NEIGHBOURS, PHONE = 1, 2, 3


def is_access_point(time_s, batches=7):
    tally = Tally(time_s[0])
    for batch in filter(len, np.array_split(time_s, batches)):
        tally.add(batch, np.full(len(batch), np.nan), np.zeros(len(batch), int))
    return tally.access_point


def traffic(rng, rate_hz, seconds):
    return np.sort(rng.uniform(0, seconds, round(rate_hz * seconds)))


def beacons(rng, seconds, interval_s=BEACON_S):
    """A tenth are missed, and a quarter wait up to 3 ms for the air."""
    due_s = np.arange(rng.uniform(0, BEACON_S), seconds, interval_s)
    late_s = rng.uniform(0, 0.003, len(due_s)) * (rng.random(len(due_s)) < 0.25)
    return (due_s + late_s)[rng.random(len(due_s)) > 0.1]


@pytest.mark.parametrize(("rate_hz", "seconds"), [(0, 2), (0, 10), (80, 5), (80, 10), (300, 10)])
def test_beacons_are_found_among_downloads(rate_hz, seconds):
    for rng in np.random.default_rng(0).spawn(20):
        assert is_access_point(np.sort([*beacons(rng, seconds), *traffic(rng, rate_hz, seconds)]))


def test_beacons_are_found_although_the_clocks_drift_apart_over_an_hour():
    assert is_access_point(beacons(np.random.default_rng(0), 3600, BEACON_S * (1 + 100e-6)))


@pytest.mark.parametrize("seconds", [1, 3, 10, 60])
def test_no_other_rhythm_passes_for_beacons(seconds):
    rng = np.random.default_rng(0)
    for rate_hz in [*range(1, 200), 2 / BEACON_S, 5 / BEACON_S, 1 / (3 * BEACON_S), 1000]:
        if rate_hz * seconds >= 1:
            assert not is_access_point(np.arange(0, seconds, 1 / rate_hz)), rate_hz
            assert not is_access_point(traffic(rng, rate_hz, seconds)), rate_hz


@pytest.mark.parametrize(
    ("name", "expected"),
    [("pi_20mhz_several_transmitters", True), ("pi_80mhz_mixed_widths", True), ("pi_80mhz_padded_records", False)],
)
def test_the_rhythm_agrees_with_the_frame_types_in_busy_real_captures(shared, name, expected):
    time_s = [packets.sent_by([0x020000000001]).time_s for packets in read_packets(shared / f"captures/{name}.pcap")]
    assert is_access_point(np.concatenate(time_s)) is expected


def heard(mac, rssi_dbm=None, *, heard_by=3, rate_hz=10, access_point=True):
    return Transmitter(mac=mac, rssi_dbm=rssi_dbm, heard_by=heard_by, rate_hz=rate_hz, access_point=access_point)


@pytest.mark.parametrize(
    ("air", "anchor"),
    [
        ([heard(OURS), heard(PHONE, rate_hz=40, access_point=False)], OURS),
        ([heard(NEIGHBOURS, -80, rate_hz=90), heard(OURS, -45)], OURS),
        ([heard(NEIGHBOURS, heard_by=1), heard(OURS)], OURS),
        ([heard(OURS), heard(PHONE, rate_hz=900)], OURS),
        ([heard(NEIGHBOURS), heard(OURS, rate_hz=80)], None),
        ([heard(NEIGHBOURS, -40), heard(OURS, -65)], None),
        ([heard(NEIGHBOURS, -65), heard(OURS, -72)], None),
        ([heard(NEIGHBOURS, -80)], None),
        ([heard(NEIGHBOURS, heard_by=1), heard(PHONE, access_point=False)], None),
        ([heard(NEIGHBOURS), heard(OURS, rate_hz=2000, access_point=False)], None),
        ([], None),
    ],
)
def test_an_anchor_is_taken_only_if_no_other_could_be_the_sites_own(air, anchor):
    assert choose_anchor(air, devices=[PHONE]) == anchor
