"""Fits the radio map: what each receiver is expected to hear from each cell, and how surely."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from edge.arrays import Array, Bools, Floats, Ints, distances_m
from edge.fingerprint.arrival import DIRECTIONS, FIRST_ARRIVAL, LEVELS, SHARES, WINDOWS
from edge.fingerprint.extractor import ANTENNAS
from edge.fingerprint.products import PRODUCTS, pack, unpack
from edge.fingerprint.samples import Samples
from edge.radio_map.arrays import RadioMap
from edge.radio_map.gaussian_process import Regression, Space
from edge.radio_map.patches import in_patches, worth
from edge.radio_map.physics import candidate_positions, fit_plane_waves, flat_space, path_losses_db, polar_space
from edge.radio_map.radios import Radio
from edge.site.limits import MAX_POINTS

LEAST_SAMPLES = 3
# An exact fit is cubic in its samples, so a large floor is fitted tile by tile, each from the samples nearest to it.
MOST_SAMPLES = 420
_TILE_SAMPLES = 200

_USUAL_PRODUCT_VARIANCE = 0.025
_USUAL_SHARE_VARIANCE_DB2 = 4.0
_USUAL_POWER_VARIANCE_DB2 = 9.0
_LEAST_SPREAD_DB = 0.5
_UNHEARD_SPREAD_DB = 4.0
_LEVEL_ORDER = [0, 3, 4, 2, 1, 5]  # the first arrival and the late echoes tell most; the RSSI must come last
_ENOUGH_TO_JUDGE_POWER, _LEAST_POWER_LIKENESS = 30, 0.1
_LEAST_RIDGE = 0.1
_MIX_PRIOR_POINTS = 20
# The rest comes from a fit that assumes no wave. A wave from a position that had to be searched for is less sure.
_WAVE_SHARE, _SEARCHED_WAVE_SHARE = 0.7, 0.4
_LAWS_KEPT = 32
_SHARPNESS = 1.2  # a regression's mean is blurred by its own uncertainty
_LEAST_EIGENVALUE = 0.03


def fit_map(
    samples: Samples,
    radios: list[Radio],
    cells_m: Floats,
    cell_floor: Ints | int = 0,
    run_all: Callable[..., Iterable[RadioMap[Array]]] = map,
) -> RadioMap[Array]:
    """The map of one view's aligned samples, at cells (cells, 2) on their floors. `run_all` may be a parallel `map`."""
    samples, cell_floor = in_patches(samples), np.broadcast_to(cell_floor, len(cells_m))

    def fit_one(index: int) -> RadioMap[Array]:
        own = replace(samples, features=samples.features[:, index].copy())
        return _fit_receiver(own, radios[index], cells_m, cell_floor)

    by_field = zip(*run_all(fit_one, range(len(radios))), strict=True)
    return RadioMap(*(np.array(rows, np.float32, order="C") for rows in by_field))


def _fit_receiver(own: Samples, radio: Radio, cells_m: Floats, cell_floor: Ints) -> RadioMap[Array]:
    """One receiver's row of each array. Its samples' levels are mixed in place."""
    if not _power_tells_place(own):
        own.features[:, -1] = np.nan
    mix, levels = _level_mix(own), own.features[:, DIRECTIONS:]
    levels += np.nan_to_num(levels) @ (mix - np.eye(LEVELS))
    products, mean, variance = _unheard(levels, radio, len(cells_m))
    for floor in np.unique(cell_floor).tolist():
        here, from_here = own[own.floor == floor], radio.for_floor(floor)
        for cells in _tiles(cells_m, np.flatnonzero(cell_floor == floor), here.xy_m):
            at_m = cells_m[cells]
            shapes = _nearest(here[np.isfinite(here.features[:, :-1].sum(axis=1))], at_m)
            powers = _nearest(here[np.isfinite(here.features[:, -1])], at_m)
            regression = None
            if len(shapes) >= LEAST_SAMPLES:
                regression = _regression(shapes, from_here)
                mean[cells, :SHARES], variance[cells, :SHARES] = _fit_shares(regression, shapes, at_m)
                if radio.cores.sum() > 1:
                    products[cells] = _fit_products(regression, shapes, from_here, at_m)
            if len(powers) >= LEAST_SAMPLES:
                if regression is None or not np.array_equal(powers.xy_m, shapes.xy_m):
                    regression = _regression(powers, from_here)
                mean[cells, -1], variance[cells, -1] = _fit_power(regression, powers, from_here, at_m)
    whitening, log_norm = _angular_law(products, radio.cores)
    by_cell = *whitening.swapaxes(0, 1), log_norm, products[:, 0], mean, np.sqrt(variance + _LEAST_SPREAD_DB**2)
    antennas, has_rssi = radio.cores.sum(), np.isfinite(own.features[:, -1]).sum() >= LEAST_SAMPLES
    return RadioMap._make([*(array.T for array in by_cell), mix, antennas * (antennas > 1), has_rssi])


