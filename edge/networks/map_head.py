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

import math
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
_MOST_NATS = 80.0  # that one direction can give; float32 holds no larger exponential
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
        log_variance = 2 * spread[:, SHARES:].log() + fields.power_log_variance
        # What a receiver adds for hearing a direction, the shares and the power, whatever their values.
        fixed = (-_softplus(-fields.doubt), -(weights.shares[:, None] * spread[:, :SHARES].log()).sum(1, keepdim=True))
        share_form = torch.cat([precision, -2 * precision * share_mean, constant + _SHARE_FREEDOM], dim=1)
        # The shapes are those that `locate` needs: at one point, each operator costs more than its arithmetic.
        return {
            "first_weight": arrays["antennas"][:, None, None] * weights.first_arrival,
            "echo_weight": arrays["antennas"][:, None, None] * weights.echoes,
            "direction_bias": bias[:, None] - fields.doubt,
            "share_form": share_form / _SHARE_FREEDOM,
            "power_mean": mean[:, SHARES:],
            "power_precision": (-log_variance).exp(),
            "power_weight": weights.power,
            "fixed": torch.cat([*fixed, -weights.power * log_variance / 2], dim=1).flatten(0, 1),
            "usual_energy": (arrays["whitening0"] * arrays["expected"]).sum(1, keepdim=True).clamp(min=1),
            "mapped": _mapped(arrays),
        }

    def locate(self, arrays: Arrays, features: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        windows, shares, power = _parts(features, arrays["level_mix"])
        has = _heard(heard, arrays["mapped"])
        has_direction, has_shares, has_power = has.transpose(1, 2).split(1, dim=1)  # (points, 1, R) each
        first, *echoes = (  # (R, points, C) each
            (products @ arrays[f"whitening{window}"]).clamp(min=_LEAST_ENERGY)
            for window, products in enumerate(windows)
        )
        weighted = arrays["first_weight"] * first.log() + arrays["echo_weight"] * reduce(torch.mul, echoes).log()
        trust = (1 + (arrays["direction_bias"] - weighted).clamp(max=_MOST_NATS).exp()).log()
        share_fit = (torch.cat([shares * shares, shares, power * 0 + 1], dim=2) @ arrays["share_form"]).clamp(min=1)
        total = _summed(has_direction, trust) - _summed(has_shares * ((_SHARE_FREEDOM + 1) / 2), share_fit.log())

        # Either the phone is as loud as the one that surveyed, or all receivers hear it louder by one unknown amount.
        miss_db = power - arrays["power_mean"]
        power_error = (pull := miss_db * arrays["power_precision"]) * miss_db
        sureness = has_power @ arrays["power_precision"][:, 0] + _OTHER_PHONE_DB**-2
        same = _summed(has_power * (-(_POWER_FREEDOM + 1) / 2), (1 + power_error * (1 / _POWER_FREEDOM)).log())
        offset_db = (pulled := _summed(has_power, pull)) / sureness
        other = (offset_db * pulled - _summed(has_power, power_error) - sureness.log()) * 0.5
        either = same + _softplus(other - same + (_OTHER_PHONE_LOG_ODDS - math.log(_OTHER_PHONE_DB)))
        total = (total + arrays["power_weight"] * either)[:, 0] + has.flatten(1) @ arrays["fixed"]

        best = total.argmax(dim=1, keepdim=True)  # (points, 1)

        def at_best(by_receiver: Tensor) -> Tensor:
            return by_receiver.gather(2, best.expand(power.shape))

        usual, precision = (
            arrays[name].index_select(2, best[:, 0]).transpose(1, 2) for name in ("usual_energy", "power_precision")
        )
        miss_db = at_best(miss_db) - offset_db[:, 0].gather(1, best)
        misfit = torch.cat([at_best(first) / usual, precision * miss_db * miss_db], dim=2)
        return total, misfit.transpose(0, 1) * has[..., ::2]

    def support_loss(self, arrays: Arrays, parameters: Tensor, features: Tensor, heard: Tensor, xy_m: Tensor) -> Tensor:
        cell = ((xy_m[:, None] - arrays["cells_m"]) ** 2).sum(2).argmin(dim=1)

        def here(name: str) -> Tensor:
            return arrays[name].index_select(-1, cell)

        weights, fields = _unflatten(parameters, here("basis"))
        # The points go last, where the cells are.
        products, *levels = _parts(features, arrays["level_mix"])
        windows, shares, power = (part.transpose(-1, -2) for part in (torch.stack(products, dim=1), *levels))
        has_direction, has_shares, has_power = _heard(heard, _mapped(arrays)).permute(2, 1, 0)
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
        by_receiver: Tensor = has_direction * direction + has_shares * share_loss + has_power * power_loss
        return by_receiver.sum(0)


def _unflatten(parameters: Tensor, basis: Tensor) -> tuple[_Weights, _Fields]:
    weights = parameters[: sum(WEIGHT_SIZES)].exp().split(WEIGHT_SIZES)
    coefficients = parameters[sum(WEIGHT_SIZES) :].reshape(basis.shape[0], sum(FIELD_SIZES), basis.shape[1])
    return _Weights(*weights), _Fields(*(coefficients @ basis).split(FIELD_SIZES, dim=1))


def _by_window(weights: _Weights) -> Tensor:
    """(WINDOWS, 1)."""
    return torch.cat([weights.first_arrival, *[weights.echoes] * (WINDOWS - 1)])[:, None]


def _summed(weights: Tensor, by_receiver: Tensor) -> Tensor:
    """(R, points, C) to (points, 1, C), by weights (points, 1, R)."""
    return weights @ by_receiver.transpose(0, 1)


def _parts(features: Tensor, level_mix: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
    """Receivers first: each window's products (R, points, 16), shares (R, points, SHARES) and RSSI (R, points, 1)."""
    *windows, levels = features.transpose(0, 1).split([PRODUCTS] * WINDOWS + [LEVELS], dim=2)
    shares, power = (levels @ level_mix).split([SHARES, LEVELS - SHARES], dim=2)
    return windows, shares, power


def _mapped(arrays: Arrays) -> Tensor:
    """(R, 3): whether the map has a receiver's direction, shares and RSSI."""
    return torch.stack([arrays["antennas"].sign(), torch.ones_like(arrays["has_rssi"]), arrays["has_rssi"]], dim=1)


def _heard(heard: Tensor, mapped: Tensor) -> Tensor:
    """(points, R, 3): which of those were heard too."""
    return heard.index_select(2, torch.tensor([0, DIRECTIONS, DIRECTIONS + SHARES], device=heard.device)) * mapped


def _student(squared_error: Tensor, freedom: float) -> Tensor:
    """Half the squared error while it is small, and then only its logarithm."""
    return (freedom + 1) / 2 * (1 + squared_error * (1 / freedom)).log()


def _softplus(values: Tensor) -> Tensor:
    """In operators that ONNX Runtime vectorizes, which its own Softplus is not."""
    capped = values.clamp(max=30)
    return (1 + capped.exp()).log() + (values - capped)
