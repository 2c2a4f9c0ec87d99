import csv

import numpy as np
import pytest
import shapely

from edge.nexmon import read_capture, read_frames
from edge.radio import Frames
from edge.site import load_recording, load_site, load_survey, read_points, read_truth
from tests.commands import run
from trainer.simulate import (
    DEVICE_MAC,
    Simulation,
    Transmitter,
    day,
    flat,
    house,
    lanes,
    room,
    stroll,
    tour,
    write_stroll,
)


def places(path, duration_s=None):
    """(n, 3), ten a second."""
    time_s, walker = np.arange(0, duration_s or path[-1, 0], 0.1), Transmitter(path)
    return np.column_stack([walker.xy_m(time_s), walker.elevation_m(time_s)])


def shares_of_zones(scene, walked):
    return {
        name: (shapely.contains_xy(shapely.Polygon(zone), *walked[:, :2].T) & (walked[:, 2] == elevation_m)).mean()
        for elevation_m, zones in scene.zones_by_elevation.items()
        for name, zone in zones.items()
    }


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("building", [room, flat, house])
def test_walkers_reach_every_zone_and_pass_through_nothing(building, seed):
    scene, rng = building(seed), np.random.default_rng(seed)
    for path in (stroll(lanes(scene), rng).path, day(scene, 1200, rng), tour(scene, rng)):
        walked = places(path)
        assert min(shares_of_zones(scene, walked).values()) > 0.005
        for box in {box for layout in range(3) for box in scene.boxes(layout)}:
            assert box.distance_m(walked[walked[:, 2] == box.low_m[2], :2]).min(initial=1) > 0.02
        climbing = walked[~np.isin(walked[:, 2], list(scene.zones_by_elevation))]
        assert len(climbing) > 0 if scene.floors else len(climbing) == 0
        assert (shapely.distance(shapely.LineString(scene.stairs_m), shapely.points(climbing[:, :2])) < 0.2).all()


def test_a_stroller_is_neither_steady_nor_punctual():
    corners = lanes(flat())
    exact, usual = (stroll(corners, np.random.default_rng(0), tap_error_s=error_s) for error_s in (0, 0.35))
    assert Transmitter(exact.path).xy_m(exact.taps[:, 0]) == pytest.approx(corners[:, :2], abs=0.02)
    assert np.std(usual.taps[:, 0] - exact.taps[:, 0]) == pytest.approx(0.35, abs=0.08)
    speed = np.linalg.norm(np.diff(places(usual.path), axis=0), axis=1) * 10
    assert 0.1 < (speed < 0.05).mean() < 0.35
    assert np.std(speed[speed > 0.4]) > 0.15


def test_a_route_is_on_the_captures_clock_and_marks_its_breaks(tmp_path):
    simulation = Simulation(room(), radio="pi")
    simulation.elapsed_s = 100
    corners = np.array([(2, 2), (4, 2), (4, 3)])
    write_stroll(tmp_path, simulation, np.random.default_rng(0), corners, tap_error_s=0, breaks=1, rate_hz=5)
    rows = list(csv.DictReader((tmp_path / "route.csv").read_text().splitlines()))
    assert [row["x"] for row in rows] == ["2.000", "4.000", "", "4.000", "4.000"]
    taps = np.array([[float(cell) for cell in row.values()] for row in rows if row["x"]])
    assert Transmitter(read_truth(tmp_path / "truth.csv")).xy_m(taps[:, 0]) == pytest.approx(taps[:, 1:], abs=0.03)
    heard_s = Frames.join(list(read_frames(tmp_path / "ap1.pcap", simulation.channel, [DEVICE_MAC]))).time_s
    assert (taps[0, 0] - heard_s[0], heard_s[-1] - taps[-1, 0]) == pytest.approx((1.8, 1.8), abs=0.5)


def test_the_kinds_of_day():
    scene, rng = flat(), np.random.default_rng(0)
    even, desk, closed, still = (
        places(day(scene, 600, rng, kind), 600) for kind in ("even", "desk", "closed-room", "still")
    )
    at_the_start = [(np.linalg.norm(walked - walked[0], axis=1) < 0.1).mean() for walked in (even, desk, still)]
    assert at_the_start[0] < 0.05 < 0.6 < at_the_start[1] < 0.9 < at_the_start[2]
    assert [share > 0 for share in shares_of_zones(scene, closed).values()] == [True, True, False]


def test_the_command_writes_a_stroll_and_a_day(tmp_path):
    options = "--survey stroll --lane 9 --day desk --minutes 0.2 --radio pi --frames 5 --channel 6/20"
    run("trainer", "simulate", tmp_path, *options.split())
    assert sorted(path.name for path in tmp_path.glob("rounds/stroll/*.csv")) == ["route.csv", "truth.csv"]
    assert [path.name for path in tmp_path.glob("day/*.csv")] == ["truth.csv"]
    channel = Simulation(room(), channel="6/20").channel
    assert len(Frames.join(list(read_frames(tmp_path / "day/ap1.pcap", channel, [DEVICE_MAC])))) in range(112, 121)


def test_the_command_writes_a_house(tmp_path):
    run(
        "trainer",
        "simulate",
        tmp_path,
        *["--layout", "house", "--radio", "pi", "--frames", "5", "--spacing", "2", "--channel", "6/20"],
    )
    site = load_site(tmp_path)
    assert [receiver.floor for receiver in site.receivers.values()] == ["ground"] * 3 + ["upper"] * 3
    assert all(receiver.position_m[2] <= 2 for receiver in site.receivers.values())
    assert (site.zones["kitchen"].floor, site.zones["bedroom"].floor) == ("ground", "upper")
    assert list(dict.fromkeys(load_recording(tmp_path / "walk", site).truth[:, 3])) == [0, 1]
    outside = np.array([point.xy_m for point in load_survey(tmp_path / "outside", site).points])
    assert shapely.distance(shapely.Polygon(site.floors["ground"].outline_m), shapely.points(outside)).min() >= 1
    level_dbm = {}
    for row in read_points(tmp_path / "check/points.csv"):
        for name, receiver in site.receivers.items():
            heard = read_capture(tmp_path / "check/captures" / row.name / f"{name}.pcap")
            level_dbm.setdefault((row.floor, receiver.floor), []).extend(heard.rssi_dbm[heard.mac == DEVICE_MAC])
    for own, other in (("ground", "upper"), ("upper", "ground")):
        assert 5 < np.nanmean(level_dbm[own, own]) - np.nanmean(level_dbm[own, other]) < 20