def _unheard(levels: Floats, radio: Radio, cells: int) -> tuple[Floats, Floats, Floats]:
    """The products and the levels' means and variances for cells near which nothing was heard: faint, from anywhere."""
    heard = np.ma.masked_invalid(levels)
    mean = np.append(heard[:, :SHARES].mean(axis=0).filled(0), heard[:, SHARES:].min(axis=0).filled(0))
    products = np.tile(_diffuse(radio), (cells, WINDOWS, 1))
    return products, np.tile(mean, (cells, 1)), np.full((cells, LEVELS), _UNHEARD_SPREAD_DB**2)


def _diffuse(radio: Radio) -> Floats:
    return pack(np.diag(radio.cores / radio.cores.sum()).astype(np.complex64))


def _regression(samples: Samples, radio: Radio) -> Regression:
    return Regression(samples.xy_m, samples.session, _spaces(radio), int(samples.session.max()), worth(samples.weight))


def _power_tells_place(own: Samples) -> bool:
    """False for an RSSI that is stuck, or some other frame's: neighbours are then no more alike than any two."""
    heard = own[np.isfinite(own.features[:, -1])]
    heard = heard[:: len(heard) // MAX_POINTS + 1]
    if len(heard) < LEAST_SAMPLES or (rssi_dbm := heard.features[:, -1]).std() < _LEAST_SPREAD_DB:
        return False
    if len(heard) < _ENOUGH_TO_JUDGE_POWER:
        return True
    nearest = np.argsort(distances_m(heard.place_m, heard.place_m) + 1e5 * np.eye(len(heard)), axis=1)[:, :4]
    return bool(np.corrcoef(rssi_dbm, rssi_dbm[nearest].mean(axis=1))[0, 1] > _LEAST_POWER_LIKENESS)


def _level_mix(samples: Samples) -> Floats:
    """(LEVELS, LEVELS): takes from each level what the earlier ones in _LEVEL_ORDER predict of its fluctuation."""
    heard = samples[np.isfinite(samples.features[:, DIRECTIONS])]
    mix = np.eye(LEVELS)
    if len(heard.xy_m) < LEAST_SAMPLES:
        return mix
    rows = np.arange(0, len(heard.xy_m), len(heard.xy_m) // MOST_SAMPLES + 1)
    apart_m = distances_m(heard.place_m[rows], heard.place_m) + 1e5 * (heard.session[rows, None] != heard.session)
    levels = heard.features[:, DIRECTIONS:]
    nearest: Ints = np.argsort(apart_m, axis=1)[:, 1:4]
    to_nearest: Floats = levels[rows, None] - levels[nearest]
    steps = np.nan_to_num(to_nearest).reshape(-1, LEVELS)
    covariance = steps.T @ steps / len(steps)
    covariance += np.diag(np.diag(covariance) * (_LEAST_RIDGE + LEVELS / len(rows)) + _LEAST_SPREAD_DB**2)
    for count, level in enumerate(_LEVEL_ORDER[1:], 1):
        earlier = _LEVEL_ORDER[:count]
        mix[earlier, level] = -np.linalg.solve(covariance[np.ix_(earlier, earlier)], covariance[earlier, level])
    return np.eye(LEVELS) + (mix - np.eye(LEVELS)) * len(rows) / (len(rows) + _MIX_PRIOR_POINTS)


def _spaces(radio: Radio) -> list[Space]:
    spaces = [flat_space(length_m) for length_m in (0.45, 0.8, 1.5, 3.0)]
    if radio.position_m is not None:
        spaces += [polar_space(radio.position_m, angle_rad, 1.5, radio.rise_m) for angle_rad in (0.12, 0.3, 0.8)]
    return spaces


def _tiles(cells_m: Floats, cells: Ints, samples_m: Floats, whole: bool = True) -> Iterator[Ints]:
    """Halve the floor until each part holds few enough samples."""
    axis = int(np.ptp(samples_m, axis=0).argmax()) if len(samples_m) else 0
    if len(samples_m) <= (MOST_SAMPLES if whole else _TILE_SAMPLES) or np.ptp(samples_m[:, axis]) < 1:
        yield from [cells] if len(cells) else []
        return
    middle = samples_m[:, axis].mean()
    for side in (np.less, np.greater_equal):
        inside = side(cells_m[cells, axis], middle)
        yield from _tiles(cells_m, cells[inside], samples_m[side(samples_m[:, axis], middle)], whole=False)


def _nearest(samples: Samples, at_m: Floats) -> Samples:
    if len(samples.xy_m) <= MOST_SAMPLES:
        return samples
    to_tile_m = distances_m(samples.xy_m, at_m[:: len(at_m) // 500 + 1]).min(axis=1)
    return samples[np.sort(np.argsort(to_tile_m)[: MOST_SAMPLES * 3 // 4])]


def _fit_shares(regression: Regression, samples: Samples, at_m: Floats) -> tuple[Floats, Floats]:
    shares = samples.features[:, DIRECTIONS:-1]
    predicted = regression.predict((shares - shares.mean(axis=0))[..., None], _USUAL_SHARE_VARIANCE_DB2, at_m)
    return predicted.mean[..., 0] + shares.mean(axis=0), predicted.variance


def _fit_power(regression: Regression, samples: Samples, radio: Radio, at_m: Floats) -> tuple[Floats, Floats]:
    """Path loss plus a smooth residual, averaged over the laws of decay and, if unknown, the receiver's position."""
    receivers_m = candidate_positions(samples.xy_m, 19) if radio.position_m is None else radio.position_m[None, :2]
    residuals = samples.features[:, -1:] - path_losses_db(samples.xy_m, receivers_m, radio.rise_m)
    levels = residuals.mean(axis=0)
    centred = (residuals - levels)[..., None]
    evidence = regression.log_evidence(centred, _USUAL_POWER_VARIANCE_DB2)
    cumulative = np.exp(evidence - evidence.max()).cumsum()
    drawn = np.searchsorted(cumulative, (np.arange(_LAWS_KEPT) + 0.5) / _LAWS_KEPT * cumulative[-1])
    laws, counts = np.unique(drawn, return_counts=True)
    predicted = regression.predict(centred[:, laws], _USUAL_POWER_VARIANCE_DB2, at_m)
    means = predicted.mean[..., 0] + levels[laws] + path_losses_db(at_m, receivers_m, radio.rise_m)[:, laws]
    mean = means @ counts / _LAWS_KEPT
    return mean, (predicted.variance + (means - mean[:, None]) ** 2) @ counts / _LAWS_KEPT


def _fit_products(regression: Regression, samples: Samples, radio: Radio, at_m: Floats) -> Floats:
    """(cells, WINDOWS, 16). Products turn quickly with the bearing, so a fitted plane wave is first taken out."""
    heard = unpack(samples.features[:, :DIRECTIONS].reshape(-1, WINDOWS, PRODUCTS))
    receivers_m = candidate_positions(samples.xy_m, 8) if radio.position_m is None else radio.position_m[None, :2]
    waves = fit_plane_waves(
        samples.xy_m, unpack(samples.features[:, FIRST_ARRIVAL]), receivers_m, radio.wavelength_m, radio.rise_m
    )
    diffuse = _diffuse(radio)
    steadied = np.stack([pack(heard * wave.products(samples.xy_m).conj()[:, None]) for wave in waves], axis=1) - diffuse
    evidence = regression.log_evidence(steadied[:, :, 0], _USUAL_PRODUCT_VARIANCE) / 2
    weights = np.exp(evidence - evidence.max())
    kept = np.flatnonzero(weights > 0.05)
    groups = np.hstack([pack(heard) - diffuse, *steadied[:, kept].swapaxes(0, 1)])
    plain, *turned = np.split(regression.predict(groups, _USUAL_PRODUCT_VARIANCE, at_m).mean, len(kept) + 1, axis=1)
    wave_share = _SEARCHED_WAVE_SHARE if radio.position_m is None else _WAVE_SHARE
    expected: Floats = diffuse + (1 - wave_share) * plain
    for index, mean in zip(kept, turned, strict=True):
        share = wave_share * weights[index] / weights[kept].sum()
        expected += share * pack(unpack(mean) * waves[index].products(at_m)[:, None])
    return expected


def _angular_law(products: Floats, cores: Bools) -> tuple[Floats, Floats]:
    """`whitening` (cells, WINDOWS, 16) and `log_norm` (cells, WINDOWS) for expected products (cells, WINDOWS, 16)."""
    whitening = np.zeros((*products.shape[:2], ANTENNAS, ANTENNAS), np.complex64)
    if cores.sum() < 2:
        return pack(whitening), np.zeros(products.shape[:2])
    rows, columns = np.ix_(cores, cores)
    values, vectors = np.linalg.eigh(unpack(products)[..., rows, columns])
    values = values.clip(1e-6) ** _SHARPNESS
    values = values / values.sum(axis=-1, keepdims=True) + _LEAST_EIGENVALUE
    inverse = values[..., -1:] / values
    whitening[..., rows, columns] = (vectors * inverse[..., None, :]) @ vectors.conj().swapaxes(-1, -2)
    return pack(whitening), np.log(inverse).sum(axis=-1)
