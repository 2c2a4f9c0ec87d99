"""Simulated changes of a room, applied to real fingerprints: two rounds alone show too few to learn from."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats
from edge.fingerprint.arrival import DIRECTIONS, FIRST_ARRIVAL, SHARES
from edge.fingerprint.extractor import ANTENNAS
from edge.fingerprint.products import PRODUCTS, products
from edge.radio_map.radios import Radio
from trainer.default.basis import SHADOWS

_GAIN_DB = 2.5
_OBSTACLE_RADIUS_M = (0.15, 0.5)
_PENUMBRA_M = 0.15  # about the radius of a Fresnel zone
_METAL_LOSS_DB, _OTHER_LOSS_DB = (8.0, 25.0), (0.0, 5.0)


@dataclass(frozen=True)
class Obstacle:
    """An upright cylinder that weakens the direct path behind it."""

    centre_m: Floats
    radius_m: float
    metal: bool
    loss_db: float

    @staticmethod
    def random(floor_m: Floats, rng: np.random.Generator) -> Obstacle:
        metal = bool(rng.random() < 0.6)
        loss_db = rng.uniform(*(_METAL_LOSS_DB if metal else _OTHER_LOSS_DB))
        return Obstacle(rng.choice(floor_m) + rng.normal(0, 0.5, 2), rng.uniform(*_OBSTACLE_RADIUS_M), metal, loss_db)

    def shade(self, xy_m: Floats, receivers_m: Floats) -> Floats:
        """(receivers, n): the share of each link's Fresnel zone that it covers."""
        link_m, to_centre_m = xy_m - receivers_m[:, None], (self.centre_m - receivers_m)[:, None]
        along = (np.vecdot(link_m, to_centre_m) / (np.vecdot(link_m, link_m) + 1e-6)).clip(0, 1)
        miss_m = np.linalg.norm(to_centre_m - along[..., None] * link_m, axis=2)
        covered: Floats = (0.5 + (self.radius_m - miss_m) / (2 * _PENUMBRA_M)).clip(0, 1)
        return covered

    def shadows(self, xy_m: Floats, receivers_m: Floats) -> Floats:
        """(receivers, SHADOWS, n): what a scan would show of it."""
        kind = np.arange(SHADOWS) == (0 if self.metal else 1)
        shadows: Floats = self.shade(xy_m, receivers_m)[:, None] * kind[:, None]
        return shadows


def obstructed(features: Floats, loss_db: Floats, radios: list[Radio], rng: np.random.Generator) -> Floats:
    """Fingerprints (n, receivers, size) whose direct paths lose `loss_db` (n, receivers), so that echoes lead."""
    changed, left = features.copy(), 10 ** (-loss_db / 10)
    cores = np.array([radio.cores for radio in radios])
    echo = (rng.normal(size=(*loss_db.shape, ANTENNAS, 2)) @ [1, 1j]) * cores
    echo_products = products((echo / np.linalg.norm(echo, axis=2, keepdims=True))[..., None])
    for window, echo_share in enumerate((0.1, 0.4)):
        span = slice(FIRST_ARRIVAL.start + window * PRODUCTS, FIRST_ARRIVAL.stop + window * PRODUCTS)
        direct = (left / (left + echo_share * (1 - left)))[..., None]
        changed[..., span] = direct * features[..., span] + (1 - direct) * echo_products
    # The direct path brings about two thirds of the power, and nearly all of that in the first two windows.
    drop_db = 10 * np.log10(0.35 + 0.65 * left)
    changed[..., -1] += drop_db
    changed[..., DIRECTIONS:-1] += drop_db[..., None] * np.where(np.arange(SHARES) < 2, 0.4, -0.8)
    return changed


def regained(features: Floats, rng: np.random.Generator) -> Floats:
    """Fingerprints (n, receivers, size) from receivers whose gains have drifted, or that were replaced."""
    changed = features.copy()
    changed[..., -1] += rng.normal(0, _GAIN_DB, features.shape[1])
    return changed
