"""The default recipe's parts, on fields whose truth is known."""

import numpy as np
import pytest
import shapely

from edge.arrays import distances_m
from edge.errors import UserError
from edge.fingerprint.arrival import DIRECTIONS, LEVELS
from edge.fingerprint.samples import Samples
from edge.radio_map import fit as radio_map
from edge.radio_map.gaussian_process import Regression
from edge.radio_map.physics import PlaneWave, fit_plane_waves, flat_space
from edge.site import Site
from trainer.cells import floor_cells
from trainer.support import suggest_support

SITE = Site.model_validate({"name": "s", "channel": "36/80", "receivers": {"a": {}}})
GRID_M = np.stack(np.meshgrid(np.arange(10), np.arange(8)), axis=-1).reshape(-1, 2) * 0.6


def field(xy_m):
    return 3 * np.sin(xy_m[:, 0]) + 2 * np.cos(xy_m[:, 1])


def test_regression_finds_a_smooth_field_and_knows_its_own_error():
    rng = np.random.default_rng(0)
    at_m = rng.uniform(0, 4.2, (400, 2))
    regression = Regression(GRID_M, np.zeros(len(GRID_M), int), [flat_space(each) for each in (0.4, 1.5, 3)], 0)
    noisy = field(GRID_M)[:, None] + rng.normal(0, 0.7, (len(GRID_M), 30))  # thirty surveys
    predicted = regression.predict(noisy[..., None], 4.0, at_m)
    miss = predicted.mean[..., 0] - field(at_m)[:, None]
    assert miss.std() < 0.45
    assert np.mean((miss**2 + 0.7**2) / predicted.variance) == pytest.approx(1, abs=0.25)


def test_noise_that_repeats_at_the_same_marks_is_not_taken_for_a_field():
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(0, 1, len(GRID_M)), 2) + rng.normal(0, 0.6, 2 * len(GRID_M))
    rounds = np.repeat([0, 1], len(GRID_M))
    regression = Regression(np.tile(GRID_M, (2, 1)), rounds, [flat_space(each) for each in (0.45, 1.5, 3)], 1)
    assert regression.predict(values[:, None, None], 1.0, GRID_M + 0.3).mean.std() < 0.3


def test_a_plane_wave_is_recovered_without_the_antennas_layout():
    antennas_rad = np.array([(0, 0), (0.09, 0.02), (0.03, -0.05), (0.18, 0.04)]) * 2 * np.pi / 0.052
    wave, chains = PlaneWave(np.array([-1.0, 2.0]), antennas_rad), np.exp(1j * np.array([0, 2, 1, -2]))
    heard = wave.products(GRID_M) * np.outer(chains, chains.conj()) / 4
    [fitted] = fit_plane_waves(GRID_M, heard, wave.receiver_m[None], 0.052)
    assert abs((fitted.products(GRID_M + 0.3) * wave.products(GRID_M + 0.3).conj()).mean(axis=0)).min() > 0.97


def test_a_large_floor_fitted_in_tiles_matches_one_fit(monkeypatch):
    features = np.zeros((len(GRID_M), 1, DIRECTIONS + LEVELS), np.float32)
    features[:, 0, -1] = field(GRID_M) - 50
    samples = Samples.of(features, GRID_M)
    radios, at_m = [radio_map.Radio(np.arange(4) == 0, None, 0.05)], GRID_M[:60] + 0.2
    whole = radio_map.fit_map(samples, radios, at_m).level_mean
    monkeypatch.setattr(radio_map, "MOST_SAMPLES", 60)
    monkeypatch.setattr(radio_map, "_TILE_SAMPLES", 25)
    tiled = radio_map.fit_map(samples, radios, at_m).level_mean
    assert 0 < abs(tiled - whole).max() < 0.4


@pytest.mark.parametrize(
    ("rssi_dbm", "used"),
    [
        (field(GRID_M) - 50, 1),
        (np.full(len(GRID_M), -61), 0),
        (np.random.default_rng(0).normal(-60, 5, len(GRID_M)), 0),
    ],
    ids=["sound", "stuck", "of other frames"],
)
def test_an_rssi_that_does_not_vary_with_the_place_is_dropped(rssi_dbm, used):
    features = np.zeros((len(GRID_M), 1, DIRECTIONS + LEVELS), np.float32)
    features[:, 0, -1] = rssi_dbm
    radios = [radio_map.Radio(np.arange(4) == 0, None, 0.05)]
    assert radio_map.fit_map(Samples.of(features, GRID_M), radios, GRID_M).has_rssi == [used]


@pytest.mark.parametrize("seed", range(8))
def test_ten_points_on_a_long_floor_leave_no_gap_between_them(seed):
    places_m = np.random.default_rng(seed).uniform(0, (25, 8), (10, 2))
    cells = floor_cells(SITE, places_m)
    between_m = np.linspace(places_m[:, None], places_m, 9).reshape(-1, 2)
    nearest = distances_m(between_m, cells.xy_m[: cells.inside]).argmin(axis=1)
    assert np.linalg.norm(cells.xy_m[nearest] - between_m, axis=1).max() < cells.size_m
    assert cells.log_prior[nearest].min() > cells.log_prior[: cells.inside].max() - 1


def test_cells_follow_an_l_shaped_survey_and_stay_within_an_outline():
    places_m = np.unique(np.vstack([GRID_M * (2, 0.5), (GRID_M * (2, 0.5))[:, ::-1]]).round(2), axis=0)
    cells = floor_cells(SITE, places_m)
    assert distances_m(np.array([(6.0, 6.0)]), cells.xy_m[: cells.inside]).min() > 1.5
    assert distances_m(places_m, cells.xy_m[: cells.inside]).min(axis=1).max() < cells.size_m
    outline_m = ((0, 0), (4, 0), (4, 2), (0, 2))
    cells = floor_cells(SITE.model_copy(update={"outline_m": outline_m}), GRID_M)
    assert shapely.contains_xy(shapely.Polygon(outline_m), *cells.xy_m[: cells.inside].T).all()


@pytest.mark.parametrize("far_m", [2000, 9000])
def test_the_nearest_cell_is_found_far_from_the_origin(far_m):
    cells_m = floor_cells(SITE, GRID_M + far_m).xy_m.astype(np.float32)
    nearest = distances_m((GRID_M + far_m).astype(np.float32), cells_m).argmin(axis=1)
    assert np.linalg.norm(cells_m[nearest] - GRID_M - far_m, axis=1).max() < 0.15


def test_a_corridor_surveyed_along_one_line_has_a_floor():
    line_m = np.column_stack([np.arange(20) * 0.5, np.zeros(20)])
    cells = floor_cells(SITE, line_m)
    assert distances_m(line_m, cells.xy_m[: cells.inside]).min(axis=1).max() < cells.size_m


def test_an_area_past_the_limit_is_refused():
    with pytest.raises(UserError, match="past the limit of 2000 m²"):
        floor_cells(SITE, GRID_M * 12)


def test_suggested_points_cover_the_floor_better_than_random_ones():
    def gap_m(points_m):
        return distances_m(GRID_M, points_m).min(axis=1).mean()

    rng = np.random.default_rng(0)
    assert gap_m(GRID_M[suggest_support(SITE, GRID_M, np.zeros(len(GRID_M), int))]) < min(
        gap_m(rng.permutation(GRID_M)[:10]) for _ in range(20)
    )
