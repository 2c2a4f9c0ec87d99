"""What each receiver would hear in free space: a plane wave across its antennas, and power that falls with distance.

This has a dozen numbers for a receiver, where a radio map has thousands. Labels can bend to suit a map, but the
bearings from known positions meet only if the labels are right.
"""

import numpy as np
import torch
from torch import Tensor, nn

from edge.arrays import Array, Floats, Ints, batches, distances_m, unfolded
from edge.fingerprint.arrival import FIRST_ARRIVAL
from edge.fingerprint.extractor import ANTENNAS
from edge.fingerprint.products import unpack
from edge.fingerprint.samples import Samples
from edge.learning.smoother import Path
from edge.radio_map.physics import decades, fit_plane_waves, towards
from edge.radio_map.radios import Radio
from trainer.cells import Cells

_LOSS_DB_PER_DECADE, _LOSS_PRIOR_WEIGHT = 22.0, 2e-4
_CEILING_DB_PER_M = 1.3
_SPREAD_DB, _FREEDOM = 3.0, 6.0
_RATES = {"antennas_rad": 0.25, "phases_rad": 0.06, "log_sharpness": 0.08, "doubt": 0.08}
_RATES |= {"gain_db": 0.15, "loss_db": 0.15, "ceiling_db": 0.07, "log_spread": 0.03}
_STEPS, _WINDOWS_A_STEP = 30, 128
_CANDIDATES, _REACH_M = 128, 1.0  # cells near its label, among which a window may lie
_SOFTNESS = 0.5  # summing over places in full would reward labels that spread over the whole floor
_LEAST_FOR_A_WAVE, _CLEAR_LOG_SHARPNESS = 20, 0.7
_VALUES_AT_A_TIME = 300_000


