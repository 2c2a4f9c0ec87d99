import logging

import numpy as np
import pytest

from edge.errors import UserError
from edge.site import Site
from trainer.scan import load_scan
from trainer.simulate import Simulation, flat, write_scan
from trainer.simulate.scanner import ply_header, write_markers

FLOOR_MARKERS = np.array([(0, 0, 0), (6, 0, 0), (0, 4, 0)], float)
MARKERS = np.vstack([FLOOR_MARKERS, (6, 4, 2)])
HERE = np.array([(6.0, 0.0)])


def site(position_m=(0, 0, 1), materials=("brick", "wood", "metal")):
    receivers = {"ap1": {"position_m": position_m}}
    return Site(name="s", channel="157/80", device_height_m=1, materials=materials, receivers=receivers)


def wall(x_m, material, per_m2=2000, y_m=(-1, 1)):
    return np.random.default_rng(0).uniform((x_m, y_m[0], 0, material), (x_m, y_m[1], 2, material), (4 * per_m2, 4))


def survey(folder, *parts, site_m=MARKERS, scan_m=MARKERS):
    rows = np.vstack(parts or [wall(3, 0)]).astype("<f4")
    (folder / "scan.ply").write_bytes(ply_header(len(rows)) + rows.tobytes())
    write_markers(folder, site_m, scan_m)
    return folder


def test_proportions_are_those_of_equation_3_point_by_point(tmp_path):
    rng = np.random.default_rng(0)
    xyz = rng.uniform((-1, -1, 0), (5, 3, 2.5), (300_000, 3))
    labels = (xyz[:, 0] + rng.uniform(0, 2, len(xyz))).astype(int) % 3
    receiver = np.array([0.2, 0.1, 2.1])
    scan = load_scan(survey(tmp_path, np.column_stack([xyz, labels])), site(tuple(receiver)))
    positions = np.vstack([rng.uniform((-1, -1, 0.5), (5, 3, 2), (12, 3)), (0.2, 0.1, 0.5)])
    for position, proportions in zip(positions, scan.descriptors(positions)[:, 0], strict=True):
        way = np.linalg.norm(xyz - position, axis=1) + np.linalg.norm(xyz - receiver, axis=1)
        inside = way - np.linalg.norm(position - receiver) <= scan.wavelength_m / 2
        assert proportions == pytest.approx(np.bincount(labels[inside], minlength=3) / inside.sum(), abs=0.005)
        found, _ = scan.zone_points(position, 0)
        assert len(found) == pytest.approx(inside.sum(), rel=0.01, abs=2)
        assert found.mean(axis=0) == pytest.approx(xyz[inside].mean(axis=0), abs=0.01)


def test_an_empty_zone_is_all_zero(tmp_path):
    zones = load_scan(survey(tmp_path), site()).zones(np.array([(2.0, 0.0), (0, 0)]))
    assert np.array_equal(zones, np.zeros((2, 2, 1, 3)))
    assert zones.proportions.dtype == zones.occupancy.dtype == np.float32


@pytest.mark.parametrize("per_m2", [600, 50_000])
@pytest.mark.parametrize(
    ("walls", "expected"),
    [
        ([(3, 1)], [0, 1, 0]),
        ([(2.8, 2), (3.3, 2)], [0, 0, 1]),
        ([(1.5, 0), (4.5, 0), (3, 2)], [2, 0, 1]),
        ([(3, 0, (0.01, 1))], [0.5, 0, 0]),
        ([(0.05, 2), (9, 0)], [0, 0, 0]),
    ],
    ids=["wall", "cabinet", "three walls", "half a wall", "the receiver's housing"],
)
def test_occupancy_counts_obstacles_at_any_density(tmp_path, per_m2, walls, expected):
    scan = load_scan(survey(tmp_path, *(wall(x, material, per_m2, *span) for x, material, *span in walls)), site())
    assert scan.occupancy(HERE)[0, 0] == pytest.approx(expected, abs=0.07)


