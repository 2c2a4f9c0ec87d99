"""The default recipe's network: a radio map as the head, and smooth corrections to it as the parameters.

Its arrays are a `RadioMap` and a `basis` (R, functions, C), for R receivers and C cells.
"""

import math
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from edge.fingerprint.arrival import DIRECTIONS, LEVELS, SHARES, WINDOWS
from edge.fingerprint.products import PRODUCTS
from edge.networks.network import Arrays
from edge.radio_map.arrays import BY_CELL, RadioMap

# The flat parameters start with the logarithms of how much each kind of evidence counts: see `_Weights`.
WEIGHT_SIZES = (1, 1, SHARES, 1)
# Then come the coefficients (R, fields, functions) of each receiver's corrections: see `_Corrections`.
FIELD_SIZES = (SHARES, 1, 1, 1)

_SHARE_FREEDOM = 10.0  # degrees of freedom of the Student-t laws: a body in the way must not decide a position
_POWER_FREEDOM = 12.0
_OTHER_PHONE_DB = 8.0  # the spread of transmit powers
_OTHER_PHONE_LOG_ODDS = -2.5
_MOST_NATS = 80.0  # that one direction can give; float32 holds no larger exponential
_LEAST_ENERGY = 0.8  # pooled products are not quite positive definite


class _Weights(NamedTuple):
    first_arrival: Tensor
    echoes: Tensor  # one for all later windows, which saves logarithms: they take most of the time
    shares: Tensor
    power: Tensor


class _Corrections(NamedTuple):
    """Each is (R, its size, C)."""

    shares: Tensor  # added to the means, in units of their spread
    power: Tensor
    power_log_variance: Tensor
    doubt: Tensor  # the log odds that the direction says nothing here, as when the direct path is blocked


class _Laws(NamedTuple):
    """The corrected map, in the shapes that the terms need: at one point, each operator costs more than its sums."""

    first_weight: Tensor  # (R, 1, 1)
    echo_weight: Tensor
    direction_bias: Tensor  # (R, 1, C)
    share_form: Tensor  # (R, 2 SHARES + 1, C): a polynomial in the shares
    power_mean: Tensor  # (R, 1, C)
    power_precision: Tensor
    power_weight: Tensor  # (1,)
    normalizers: Tensor  # (3 R, C): what each of a receiver's three terms adds, whatever it hears
    usual_energy: Tensor  # (R, 1, C)
    mapped: Tensor  # (R, 3): whether the map has a receiver's direction, shares and power


class _Heard(NamedTuple):
    """Features, with the receivers first."""

    windows: list[Tensor]  # (R, points, 16) each
    shares: Tensor  # (R, points, SHARES)
    power: Tensor  # (R, points, 1)
    counts: Tensor  # (points, R, 3): how much the direction, the shares and the power count; 0 if unheard or unmapped


