"""A stroll's taps are put right by the walker's pace and pauses."""

import numpy as np
import pytest

from edge.learning.motion import moving_share
from edge.learning.taps import into_pauses, mend_taps
from edge.site import Route

CORNERS_M = np.array([(x, y) for y in range(8) for x in ((0, 5), (5, 0))[y % 2]], float)


def walked(seed):
    rng = np.random.default_rng(seed)
    legs_s = np.linalg.norm(np.diff(CORNERS_M, axis=0), axis=1) / 0.8 * rng.lognormal(0, 0.1, len(CORNERS_M) - 1)
    return np.append(0, legs_s.cumsum()) + rng.normal(0, 0.2, len(CORNERS_M))


def mended(times_s, corners_m=CORNERS_M):
    """As the page writes them: the n-th tap goes with the n-th corner."""
    count = min(len(times_s), len(corners_m))
    route = Route(times_s[:count], corners_m[:count], np.zeros(count, int), np.arange(count) + 2)
    return mend_taps(route, lambda time_s: time_s)


@pytest.mark.parametrize("seed", range(10))
def test_sound_taps_are_left_alone(seed):
    found = mended(times_s := walked(seed))
    assert (found.remarks, found.odd.tolist()) == ([], [])
    np.testing.assert_allclose(found.route.time_s, times_s)


@pytest.mark.parametrize("row", range(2, 11))
def test_a_missed_tap_is_named_and_the_later_corners_get_their_own_times(row):
    found = mended(np.delete(times_s := walked(row), row))
    [remark] = found.remarks
    assert "was missed" in remark
    assert np.median(abs(found.route.time_s - times_s[:-1])) < 1e-6
    np.testing.assert_allclose(found.route.time_s[row + 1 :], times_s[row + 1 : -1])


@pytest.mark.parametrize("row", range(2, 11))
def test_a_doubled_tap_is_named_and_the_later_corners_get_their_own_times(row):
    times_s = walked(row)
    found = mended(np.insert(times_s, row + 1, times_s[row] + 0.25))
    [remark] = found.remarks
    assert "is doubled" in remark
    np.testing.assert_allclose(found.route.time_s, times_s[:-1], atol=0.26)


def test_a_row_that_stands_twice_changes_nothing():
    times_s = walked(0)
    found = mended(np.insert(times_s, 5, times_s[4] + 0.2), np.insert(CORNERS_M, 5, CORNERS_M[4], axis=0))
    np.testing.assert_allclose(np.delete(found.route.time_s, 5), times_s, atol=0.21)
    assert found.odd.tolist() == []


def test_a_leg_that_nobody_walks_in_its_time_is_odd():
    corners_m = CORNERS_M.copy()
    corners_m[5] = 0, 30
    assert mended(walked(0), corners_m).odd.tolist() == [4, 5]


def test_a_tap_moves_into_a_pause_nearby_and_else_stays():
    time_s = np.arange(0, 20, 0.3)
    route = Route(np.array([5.6, 15.1]), CORNERS_M[:2], np.zeros(2, int), np.arange(2))
    snapped = into_pauses(route, time_s, (abs(time_s - 5.1) > 0.35).astype(float))
    assert snapped.time_s == pytest.approx([5.25, 15.1], abs=0.16)
    assert into_pauses(route, time_s, np.ones(len(time_s))).time_s.tolist() == route.time_s.tolist()


def test_a_phone_that_lies_still_all_day_does_not_seem_to_walk():
    assert moving_share(np.random.default_rng(0).uniform(0.01, 0.08, 100)).max() < 0.5
