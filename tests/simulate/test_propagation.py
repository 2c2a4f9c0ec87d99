import numpy as np
import pytest

from edge.radio.channel import LIGHT_M_PER_S
from trainer.simulate import Box, flat
from trainer.simulate.propagation import Tracer, frequency_response, reflection
from trainer.simulate.scene import MATERIALS

WAVELENGTH_M = 0.052
RECEIVER = (0.0, 0.0, 1.0)


def trace(boxes, *transmitters, receiver=RECEIVER):
    return Tracer(tuple(boxes), receiver, WAVELENGTH_M).trace(np.array(transmitters, float))


def decibels(amplitude):
    return 20 * np.log10(np.abs(amplitude))


def test_free_space_follows_friis():
    paths = trace([], (2, 0, 1), (0, 8, 1))
    assert paths.gain[:, 0] == pytest.approx(WAVELENGTH_M / (4 * np.pi * np.array([2, 8])))
    assert paths.arrival[:, 0] == pytest.approx(np.array([(1, 0, 0), (0, 1, 0)]))


@pytest.mark.parametrize("material", MATERIALS)
def test_a_wall_takes_its_loss(material):
    behind = trace([Box((1, -5, -5), (1.1, 5, 5), material)], (4, 0.5, 1))
    loss_db = decibels(trace([], (4, 0.5, 1)).gain[0, 0] / behind.gain[0, 0])
    assert loss_db == pytest.approx(MATERIALS[material].loss_db, abs=0.01)


def test_a_metal_wall_is_a_mirror():
    paths = trace([Box((-9, 2, -9), (9, 2.1, 9), "metal")], (3, 0, 1))
    assert paths.length_m[0, :2] == pytest.approx([3, 5])
    assert paths.departure[0, 1] == pytest.approx([-0.6, 0.8, 0])
    assert paths.arrival[0, 1] == pytest.approx([0.6, 0.8, 0])
    assert paths.gain[0, 1] / paths.gain[0, 0] == pytest.approx(-0.85 * 3 / 5, abs=0.01)


def test_no_reflection_off_a_face_that_the_ray_misses():
    paths = trace([Box((2, 2, 0), (2.5, 2.1, 2), "metal")], (3, 0, 1))
    assert not np.isclose(paths.length_m, 5).any()


def test_facing_walls_reflect_twice_in_both_orders():
    walls = [Box((-9, 1, -9), (9, 1.1, 9), "metal"), Box((-9, -1.1, -9), (9, -1, 9), "metal")]
    assert np.isclose(trace(walls, (3, 0, 1)).length_m, 5).sum() == 2


def test_a_floor_does_not_reflect_at_brewsters_angle():
    cosine = np.cos(np.arctan(np.sqrt([5.0, 5.0])))
    floor, wall = reflection(np.array([5 + 0j, 5]), cosine, np.array([True, False]))
    assert abs(floor) < 1e-9 < 0.5 < abs(wall)


def test_the_doorway_lets_through_what_the_wall_stops():
    paths = trace(flat().structure, (2.5, 6, 1), (0.5, 6, 1), receiver=(2.5, 2, 1))
    door_db, wall_db = decibels(paths.gain[:, 0] * paths.length_m[:, 0])
    assert door_db - wall_db == pytest.approx(MATERIALS["concrete"].loss_db, abs=0.01)


def test_a_path_is_never_shorter_than_the_direct_one():
    paths = trace(flat().boxes(2), (7, 1, 1), (1, 6, 1), receiver=(2.5, 2, 1.5))
    assert (paths.length_m >= paths.length_m[:, :1] - 1e-9)[paths.gain != 0].all()
    assert (paths.gain != 0).sum(axis=1).min() > 50


def test_the_response_is_the_sum_of_delayed_paths():
    paths = trace(flat().boxes(0), (1, 1, 1), receiver=(4, 3, 1.5))
    antenna_m, offsets_hz = np.array([0.03, 0.01, 0]), np.array([-30e6, 0, 12e6])
    delay_s = (paths.length_m[0] - paths.arrival[0] @ antenna_m) / LIGHT_M_PER_S
    expected = [(paths.gain[0] * np.exp(-2j * np.pi * (5.775e9 + hz) * delay_s)).sum() for hz in offsets_hz]
    response = frequency_response(paths, antenna_m[None], 5.775e9, offsets_hz)[0, 0]
    assert np.abs(response - expected).max() < 0.02 * np.abs(expected).max()