class MapHead:
    """One logit per cell: the log-likelihood of direction, shares and power, summed over the receivers."""

    def prepare(self, arrays: Arrays, parameters: Tensor) -> Arrays:
        return _laws(RadioMap.among(arrays), *_unflatten(parameters, arrays["basis"]))._asdict()

    def locate(self, arrays: Arrays, features: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        radio_map, laws = RadioMap.among(arrays), _Laws(*(arrays[name] for name in _Laws._fields))
        seen = _heard(radio_map, laws, features, heard)
        of_direction, of_shares, of_power = seen.counts.mT.split(1, dim=-2)
        energies, miss_db = _energies(radio_map, seen), seen.power - laws.power_mean
        power = _power_of_any_phone(miss_db, laws.power_precision, of_power)
        total = _summed(of_direction, _direction_term(laws, energies)) + _summed(of_shares, _share_term(laws, seen))
        total = (total + laws.power_weight * power).squeeze(-2) + seen.counts.flatten(-2) @ laws.normalizers

        best = total.argmax(dim=-1, keepdim=True).unsqueeze(-3).expand(seen.power.shape)
        misfit = energies[0].gather(-1, best) / laws.usual_energy.expand(miss_db.shape).gather(-1, best)
        return total, misfit.transpose(-3, -2) * seen.counts[..., :1]

    def locate_parts(self, arrays: Arrays, features: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        """`locate` with an axis of parts in front, and with the tables that it reads as (parts, R, C, their size)."""
        tables = {name: arrays[name].mT for name in BY_CELL}
        return self.locate(arrays | tables | {"normalizers": tables["normalizers"].flatten(1, 2)}, features, heard)

    def support_loss(self, arrays: Arrays, parameters: Tensor, features: Tensor, heard: Tensor, xy_m: Tensor) -> Tensor:
        """Minus the same terms, at each point's own cell."""
        cells = ((xy_m[:, None] - arrays["cells_m"]) ** 2).sum(2).argmin(dim=1)
        radio_map = RadioMap.among(arrays).at(cells)
        weights, corrections = _unflatten(parameters, arrays["basis"][..., cells])
        # Corrections learn at one rate, however little the levels count towards a position.
        unweighted = (torch.ones_like(each) for each in (weights.shares, weights.power))
        laws = _laws(
            radio_map, _Weights(weights.first_arrival.detach(), weights.echoes.detach(), *unweighted), corrections
        )
        seen = _heard(radio_map, laws, features, heard)
        miss_db = seen.power - laws.power_mean
        # The mean is fitted at the map's variance: as the corrected one shrinks, steps of a fixed size would overshoot.
        power = _power_term(miss_db**2 / radio_map.level_spread[:, SHARES:] ** 2)
        power = power + _power_term(miss_db.detach() ** 2 * laws.power_precision)
        terms = torch.stack([_direction_term(laws, _energies(radio_map, seen)), _share_term(laws, seen), power], dim=1)
        by_cell = (seen.counts.permute(1, 2, 0)[..., None] * terms).sum((0, 1))
        by_cell = by_cell + seen.counts.flatten(1) @ laws.normalizers
        return -(by_cell * torch.eye(cells.shape[0], device=cells.device)).sum(1)


def _energies(radio_map: RadioMap[Tensor], seen: _Heard) -> list[Tensor]:
    """(R, points, C) for each window: 1 if it comes from the expected direction, and more the further off it is."""
    pairs = zip(seen.windows, radio_map.whitening, strict=True)
    return [(products @ whitening).clamp(min=_LEAST_ENERGY) for products, whitening in pairs]


def _direction_term(laws: _Laws, energies: list[Tensor]) -> Tensor:
    """A complex angular Gaussian, sharp where one path dominates and flat where echoes do, mixed with a uniform law."""
    first, *echoes = energies
    weighted = laws.first_weight * first.log() + laws.echo_weight * reduce(torch.mul, echoes).log()
    return (1 + (laws.direction_bias - weighted).clamp(max=_MOST_NATS).exp()).log()


def _share_term(laws: _Laws, seen: _Heard) -> Tensor:
    """Student's t. One product gives 1 + the squared error / the degrees of freedom, for all cells."""
    monomials = torch.cat([seen.shares * seen.shares, seen.shares, seen.power * 0 + 1], dim=-1)
    return (monomials @ laws.share_form).clamp(min=1).log() * (-(_SHARE_FREEDOM + 1) / 2)


def _power_term(squared_error: Tensor) -> Tensor:
    """Student's t: minus half the squared error while that is small, and then only its logarithm."""
    return (1 + squared_error * (1 / _POWER_FREEDOM)).log() * (-(_POWER_FREEDOM + 1) / 2)


def _power_of_any_phone(miss_db: Tensor, precision: Tensor, counts: Tensor) -> Tensor:
    """Either the phone is as loud as the one that surveyed, or all receivers hear it louder by one unknown offset."""
    pull = miss_db * precision
    squared_error = pull * miss_db
    same = _summed(counts, _power_term(squared_error))
    sureness = _summed(counts, precision) + _OTHER_PHONE_DB**-2
    pulled = _summed(counts, pull)
    other = (pulled * pulled / sureness - _summed(counts, squared_error) - sureness.log()) * 0.5
    return same + _softplus(other - same + (_OTHER_PHONE_LOG_ODDS - math.log(_OTHER_PHONE_DB)))


def _laws(radio_map: RadioMap[Tensor], weights: _Weights, corrections: _Corrections) -> _Laws:
    spread, antennas = radio_map.level_spread, radio_map.antennas[:, None, None]
    mean = radio_map.level_mean + spread * torch.cat([corrections.shares, corrections.power], dim=1)
    share_mean, precision = mean[:, :SHARES], weights.shares[:, None] / spread[:, :SHARES] ** 2
    constant = (precision * share_mean**2).sum(1, keepdim=True) + _SHARE_FREEDOM
    by_window = torch.cat([weights.first_arrival, *[weights.echoes] * (WINDOWS - 1)])[:, None]
    log_variance = 2 * spread[:, SHARES:].log() + corrections.power_log_variance
    normalizers = (
        -_softplus(-corrections.doubt),
        -(weights.shares[:, None] * spread[:, :SHARES].log()).sum(1, keepdim=True),
        -weights.power * log_variance / 2,
    )
    return _Laws(
        first_weight=antennas * weights.first_arrival,
        echo_weight=antennas * weights.echoes,
        direction_bias=(by_window * radio_map.log_norm).sum(1, keepdim=True) - corrections.doubt,
        share_form=torch.cat([precision, -2 * precision * share_mean, constant], dim=1) / _SHARE_FREEDOM,
        power_mean=mean[:, SHARES:],
        power_precision=(-log_variance).exp(),
        power_weight=weights.power,
        normalizers=torch.cat(normalizers, dim=1).flatten(0, 1),
        usual_energy=(radio_map.whitening0 * radio_map.expected).sum(1, keepdim=True).clamp(min=1),
        mapped=torch.stack([radio_map.antennas.sign(), radio_map.has_rssi * 0 + 1, radio_map.has_rssi], dim=1),
    )


def _unflatten(parameters: Tensor, basis: Tensor) -> tuple[_Weights, _Corrections]:
    weights = parameters[: sum(WEIGHT_SIZES)].exp().split(WEIGHT_SIZES)
    coefficients = parameters[sum(WEIGHT_SIZES) :].reshape(basis.shape[0], sum(FIELD_SIZES), basis.shape[1])
    return _Weights(*weights), _Corrections(*(coefficients @ basis).split(FIELD_SIZES, dim=1))


def _heard(radio_map: RadioMap[Tensor], laws: _Laws, features: Tensor, heard: Tensor) -> _Heard:
    *windows, levels = features.transpose(-3, -2).split([PRODUCTS] * WINDOWS + [LEVELS], dim=-1)
    shares, power = (levels @ radio_map.level_mix).split([SHARES, LEVELS - SHARES], dim=-1)
    firsts = torch.tensor([0, DIRECTIONS, DIRECTIONS + SHARES], device=heard.device)
    return _Heard(windows, shares, power, heard.index_select(-1, firsts) * laws.mapped.unsqueeze(-3))


def _summed(counts: Tensor, by_receiver: Tensor) -> Tensor:
    """(R, points, C) to (points, 1, C), by counts (points, 1, R)."""
    return counts @ by_receiver.transpose(-3, -2)


def _softplus(values: Tensor) -> Tensor:
    """In operators that ONNX Runtime vectorizes, which its own Softplus is not."""
    capped = values.clamp(max=30)
    return (1 + capped.exp()).log() + (values - capped)
