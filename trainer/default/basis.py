"""The functions over the floor that a receiver's corrections are made of: a constant, smooth shapes, and shadows."""

import numpy as np

from edge.arrays import Floats, Ints, distances_m
from edge.radio_map.gaussian_process import matern
from edge.radio_map.physics import flat_space, polar_space
from trainer.cells import Cells
from trainer.scan import Scan

SHAPES = 32
SHADOWS = 3  # what a scan shows in a link's Fresnel zone: new metal, anything else new, and what is gone
FUNCTIONS = 1 + SHAPES + SHADOWS

_LANDMARKS = 400
_MOST_SCANNED_CELLS = 1200


def smooth_basis(cells: Cells, position_m: Floats | None) -> Floats:
    """(1 + SHAPES, cells): the main modes of a change over the grid, each at its usual size. None spans two floors."""
    floor_m = cells.xy_m[: cells.inside]
    spaces = [flat_space(max(1.0, float(np.ptp(floor_m, axis=0).max()) / 8))]
    if position_m is not None:
        spaces += [polar_space(position_m, 0.2, 1.5)] * 2
    landmarks = np.random.default_rng(0).permutation(cells.inside)[:_LANDMARKS]

    def kernel(at: Ints) -> Floats:
        alike = [matern(distances_m(space(cells.xy_m[at]), space(cells.xy_m[landmarks]))) for space in spaces]
        mean: Floats = np.mean(alike, axis=0) * (cells.floor[at, None] == cells.floor[landmarks])
        return mean

    count = len(cells.xy_m)
    values, vectors = np.linalg.eigh(kernel(landmarks))
    modes = kernel(np.arange(count)) @ (vectors / np.sqrt(values.clip(1e-3)))[:, : -SHAPES - 1 : -1]
    return np.vstack([np.ones(count), modes.T, np.zeros((SHAPES - modes.shape[1], count))], dtype=np.float32)


def blockage(scan: Scan, cells: Cells) -> Floats:
    """(receivers, 2, cells): how many times over metal, and anything else, blocks the link from each grid cell."""
    grid_m = cells.xy_m[: cells.inside]
    step_m = cells.size_m * np.ceil(np.sqrt(cells.inside / _MOST_SCANNED_CELLS))
    coarse = np.floor((grid_m - grid_m.min(axis=0)) / step_m + 1e-3)
    _, group, counts = np.unique(coarse, axis=0, return_inverse=True, return_counts=True)
    occupancy = scan.occupancy(np.column_stack([np.bincount(group, axis) / counts for axis in grid_m.T]))[group]
    metal = np.array([any(word in name.lower() for word in ("metal", "steel")) for name in scan.materials])
    kinds = np.stack([occupancy[..., metal].sum(axis=2), occupancy[..., ~metal].sum(axis=2)]).transpose(2, 0, 1)
    return np.pad(kinds, ((0, 0), (0, 0), (0, len(cells.xy_m) - cells.inside)))


def shadows(now: Floats, mapped: Floats) -> Floats:
    """(receivers, SHADOWS, cells) from 0 to 1: how the blockage differs from that in the rounds of the map."""
    change = now - mapped
    return np.concatenate([change, -change.sum(axis=1, keepdims=True)], axis=1).clip(0, 1).astype(np.float32)


def with_shadows(basis: Floats, shaded: Floats) -> Floats:
    """The basis (receivers, FUNCTIONS, cells) with these shadows (receivers, SHADOWS, cells) in place of its own."""
    return np.concatenate([basis[:, :-SHADOWS], shaded], axis=1, dtype=np.float32)


def descriptors(proportions: Floats, shaded: Floats, xy_m: Floats, floor_m: Floats) -> Floats:
    """Y (points, size): the paper's material proportions (points, receivers * materials), the shadows
    (receivers, SHADOWS, points) at the points, and their places (points, 2) on the floor (m, 2)."""
    scaled = (xy_m - floor_m.mean(axis=0)) / (floor_m.std() + 1e-3)
    parts = proportions, shaded.reshape(-1, len(xy_m)).T, scaled
    return np.hstack(parts, dtype=np.float32)
