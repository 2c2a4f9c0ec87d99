from pathlib import Path

import numpy as np
import pytest
import shapely

from edge.nexmon import FrameAssembler, pcap_records, read_frames
from edge.radio import Frames
from edge.site import list_rounds, load_recording, load_site, load_survey
from tests.commands import refusal, run
from trainer.simulate import (
    ANCHOR_MAC,
    DEVICE_MAC,
    STRANGER_MAC,
    Mount,
    Scene,
    Simulation,
    Transmitter,
    flat,
    grid_points,
    room,
    still,
    walking,
    write_site,
)

OPEN_AIR = Scene("air", ((0, 0), (9, 0), (9, 9)), (), ((),), {"ap1": Mount((0, 0, 1))}, (3, 1, 1), ())


def hear(simulation, devices, duration_s, mac=DEVICE_MAC):
    assembler = FrameAssembler(simulation.channel)
    frames = Frames.join([assembler.push(simulation.transmit(devices, duration_s)["ap1"]), assembler.flush()])
    return frames[frames.mac == mac]


def phase_steps(frames):
    """Unit phasors from the first antenna to each of the others."""
    products = (frames.csi[:, 1:] * frames.csi[:, :1].conj()).sum(axis=(0, 2))
    return products / np.abs(products)


def test_the_level_is_in_the_rssi_and_not_in_the_samples():
    simulation = Simulation(OPEN_AIR)
    near, far, quiet = (
        hear(simulation, [Transmitter(still((x, 0)), power_dbm=power, narrow_share=0, held=False)], 5)
        for x, power in [(2, 12), (8, 12), (2, 2)]
    )
    assert np.nanmean(near.rssi_dbm) - np.nanmean(far.rssi_dbm) == pytest.approx(12, abs=0.4)
    assert np.nanmean(near.rssi_dbm) - np.nanmean(quiet.rssi_dbm) == pytest.approx(10, abs=0.4)
    assert np.abs(near.csi).mean() == pytest.approx(np.abs(far.csi).mean(), rel=0.45)


def test_phase_between_antennas_follows_the_bearing():
    simulation = Simulation(OPEN_AIR)
    ahead, aside = (phase_steps(hear(simulation, [Transmitter(still(xy), held=False)], 2)) for xy in [(5, 0), (4, 3)])
    expected = np.exp(2j * np.pi * 0.04 * 0.6 * simulation.channel.centre_hz / 299_792_458)
    assert abs(np.angle(aside[0] / ahead[0] / expected)) < 0.05


def test_chain_phases_last_until_a_restart():
    simulation = Simulation(room())
    first, second = (phase_steps(hear(simulation, [], 2, ANCHOR_MAC)) for _ in range(2))
    simulation.restart("ap1")
    assert np.abs(np.angle(second / first)).max() < 0.15
    assert np.abs(np.angle(phase_steps(hear(simulation, [], 2, ANCHOR_MAC)) / first)).max() > 0.5


def test_a_body_shadows_the_receiver_behind_it():
    simulation = Simulation(OPEN_AIR)
    away, towards = (hear(simulation, [Transmitter(still((4, 0)), facing_rad=facing)], 5) for facing in (0, np.pi))
    assert np.nanmean(towards.rssi_dbm) - np.nanmean(away.rssi_dbm) == pytest.approx(6, abs=0.4)


def test_rates_widths_and_losses():
    simulation = Simulation(room())
    frames = hear(simulation, [Transmitter(still((3, 2)), rate_hz=100, narrow_share=0.3)], 5)
    assert len(frames) == 500
    assert frames.full_width.mean() == pytest.approx(0.7, abs=0.07)
    assert 0.97 < frames.cores.mean() < 1
    of_the_anchor = hear(simulation, [], 3, ANCHOR_MAC)
    assert len(of_the_anchor) == 30 + 9  # beacons and downloads
    assert 9 <= of_the_anchor.full_width.sum() < 14  # a burst of noise can pass for a wide frame
    assert len(hear(simulation, [], 3, STRANGER_MAC)) == 6
    assert len(hear(simulation, [Transmitter(still((5000, 0)))], 1)) == 0


