"""What free space predicts about a receiver: a plane wave across its antennas, and power that falls with distance.

Neither needs the antennas' layout, nor even the receiver's position: both are fitted to the survey.
"""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Complexes, Floats, distances_m
from edge.fingerprint.extractor import ANTENNAS
from edge.radio_map.gaussian_process import Space
from edge.site import Site

_HEIGHT_APART_M = 0.5  # between a device and a receiver, roughly
_WIDEST_ARRAY_M = 0.22
_LOSS_DB_PER_DECADE = (13.0, 20.0, 28.0)
_MOST_WAVE_SAMPLES = 150
_WAVES_KEPT = 6


def receiver_positions(site: Site) -> list[Floats | None]:
    """Each receiver's position, where site.toml gives one."""
    return [np.array(each.position_m) if each.position_m else None for each in site.receivers.values()]


def towards(xy_m: Floats, receiver_m: Floats, rise_m: Floats | float = 0.0) -> Floats:
    """(n, 2): the horizontal part of the unit vector from a receiver to each place, `rise_m` of storeys away."""
    apart_m = xy_m - receiver_m[:2]
    unit: Floats = apart_m / np.sqrt((apart_m**2).sum(axis=1, keepdims=True) + _HEIGHT_APART_M**2 + rise_m**2)
    return unit


def flat_space(length_m: float) -> Space:
    return lambda xy_m: xy_m / length_m


def polar_space(receiver_m: Floats, angle_rad: float, log_range: float, rise_m: float = 0.0) -> Space:
    """Places on one ray from a receiver share a direction of arrival, and the shadow of any obstacle."""

    def space(xy_m: Floats) -> Floats:
        range_m = np.linalg.norm(xy_m - receiver_m[:2], axis=1) + _HEIGHT_APART_M + rise_m
        return np.column_stack([towards(xy_m, receiver_m, rise_m) / angle_rad, np.log(range_m) / log_range])

    return space


def candidate_positions(xy_m: Floats, side: int) -> Floats:
    """(side², 2): where a receiver that hears these places may stand."""
    steps = np.linspace(-0.9, 0.9, side) * max(np.ptp(xy_m, axis=0).max(), 2.0)
    grid_m: Floats = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) + (xy_m.min(0) + xy_m.max(0)) / 2
    return grid_m


def path_losses_db(xy_m: Floats, receivers_m: Floats, rise_m: float = 0.0) -> Floats:
    """(n, laws): the power at each place, up to a constant, for each receiver position (m, 2) and each decay."""
    apart = decades(xy_m, receivers_m, rise_m)
    return np.hstack([-loss_db * apart for loss_db in _LOSS_DB_PER_DECADE])


def decades(xy_m: Floats, receivers_m: Floats, rise_m: Floats | float = 0.0) -> Floats:
    """(n, m): the logarithm of the distance [m] between places and receivers."""
    apart: Floats = np.log10(distances_m(xy_m, receivers_m) ** 2 + 2 * _HEIGHT_APART_M**2 + rise_m**2) / 2
    return apart


@dataclass(frozen=True)
class PlaneWave:
    """A receiver's position (2,), and its antennas' offsets (4, 2) in radians of the carrier."""

    receiver_m: Floats
    antennas_rad: Floats
    rise_m: float = 0.0

    def products(self, xy_m: Floats) -> Complexes:
        """(n, 4, 4) of unit size: how the antenna products turn from place to place."""
        steering = np.exp(1j * (towards(xy_m, self.receiver_m, self.rise_m) @ self.antennas_rad.T).astype(np.float32))
        turning: Complexes = steering[:, :, None] * steering[:, None].conj()
        return turning


def fit_plane_waves(
    xy_m: Floats, products: Complexes, receivers_m: Floats, wavelength_m: float, rise_m: float = 0.0
) -> list[PlaneWave]:
    """The best few waves for first-arrival products (n, 4, 4), over the possible receiver positions (m, 2)."""
    rows = np.linspace(0, len(xy_m) - 1, min(len(xy_m), _MOST_WAVE_SAMPLES)).astype(int)
    xy_m, products = xy_m[rows], products[rows].astype(np.complex64)
    power = np.einsum("naa->a", products).real
    antennas = [int(antenna) for antenna in np.argsort(-power) if power[antenna] > 0]
    known = len(receivers_m) == 1
    step_rad = np.pi / (8 if known else 4)
    reach = int(2 * np.pi * _WIDEST_ARRAY_M / wavelength_m / step_rad)
    offsets_rad = (np.arange(-reach, reach + 1) * step_rad).astype(np.float32)
    fits = []
    for receiver_m in receivers_m:
        unit = towards(xy_m, receiver_m, rise_m).astype(np.float32)
        along_x, along_y = (np.exp(-1j * np.outer(offsets_rad, part)) for part in unit.T)
        for first in antennas if known else antennas[:1]:
            steering, antennas_rad = np.zeros((len(xy_m), ANTENNAS), np.complex64), np.zeros((ANTENNAS, 2))
            steering[:, first] = 1
            # Place each antenna in turn where it agrees best with those already placed.
            for antenna in [other for other in antennas if other != first] * 2:
                steering[:, antenna] = 0
                agreement = (along_x * (products[:, antenna] * steering).sum(axis=1)) @ along_y.T
                best = np.unravel_index(abs(agreement).argmax(), agreement.shape)
                antennas_rad[antenna] = offsets_rad[list(best)]
                steering[:, antenna] = np.exp(1j * (unit @ antennas_rad[antenna] + np.angle(agreement[best])))
            explained = np.einsum("na,nab,nb->", steering.conj(), products, steering).real
            fits.append((explained, PlaneWave(receiver_m, antennas_rad, rise_m)))
    return [wave for _, wave in sorted(fits, key=lambda fit: -fit[0])[: 1 if known else _WAVES_KEPT]]