def test_a_simulated_scan_shows_the_wall_and_the_doorway(tmp_path, caplog):
    scene = flat()
    write_scan(tmp_path, scene, 0, np.random.default_rng(0))
    with caplog.at_level(logging.INFO):
        scan = load_scan(tmp_path, site((4.0, 2.0, 1.0), Simulation(scene).site().materials))
    doorway, through_wall = scan.occupancy(np.array([(6.0, 2.0), (5.6, 3.6)]))[:, 0, scan.materials.index("drywall")]
    assert (doorway, through_wall) == pytest.approx((0, 1), abs=0.15)
    assert 0 < scan.residual_m < 0.01
    assert f"residual of {scan.residual_m:.3f} m" in caplog.text


def test_a_tilted_scan_in_map_coordinates_registers_by_three_markers(tmp_path):
    rotation = np.array([(0.6, 0, 0.8), (0.8, 0, -0.6), (0, 1, 0)])
    shift = np.array([665_171, 5_648_340, 233])
    np.savetxt(tmp_path / "Scan.XYZ", wall(3, 0)[:, :3] @ rotation + shift, "%.4f")
    write_markers(tmp_path, FLOOR_MARKERS, FLOOR_MARKERS @ rotation + shift)
    scan = load_scan(tmp_path, site(materials=()))
    assert np.ravel(scan.zones(HERE)).tolist() == [1, 1]
    assert scan.zone_points(np.array([6.0, 0, 1]), 0)[0][:, 0] == pytest.approx(3, abs=0.001)


LINE = np.array([(0, 0, 0), (3, 0.02, 0), (6, 0, 0)])


@pytest.mark.parametrize(
    ("site_m", "scan_m", "message"),
    [
        (LINE, LINE, "collinear"),
        (MARKERS * 0, MARKERS, "collinear"),
        (MARKERS, MARKERS * 1000, "millimetres"),
        (MARKERS, MARKERS / 0.3048, "feet"),
        (MARKERS, MARKERS * (1, -1, 1), "only as a mirror image"),
        (FLOOR_MARKERS[:, [1, 0, 2]], FLOOR_MARKERS, "upside down"),
        (FLOOR_MARKERS, FLOOR_MARKERS[[1, 0, 2]], "swapped or mistyped"),
        (MARKERS, MARKERS + np.array([5000, 0, 0]), "no point lies within"),
        (MARKERS[:2], MARKERS[:2], "at least three"),
    ],
)
def test_markers_that_cannot_be_right_are_refused(tmp_path, site_m, scan_m, message):
    with pytest.raises(UserError, match=message):
        load_scan(survey(tmp_path, site_m=site_m, scan_m=scan_m), site())


@pytest.mark.parametrize("position_m", [None, (0, 0)])
def test_a_scan_needs_every_receivers_position(tmp_path, position_m):
    assert load_scan(tmp_path, site(position_m)) is None
    with pytest.raises(UserError, match="lacks that of ap1"):
        load_scan(survey(tmp_path), site(position_m))


def test_labels_need_names(tmp_path, caplog):
    survey(tmp_path, wall(3, 5))
    assert load_scan(tmp_path, site(materials=())).descriptors(HERE).tolist() == [[[1]]]
    assert "count as one material" in caplog.text
    with pytest.raises(UserError, match="has material 5"):
        load_scan(tmp_path, site())


def test_a_folder_holds_one_scan_and_its_markers(tmp_path):
    (survey(tmp_path) / "scan.png").touch()
    assert load_scan(tmp_path, site())
    (tmp_path / "markers.csv").unlink()
    with pytest.raises(UserError, match=r"markers\.csv: there is no such file"):
        load_scan(tmp_path, site())
    (tmp_path / "scan.e57").touch()
    with pytest.raises(UserError, match="both scans"):
        load_scan(tmp_path, site())
