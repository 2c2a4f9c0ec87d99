"""What lies in the first Fresnel zone of each link: the environment descriptor of section II-C."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats, Ints
from trainer.scan.index import PointIndex

# For occupancy, a zone's cross-section is cut into two rings of eight equal parts, and its length into slices.
PARTS = 16
SLICE_M = 0.2
# Surfaces this few slices apart are one obstacle: a wall's two sides, or a cabinet's front and back.
OBSTACLE_SLICES = 4
OWN_HOUSING_M = 0.15  # what is this near to either end is the radio itself


class Zones(NamedTuple):
    """Both (positions, receivers, materials) float32."""

    proportions: Floats
    occupancy: Floats


@dataclass(frozen=True)
class Scan:
    """A scan in the site's frame. Receivers are in the site's order, and `materials` names the last axis of results.

    Positions are (n, 2) at the devices' height, or (n, 3).
    """

    index: PointIndex
    receivers_m: Floats  # (receivers, 3)
    materials: tuple[str, ...]
    device_height_m: float
    wavelength_m: float
    residual_m: float = 0.0

    def descriptors(self, xy_m: Floats) -> Floats:
        """(n, receivers, materials): each material's share of the points in the zone; all zero for an empty zone."""
        return self.zones(xy_m).proportions

    def occupancy(self, xy_m: Floats) -> Floats:
        """(n, receivers, materials): how many times over each material blocks the zone, however dense the scan.

        A wall across the whole zone gives 1, one across half of it 0.5, and two walls 2.
        """
        return self.zones(xy_m).occupancy

    def zones(self, xy_m: Floats) -> Zones:
        """Descriptors and occupancy together, for the cost of one."""
        positions_m = np.asarray(xy_m, float)
        if positions_m.shape[1] == 2:
            positions_m = np.column_stack([positions_m, np.full(len(positions_m), self.device_height_m)])
        counts, occupancy = np.zeros((2, len(positions_m), len(self.receivers_m), len(self.materials)), np.float32)
        for link in np.ndindex(counts.shape[:2]):
            centre_m, axes, radii_m = first_zone(positions_m[link[0]], self.receivers_m[link[1]], self.wavelength_m)
            ball, labels = self.index.within(centre_m, axes, radii_m)
            if len(labels):
                counts[link] = np.bincount(labels, minlength=len(self.materials))
                occupancy[link] = _blocked(ball, labels, float(radii_m[0]), len(self.materials))
        return Zones(counts / np.maximum(counts.sum(axis=2, keepdims=True), 1), occupancy)

    def zone_points(self, position_m: Floats, receiver: int) -> tuple[Floats, Ints]:
        """The points (n, 3) in the zone from one position (3,) to a receiver, and their materials (n,), to draw."""
        centre_m, axes, radii_m = first_zone(position_m, self.receivers_m[receiver], self.wavelength_m)
        ball, labels = self.index.within(centre_m, axes, radii_m)
        return centre_m + (ball.T * radii_m) @ axes, labels


def first_zone(start_m: Floats, end_m: Floats, wavelength_m: float) -> tuple[Floats, Floats, Floats]:
    """The ellipsoid of eq. 3 for n = 1: its centre (3,), its axes as rows (3, 3), the link's first, and their radii."""
    x, y, z = end_m - start_m
    azimuth, elevation = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
    east, north, level, up = np.cos(azimuth), np.sin(azimuth), np.cos(elevation), np.sin(elevation)
    axes = np.array([(east * level, north * level, up), (-north, east, 0), (-east * up, -north * up, level)])
    focus_m = np.sqrt(x * x + y * y + z * z) / 2
    long_m = focus_m + wavelength_m / 4
    short_m = np.sqrt(long_m**2 - focus_m**2)
    return (start_m + end_m) / 2, axes, np.array([long_m, short_m, short_m])


def _blocked(ball: Floats, labels: Ints, long_m: float, materials: int) -> Floats:
    """The obstacles (materials,) met on the way along the zone, averaged over the parts of its cross-section."""
    along2, left2, up2 = ball * ball
    # Four yes-or-no questions name the part: which ring, and which eighth of it.
    answers = (2 * (left2 + up2) > 1 - along2, left2 > up2, ball[1] > 0, ball[2] > 0)
    part = sum(answer * np.uint8(1 << bit) for bit, answer in enumerate(answers))
    # The first slices stay empty, so that every slice has some before it.
    slices = OBSTACLE_SLICES + int(2 * long_m / SLICE_M) + 3
    place = OBSTACLE_SLICES + 1 + ((ball[0] + 1) * (long_m / SLICE_M)).astype(np.int32)
    flat = (labels * np.int32(PARTS) + part) * slices + place
    filled = np.zeros((materials, PARTS, slices), bool)
    filled.ravel()[flat[np.abs(ball[0]) < 1 - OWN_HOUSING_M / long_m].astype(np.intp)] = True
    so_far = filled.cumsum(axis=2)
    # An obstacle begins at a filled slice that has only empty ones just before it.
    before = so_far[..., OBSTACLE_SLICES:-1] - so_far[..., : -OBSTACLE_SLICES - 1]
    begins = filled[..., OBSTACLE_SLICES + 1 :] & (before == 0)
    blocked: Floats = begins.sum(axis=2).mean(axis=1)
    return blocked
