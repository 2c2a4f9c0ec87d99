"""A scan's points sorted into cubic cells, so that a link visits only those near it. Four bytes a point."""

from collections.abc import Iterable

import numpy as np

from edge.arrays import Floats, Ints
from trainer.scan.cloud import MAX_SCAN_POINTS, Cloud

CELL_M = 0.16
STEP_M = CELL_M / 256  # a point's place in its cell is one byte for each axis
CELLS = (256, 4096, 4096)  # along z, y and x: 41 m by 655 m by 655 m, and 32 bits in all


class PointIndex:
    """Indexes clouds in the site's frame. Points outside the cells, which surround `centre_m`, are left out."""

    def __init__(self, clouds: Iterable[Cloud], centre_m: Floats) -> None:
        corner_m = centre_m - np.array(CELLS[::-1]) * CELL_M / 2
        # Each point becomes one number, with its cell in the upper half: sorting those in place is the whole build.
        # Only the pages that are written to take up memory.
        keys, count = np.empty(MAX_SCAN_POINTS, "<u8"), 0
        for cloud in clouds:
            packed = _pack(cloud, corner_m)
            keys[count : count + len(packed)] = packed
            count += len(packed)
        keys[:count].sort()
        points, cells = keys[:count].view("<u4").reshape(-1, 2).T
        self._points = points.copy()
        self._starts = np.flatnonzero(np.concatenate([[count > 0], cells[1:] != cells[:-1]]))
        self.cell_sizes: Ints = np.diff(self._starts, append=count)
        z, y, x = np.unravel_index(cells[self._starts], CELLS)
        self.cell_centres_m: Floats = ((np.array([x, y, z]) + 0.5) * CELL_M + corner_m[:, None]).astype(np.float32)

    def within(self, centre_m: Floats, axes: Floats, radii_m: Floats) -> tuple[Floats, Ints]:
        """The points in an ellipsoid whose semi-axes lie along the rows of `axes`.

        Returns:
            their coordinates (3, n) along those axes, in units of `radii_m`, and their labels (n,).
        """
        to_ball = (axes / radii_m[:, None]).astype(np.float32)
        reach_m = np.linalg.norm(axes[:, 2] * radii_m) + CELL_M / 2
        # Cells are sorted by height first, so floor and ceiling are skipped at no cost.
        heights_m = (centre_m[2] + np.array([-reach_m, reach_m])).astype(np.float32)
        first, last = np.searchsorted(self.cell_centres_m[2], heights_m)
        centres = to_ball @ (self.cell_centres_m[:, first:last] - centre_m.astype(np.float32)[:, None])
        half_cell = np.abs(to_ball).sum(axis=1, keepdims=True) * (CELL_M / 2)
        near = np.flatnonzero(_length_squared(np.maximum(np.abs(centres) - half_cell, 0)) <= 1)

        sizes = self.cell_sizes[first + near]
        rows = np.repeat(self._starts[first + near] - (sizes.cumsum() - sizes), sizes)
        rows += np.arange(len(rows))
        points = self._points.take(rows)
        per_step = to_ball * STEP_M
        steps = np.array([(points >> shift).astype(np.uint8) for shift in (0, 8, 16)]).astype(np.float32)
        ball = per_step @ steps
        ball += np.repeat(centres[:, near] - 127.5 * per_step.sum(axis=1, keepdims=True), sizes, axis=1)
        inside = np.flatnonzero(_length_squared(ball) <= 1)
        return ball.take(inside, axis=1), (points.take(inside) >> 24).astype(np.uint8)


def _length_squared(vectors: Floats) -> Floats:
    squared: Floats = np.einsum("ij,ij->j", vectors, vectors)
    return squared


def _pack(cloud: Cloud, corner_m: Floats) -> Ints:
    """From the lowest byte: the steps in x, y and z, the label, and four bytes of the cell's number."""
    steps = (cloud.xyz - corner_m[:, None]) / STEP_M
    covered = ((steps >= 0) & (steps < 256 * np.array(CELLS[::-1])[:, None])).all(axis=0)
    kept = slice(None) if covered.all() else covered
    x, y, z = steps[:, kept].astype(np.int32).view(np.uint32)
    halves = np.empty((len(x), 2), "<u4")
    halves[:, 0] = x & 255 | (y & 255) << 8 | (z & 255) << 16
    if cloud.labels is not None:
        halves[:, 0] |= cloud.labels[kept].astype(np.uint32) << 24
    halves[:, 1] = ((z >> 8) * CELLS[1] + (y >> 8)) * CELLS[2] + (x >> 8)
    return halves.view("<u8")[:, 0]