def test_a_slow_device_keeps_its_rhythm_across_calls():
    simulation = Simulation(OPEN_AIR)
    simulation.background = []
    device = Transmitter(still((3, 0)), rate_hz=1 / 30)
    times = np.concatenate([hear(simulation, [device], 10).time_s for _ in range(9)])
    assert np.diff(times) == pytest.approx([30, 30], abs=0.01)


def test_a_recording_goes_on_while_a_receiver_is_silent(tmp_path):
    simulation = Simulation(room(), radio="mixed")
    simulation.record(tmp_path, [Transmitter(walking([(1, 1), (7, 1)]))], 6)
    simulation.silent.add("ap2")
    simulation.record(tmp_path, [Transmitter(still((7, 1)))], 2)
    recording = load_recording(tmp_path, simulation.site())
    ap1, ap2, _ = (Frames.join(list(read_frames(path, simulation.channel))) for path in recording.captures.values())
    assert (ap1.csi.shape[1], ap2.csi.shape[1]) == (4, 1)
    assert (np.ptp(ap1.time_s), np.ptp(ap2.time_s)) == pytest.approx((8, 6), abs=0.2)
    time_s, x_m, _ = recording.truth.T
    assert x_m == pytest.approx(np.minimum(1 + time_s - simulation.epoch_s, 7), abs=0.01)


def test_the_seed_fixes_the_bytes():
    first, again, other = (pcap_records(Simulation(room(s), seed=s).transmit([], 1)["ap1"]) for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("floor", [room, flat])
def test_nobody_walks_or_stands_in_walls_or_furniture(floor, seed):
    scene = floor(seed)
    route = shapely.get_coordinates(shapely.LinearRing(scene.route_m).segmentize(0.05))
    places = np.vstack([route, grid_points(scene, 0.6), [mount.position_m[:2] for mount in scene.mounts.values()]])
    standing = [box for layout in range(3) for box in scene.boxes(layout) if box.low_m[2] == 0]
    assert min(box.distance_m(places).min() for box in standing) > 0.09
    assert len({frozenset(layout) for layout in scene.layouts}) == 3


def test_a_large_floor_has_as_many_receivers_as_asked():
    simulation = Simulation(room(size_m=(50, 40), receivers=32))
    assert len(simulation.site().receivers) == len(simulation.transmit([], 0.1)) == 32


def test_the_command_writes_a_site_and_never_overwrites_it(tmp_path):
    run("trainer", "simulate", tmp_path, "--layout", "flat", "--radio", "pi", "--frames", 5, "--spacing", 1.5)
    site = load_site(tmp_path)
    assert site.simulated
    assert list(list_rounds(tmp_path)) == ["round1", "round2"]
    assert len(load_survey(tmp_path / "support", site).points) == 10
    assert (tmp_path / "support/scan.ply").is_file()
    walked = load_recording(tmp_path / "walk", site).truth[:, 1:]
    for zone, receiver in zip(site.zones.values(), site.receivers.values(), strict=True):
        assert shapely.contains_xy(shapely.Polygon(zone.polygon_m), *walked.T).any()
        assert shapely.contains_xy(shapely.Polygon(zone.polygon_m), *receiver.position_m[:2])
    assert "not an empty folder" in refusal("trainer", "simulate", tmp_path)
    assert load_site(tmp_path) == site


@pytest.mark.parametrize("option", [("--channel", "37/20"), ("--spacing", "60"), ("--spacing", "0.05")])
def test_bad_options_write_nothing(tmp_path, option):
    assert option[0] in refusal("trainer", "simulate", tmp_path / "site", *option)
    assert not (tmp_path / "site").exists()


def test_a_failed_run_leaves_the_folder_empty(tmp_path):
    simulation = Simulation(room(), radio="pi")
    simulation.scene.mounts.clear()  # noticed only once the first files are written
    with pytest.raises(KeyError):
        write_site(tmp_path, simulation)
    assert not any(tmp_path.iterdir())


def test_the_documented_scenario_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/simulator.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], names := {})
    assert np.ptp(load_recording(tmp_path / "recording", load_site(tmp_path)).truth[:, 0]) == pytest.approx(10, abs=0.1)
    assert list(names["packets"]) == ["ap1", "ap3"]