class FreeSpace(nn.Module):
    """For one view's windows of a day, and R receivers that all have a position.

    Args:
        gain_db: (R,) to start from: see `even_gains_db`.
    """

    def __init__(self, day: Samples, radios: list[Radio], cells: Cells, gain_db: Floats) -> None:
        super().__init__()
        self._day, self._radios, self._cells, count = day, radios, cells, len(radios)
        self._towards, self._decades, self._rise_m = map(_tensor, _geometry(radios, cells))
        directions, power_dbm = day.features[..., FIRST_ARRIVAL].swapaxes(0, 1), day.features[..., -1:].swapaxes(0, 1)
        self._directions, self._power_dbm = _tensor(directions), _tensor(power_dbm)
        self._has_direction, self._has_power = torch.zeros(count, len(day), 1), _tensor(np.isfinite(power_dbm))
        self._cores = _tensor(np.array([radio.cores for radio in radios]))
        self._middle = torch.zeros(count, 1, 2)  # the bearing at which the phases are given, so that they hold still
        self.antennas_rad = nn.Parameter(torch.zeros(count, ANTENNAS, 2))
        self.phases_rad = nn.Parameter(torch.zeros(count, 1, ANTENNAS))
        self.log_sharpness = nn.Parameter(torch.zeros(count, 1, 1))
        self.doubt = nn.Parameter(torch.zeros(count, 1, 1))
        self.gain_db = nn.Parameter(_tensor(gain_db[:, None]))
        self.loss_db = nn.Parameter(torch.full((count, 1), _LOSS_DB_PER_DECADE))
        self.ceiling_db = nn.Parameter(torch.tensor(_CEILING_DB_PER_M))
        self.log_spread = nn.Parameter(torch.tensor(_SPREAD_DB).log())

    @property
    def clear_bearings(self) -> int:
        """How many receivers mostly hear a wave that comes straight from the device."""
        return int(
            ((self.log_sharpness.flatten() > _CLEAR_LOG_SHARPNESS) & self._has_direction.flatten(1).any(dim=1)).sum()
        )

    @torch.no_grad()
    def search_waves(self, path: Path) -> None:
        """Start anew from the waves that suit these labels best. Until then, only the power counts."""
        for index, radio in enumerate(self._radios):
            directions = self._day.features[:, index, FIRST_ARRIVAL]
            known = np.isfinite(directions[:, 0])
            beside = known & (np.array(radio.rises_m)[path.floor] == 0)
            if radio.cores.sum() < 2 or beside.sum() < _LEAST_FOR_A_WAVE or radio.position_m is None:
                continue
            xy_m, heard, position_m = path.xy_m[beside], unpack(directions[beside]), radio.position_m[:2]
            [wave] = fit_plane_waves(xy_m, heard, position_m[None], radio.wavelength_m)
            phases_rad = np.angle(np.linalg.eigh((heard * wave.products(xy_m).conj()).sum(axis=0))[1][:, -1])
            middle = towards(xy_m, position_m).mean(axis=0)
            self._middle[index], self._has_direction[index, :, 0] = _tensor(middle), _tensor(known)
            self.antennas_rad[index] = _tensor(wave.antennas_rad)
            self.phases_rad[index] = _tensor(phases_rad + wave.antennas_rad @ middle)
        self.log_sharpness[:], self.doubt[:] = 1.5, -1.0

    def refine(self, path: Path, rng: np.random.Generator) -> None:
        """Climb the likelihood, with each window free to lie anywhere near its label."""
        optimizer = torch.optim.Adam(
            [{"params": [getattr(self, name)], "lr": rate} for name, rate in _RATES.items()],
            betas=(0.8, 0.95),
            fused=True,
        )
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, _STEPS)
        for _ in range(_STEPS):
            rows = rng.permutation(len(self._day))[:_WINDOWS_A_STEP]
            apart_m = distances_m(unfolded(path.xy_m[rows], path.floor[rows]), self._cells.place_m)
            near = np.argpartition(apart_m, min(_CANDIDATES, apart_m.shape[1]) - 1)[:, :_CANDIDATES]
            prior = self._cells.log_prior[near] - (np.take_along_axis(apart_m, near, 1) / _REACH_M) ** 2 / 2
            logits = self._log_likelihood(rows, torch.from_numpy(near)) + _tensor(prior)
            loss = -_SOFTNESS * (logits / _SOFTNESS).logsumexp(dim=1).mean()
            optimizer.zero_grad()
            (loss + _LOSS_PRIOR_WEIGHT * ((self.loss_db - _LOSS_DB_PER_DECADE) ** 2).sum()).backward()
            optimizer.step()
            schedule.step()

    @torch.no_grad()
    def log_likelihood(self) -> Floats:
        """(windows, cells)."""
        size = max(1, _VALUES_AT_A_TIME // self._decades.numel())
        return np.vstack([self._log_likelihood(rows).numpy() for rows in batches(np.ones(len(self._day), bool), size)])

    def _log_likelihood(self, rows: Ints | slice, cells: Tensor | None = None) -> Tensor:
        """(rows, all cells), or at each row's own `cells` (rows, n)."""
        angle = (self._towards - self._middle) @ self.antennas_rad.mT + self.phases_rad
        real, imaginary = angle.cos() * self._cores[:, None], angle.sin() * self._cores[:, None]
        # As `pack` has it: the real plus the imaginary part of each product.
        expected = (real + imaginary)[..., None] * real[..., None, :] + (imaginary - real)[..., None] * imaginary[
            ..., None, :
        ]
        antennas = self._cores.sum(dim=1)[:, None, None]
        likeness = self._directions[:, rows] @ expected.flatten(2).mT
        mean_dbm = (self.gain_db - self.loss_db * self._decades - self.ceiling_db * self._rise_m)[:, None]
        if cells is not None:
            likeness = likeness.gather(2, cells.expand(len(likeness), -1, -1))
            mean_dbm = mean_dbm[:, 0].index_select(1, cells.flatten()).view_as(likeness)
        # An angular Gaussian around the wave, mixed with a uniform law; and Student's t.
        sharpness, doubt = self.log_sharpness.exp(), self.doubt.sigmoid()
        energy = 1 + sharpness * (1 - likeness / antennas).clamp(0, 1)
        density = ((antennas - 1) * sharpness.log1p() - antennas * energy.log()).exp()
        miss = (self._power_dbm[:, rows] - mean_dbm) / self.log_spread.exp()
        of_power = -(_FREEDOM + 1) / 2 * (miss * miss / _FREEDOM).log1p() - self.log_spread
        of_direction = (doubt + (1 - doubt) * density).log()
        return (of_direction * self._has_direction[:, rows] + of_power * self._has_power[:, rows]).sum(dim=0)


def even_gains_db(day: Samples, radios: list[Radio], cells: Cells) -> Floats:
    """(R,) the receivers' gains if the day had covered the floor evenly. NaN for one without an RSSI."""
    _, apart, rise_m = _geometry(radios, cells)
    loss_db = np.average(_LOSS_DB_PER_DECADE * apart + _CEILING_DB_PER_M * rise_m, 1, np.exp(cells.log_prior))
    gains_db: Floats = np.ma.masked_invalid(day.features[..., -1]).mean(axis=0).filled(np.nan) + loss_db
    return gains_db


def _geometry(radios: list[Radio], cells: Cells) -> tuple[Floats, Floats, Floats]:
    """From each receiver to each cell: the bearing (R, C, 2), the distance in decades (R, C), and the rise (R, C)."""
    rise_m = np.array([radio.rises_m for radio in radios])[:, cells.floor]
    positions_m = np.array([radio.position_m[:2] for radio in radios if radio.position_m is not None])
    bearings = [
        towards(cells.xy_m, position_m, rise[:, None]) for position_m, rise in zip(positions_m, rise_m, strict=True)
    ]
    return np.array(bearings), decades(cells.xy_m, positions_m, rise_m.T).T, rise_m


def _tensor(array: Array) -> Tensor:
    return torch.tensor(np.nan_to_num(array), dtype=torch.float32)
