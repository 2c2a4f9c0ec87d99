"""From heat maps to positions and radii."""

import numpy as np
import pytest

from edge.model.floor import Floor

CELLS_M = np.stack(np.meshgrid(np.arange(0.05, 8, 0.1), np.arange(0.05, 8, 0.1)), axis=-1).reshape(-1, 2).astype("f")
L_SHAPE = ((0, 0), (8, 0), (8, 2), (2, 2), (2, 8), (0, 8))


def floor(outline_m=None, shift_m=0):
    return Floor(CELLS_M + shift_m, np.zeros(len(CELLS_M), "f"), len(CELLS_M), 0.1, [outline_m])


def blob(centre_m, spread_m):
    heat = np.exp(-((CELLS_M - centre_m) ** 2).sum(axis=1) / (2 * spread_m**2))
    return (heat / heat.sum()).astype("f")[None]


@pytest.mark.parametrize("shift_m", [0, 5000])
def test_a_gaussians_radius_holds_68_percent(shift_m):
    estimates = floor(shift_m=shift_m).estimate(blob((3.02, 4.41), 0.5))
    assert estimates.xy_m[0] - shift_m == pytest.approx((3.02, 4.41), abs=0.01)
    assert estimates.radius_m[0] == pytest.approx(0.5 * np.sqrt(-2 * np.log(0.32)), rel=0.05)


def test_of_two_candidates_the_likelier_is_chosen_and_not_their_middle():
    estimates = floor().estimate(0.75 * blob((2, 2), 0.1) + 0.25 * blob((6, 6), 0.1))
    assert estimates.xy_m[0] == pytest.approx((2, 2), abs=0.15)


def test_no_position_lies_beyond_the_outline():
    x, y = floor(L_SHAPE).estimate(0.5 * blob((7, 1), 0.3) + 0.5 * blob((1, 7), 0.3)).xy_m[0]
    assert min(x, y) < 2
    beyond = floor(L_SHAPE).estimate(blob((5, 5), 0.8))
    assert beyond.outside[0] and beyond.xy_m.min() < 2 and beyond.radius_m[0] > 2


def test_a_position_lies_on_the_floor_with_the_most_mass_and_within_that_floors_outline():
    cells, cell_floor = 2 * len(CELLS_M), np.repeat([0, 1], len(CELLS_M))
    house = Floor(np.tile(CELLS_M, (2, 1)), np.zeros(cells, "f"), cells, 0.1, [None, L_SHAPE], cell_floor)
    heat = np.hstack([0.4 * blob((6, 6), 0.1), 0.6 * blob((1, 5), 0.4)])  # the highest peak is downstairs
    found = house.estimate(heat)
    assert (found.floor[0], *found.xy_m[0]) == pytest.approx((1, 1, 5), abs=0.05)
    assert house.estimate(heat, [0]).xy_m[0] == pytest.approx((6, 6), abs=0.05)
    beyond = blob((5, 5), 0.3)
    assert house.estimate(np.block([[beyond, 0 * beyond], [1e-9 * beyond, beyond]])).outside.tolist() == [False, True]
    assert house.cell_floor[house.nearest_cells(np.array([(1, 1), (1, 1)]), np.array([1, 0]))].tolist() == [1, 0]
