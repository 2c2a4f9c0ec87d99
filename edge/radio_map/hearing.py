"""Fits the chance that each receiver hears a device in each cell, so that its silence can be evidence."""

import numpy as np

from edge.arrays import Bools, Floats, Ints, distances_m, unfolded
from edge.fingerprint.samples import Samples

_REACH_M = 1.0  # of the kernel
_PRIOR_PLACES = 0.3  # the receiver's share of the whole floor weighs as much as this many places
_PATCH_M = 0.5
_CLEARLY_IN_RANGE_DBM = -65.0  # no wall takes a signal from here to nothing
_CELLS_AT_A_TIME = 500


def fit_hearing(samples: Samples, cells_m: Floats, cell_floor: Ints | int = 0) -> Floats | None:
    """(receivers, cells) from labelled samples with all their views. None if all receivers heard them all."""
    heard, cell_floor = samples.heard, np.broadcast_to(cell_floor, len(cells_m))
    counted = heard | _out_of_range(samples, heard)
    if (heard == counted).all():
        return None
    # Each patch counts once, however long somebody stayed there.
    _, first, patch = np.unique(np.floor(samples.place_m / _PATCH_M), axis=0, return_index=True, return_inverse=True)
    tallies = np.zeros((len(first), 2, heard.shape[1]))
    np.add.at(tallies, patch, np.stack([heard, counted], axis=1) / np.bincount(patch)[patch, None, None])
    patches, chance = samples[first], np.empty((len(cells_m), heard.shape[1]), np.float32)
    for start in range(0, len(cells_m), _CELLS_AT_A_TIME):
        cells = slice(start, start + _CELLS_AT_A_TIME)
        apart_m = distances_m(unfolded(cells_m[cells], cell_floor[cells]), patches.place_m)
        # Away from the survey, the nearest places speak for a cell.
        kernel = np.exp(-(((apart_m - apart_m.min(axis=1, keepdims=True)) / _REACH_M) ** 2) / 2)
        same_floor = cell_floor[cells, None] == patches.floor
        near, all_over = (np.tensordot(weights, tallies, 1) for weights in (kernel, same_floor))
        usual = (all_over[:, 0] + 1e-9) / (all_over[:, 1] + 1e-9)
        chance[cells] = (near[:, 0] + _PRIOR_PLACES * usual) / (near[:, 1] + _PRIOR_PLACES)
    return chance.T


def _out_of_range(samples: Samples, heard: Bools) -> Bools:
    """(n, receivers): the silences that tell of the place, and not of a receiver that was down or not there yet."""
    silent, place_m = ~heard, samples.place_m
    for receiver, own in enumerate(heard.T):
        silent[:, receiver] &= np.isin(samples.session, samples.session[own])
        rows, witnesses = np.flatnonzero(silent[:, receiver]), np.flatnonzero(own)
        level_dbm = np.fmax.reduce(samples.features[witnesses, :, receiver, -1], axis=1)
        for part in np.array_split(rows, len(rows) // _CELLS_AT_A_TIME + 1) if len(rows) else ():
            nearest = distances_m(place_m[part], place_m[witnesses]).argmin(axis=1)
            beside = samples.floor[part] == samples.floor[witnesses[nearest]]
            silent[part, receiver] = ~(beside & (level_dbm[nearest] > _CLEARLY_IN_RANGE_DBM))
    return silent
