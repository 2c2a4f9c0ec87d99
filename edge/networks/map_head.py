"""The default recipe's network: a radio map as the head, and smooth corrections to it as the parameters.

Arrays, for R receivers and C cells:
    whitening0, ... (R, 16, C): the inverse of each window's expected products, scaled to a least eigenvalue of 1.
    log_norm (R, WINDOWS, C): what makes that a density, relative to one that is the same in all directions.
    expected (R, 16, C): the first arrival's expected products.
    antennas (R,): 0 for a receiver with one antenna, which tells no direction.
    level_mix (R, LEVELS, LEVELS): makes the windows' shares and the RSSI independent. A fade moves them together.
    level_mean, level_spread (R, LEVELS, C): of those mixed levels [dB].
    has_rssi (R,): 0 for a receiver that reported none in the survey.
    basis (R, functions, C): what the corrections are made of.
"""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from edge.fingerprint.arrival import DIRECTIONS, LEVELS, SHARES, WINDOWS
from edge.fingerprint.products import PRODUCTS
from edge.networks.network import Arrays

# The flat parameters start with the logarithms of how much each kind of evidence counts: see `_Weights`.
WEIGHT_SIZES = (1, 1, SHARES, 1)
# Then come the coefficients (R, fields, functions) of each receiver's corrections: see `_Fields`.
FIELD_SIZES = (SHARES, 1, 1, 1)

_SHARE_FREEDOM = 10.0  # degrees of freedom of the Student-t laws: a body in the way must not decide a position
_POWER_FREEDOM = 12.0
_OTHER_PHONE_DB = 8.0  # the spread of transmit powers
_OTHER_PHONE_LOG_ODDS = -2.5
_LEAST_ENERGY = 0.8  # pooled products are not quite positive definite


class _Weights(NamedTuple):
    first_arrival: Tensor
    echoes: Tensor  # one for all later windows, which saves logarithms: they take most of the time
    shares: Tensor
    power: Tensor


class _Fields(NamedTuple):
    """Each is (R, its size, C)."""

    shares: Tensor  # added to the means, in units of their spread
    power: Tensor
    power_log_variance: Tensor
    doubt: Tensor  # the log odds that the direction says nothing here, as when the direct path is blocked


class MapHead:
    """One logit per cell: the log-likelihood of the features, summed over the receivers that heard them.

    A window's products follow a complex angular Gaussian law around those that the map expects. It is sharp where one
    path dominates and flat where echoes do, and it is linear in the features up to one logarithm.
    """

    def prepare(self, arrays: Arrays, parameters: Tensor) -> Arrays:
        weights, fields = _unflatten(parameters, arrays["basis"])
        spread = arrays["level_spread"]
        mean = arrays["level_mean"] + spread * torch.cat([fields.shares, fields.power], dim=1)
        share_mean, precision = mean[:, :SHARES], weights.shares[:, None] / spread[:, :SHARES] ** 2
        constant = (precision * share_mean**2).sum(1, keepdim=True)
        bias = (_by_window(weights) * arrays["log_norm"]).sum(1)
        log_variance = 2 * spread[:, SHARES].log() + fields.power_log_variance[:, 0]
        # What a receiver adds for hearing a direction, the shares and the power, whatever their values.
        fixed = (-_softplus(-fields.doubt[:, 0]), -(weights.shares[:, None] * spread[:, :SHARES].log()).sum(1))
        return {
            "first_weight": arrays["antennas"][:, None, None] * weights.first_arrival,
            "echo_weight": arrays["antennas"][:, None, None] * weights.echoes,
            "direction_bias": bias - fields.doubt[:, 0],
            "share_form": torch.cat([precision, -2 * precision * share_mean, constant], dim=1),
            "power_mean": mean[:, SHARES],
            "power_precision": (-log_variance).exp(),
            "power_weight": weights.power,
            "fixed": torch.cat([*fixed, -weights.power * log_variance / 2]),
            "usual_energy": (arrays["whitening0"] * arrays["expected"]).sum(1).clamp(min=1),
        }

    def locate(self, arrays: Arrays, features: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        windows, shares, power = _parts(features, arrays["level_mix"])
        has_direction, has_shares, has_power = _heard(arrays, heard)
        first, *echoes = (  # (R, points, C) each
            (windows[:, window] @ arrays[f"whitening{window}"]).clamp(min=_LEAST_ENERGY) for window in range(WINDOWS)
        )
        weighted = arrays["first_weight"] * first.log() + arrays["echo_weight"] * reduce(torch.mul, echoes).log()
        trust = arrays["direction_bias"][:, None] - weighted
        share_error = torch.cat([shares**2, shares, torch.ones_like(power)], dim=2) @ arrays["share_form"]
        total = _summed(has_direction * _softplus(trust) - has_shares * _student(share_error.relu(), _SHARE_FREEDOM))
        total = total + torch.cat([has_direction, has_shares, has_power])[..., 0].T @ arrays["fixed"]

        # Either the phone is as loud as the one that surveyed, or all receivers hear it louder by one unknown amount.
        miss_db, precision = power - arrays["power_mean"][:, None], has_power * arrays["power_precision"][:, None]
        pull, sureness = precision * miss_db, has_power[..., 0].T @ arrays["power_precision"] + _OTHER_PHONE_DB**-2
        power_error = pull * miss_db
        same = -_summed(_student(power_error, _POWER_FREEDOM))
        offset_db = _summed(pull) / sureness
        other = (offset_db**2 * sureness - _summed(power_error) - (sureness * _OTHER_PHONE_DB**2).log()) / 2
        total = total + arrays["power_weight"] * (same + _softplus(other - same + _OTHER_PHONE_LOG_ODDS))

        best = total.argmax(dim=1)[None, :, None].expand(power.shape)
        usual = arrays["usual_energy"].gather(1, best[..., 0])[..., None]
        turned = has_direction * (first.gather(2, best) / usual)
        level = precision.gather(2, best) * (miss_db.gather(2, best) - offset_db[None].gather(2, best[:1])) ** 2
        return total, torch.cat([turned, level], dim=2).transpose(0, 1)

    def support_loss(self, arrays: Arrays, parameters: Tensor, features: Tensor, heard: Tensor, xy_m: Tensor) -> Tensor:
        cell = ((xy_m[:, None] - arrays["cells_m"]) ** 2).sum(2).argmin(dim=1)

        def here(name: str) -> Tensor:
            return arrays[name].index_select(-1, cell)

        weights, fields = _unflatten(parameters, here("basis"))
        # The points go last, where the cells are.
        windows, shares, power = (part.transpose(-1, -2) for part in _parts(features, arrays["level_mix"]))
        has_direction, has_shares, has_power = (part[..., 0] for part in _heard(arrays, heard))
        whitening = torch.stack([here(f"whitening{window}") for window in range(WINDOWS)], dim=1)
        energy = (windows * whitening).sum(2).clamp(min=_LEAST_ENERGY)
        fit = _by_window(weights) * (here("log_norm") - arrays["antennas"][:, None, None] * energy.log())
        doubt = fields.doubt[:, 0]
        direction = _softplus(-doubt) - _softplus(fit.sum(1).detach() - doubt)
        miss = (torch.cat([shares, power], dim=1) - here("level_mean")) / here("level_spread")
        share_loss = _student(((miss[:, :SHARES] - fields.shares) ** 2).sum(1), _SHARE_FREEDOM)
        power_error, log_variance = (miss[:, SHARES] - fields.power[:, 0]) ** 2, fields.power_log_variance[:, 0]
        # The mean is fitted at a fixed variance: as that shrinks, steps of a fixed size would overshoot.
        spread_loss = _student(power_error.detach() * (-log_variance).exp(), _POWER_FREEDOM) + log_variance / 2
        power_loss = _student(power_error, _POWER_FREEDOM) + spread_loss
        return (has_direction * direction + has_shares * share_loss + has_power * power_loss).sum(0)


def _unflatten(parameters: Tensor, basis: Tensor) -> tuple[_Weights, _Fields]:
    weights = parameters[: sum(WEIGHT_SIZES)].exp().split(WEIGHT_SIZES)
    coefficients = parameters[sum(WEIGHT_SIZES) :].reshape(basis.shape[0], sum(FIELD_SIZES), basis.shape[1])
    return _Weights(*weights), _Fields(*(coefficients @ basis).split(FIELD_SIZES, dim=1))


def _by_window(weights: _Weights) -> Tensor:
    """(WINDOWS, 1)."""
    return torch.cat([weights.first_arrival, *[weights.echoes] * (WINDOWS - 1)])[:, None]


def _summed(by_receiver: Tensor) -> Tensor:
    """(R, points, C) to (points, C), as a product: ONNX Runtime is slow to reduce over a first axis."""
    return (by_receiver.new_ones(1, len(by_receiver)) @ by_receiver.flatten(1)).reshape(by_receiver.shape[1:])


def _parts(features: Tensor, level_mix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Receivers first: the products (R, WINDOWS, points, 16), shares (R, points, SHARES) and RSSI (R, points, 1)."""
    directions, levels = features.transpose(0, 1).split([DIRECTIONS, LEVELS], dim=2)
    shares, power = (levels @ level_mix).split([SHARES, LEVELS - SHARES], dim=2)
    return directions.unflatten(2, (WINDOWS, PRODUCTS)).transpose(1, 2), shares, power


def _heard(arrays: Arrays, heard: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(R, points, 1) each: whether a direction, the shares and the RSSI were heard, of those that the map has."""
    direction, shares, power = (heard[..., index].T[..., None] for index in (0, DIRECTIONS, DIRECTIONS + SHARES))
    return direction * arrays["antennas"].sign()[:, None, None], shares, power * arrays["has_rssi"][:, None, None]


def _student(squared_error: Tensor, freedom: float) -> Tensor:
    """Half the squared error while it is small, and then only its logarithm."""
    return (freedom + 1) / 2 * (1 + squared_error * (1 / freedom)).log()


def _softplus(values: Tensor) -> Tensor:
    """In operators that ONNX Runtime vectorizes, which its own Softplus is not."""
    capped = values.clamp(max=30)
    return (1 + capped.exp()).log() + (values - capped)
