"""Gaussian-process regression of many features at once, averaged over kernels and noise levels by their evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt

import numpy as np

from edge.arrays import Floats, Ints, distances_m

# Turns places (n, 2) into the coordinates (n, d) in which a kernel's length is 1.
Space = Callable[[Floats], Floats]

_NOISE = np.geomspace(0.02, 20, 11)  # relative to the variance of the field
_LEVEL = 2.0  # the variance of the constant, and of each round's own: gains drift from day to day
_ROUND_LEVEL = 0.4
# The share of the field that is a round's own, and that of the noise which repeats at a place from round to round:
# it comes from echoes that change within centimetres, and must not be taken for a field that reaches the next point.
_SHARES = ((0.05, 0.6), (0.3, 0.2))
_SAME_PLACE_M = 0.1
_REPEATED = 0.7  # of that noise is expected again in a cell, which is wider than the place
_NEXT_ROUND = 0.7  # predictions are for this long after the last round, in rounds
_PRIOR_SAMPLES = 3.0  # the usual variance counts as this many samples, which steadies a fit to ten points
_NEGLIGIBLE = 0.05


def matern(distance: Floats) -> Floats:
    """The Matérn 3/2 correlation."""
    scaled = distance.astype(np.float32) * np.float32(np.sqrt(3))
    correlation: Floats = (1 + scaled) * np.exp(-scaled)
    return correlation


@lru_cache(16)
def _eigenpairs(matrix: bytes) -> tuple[Floats, Floats]:
    """Of a symmetric float32 matrix. They are kept, since receivers that heard the same places share most kernels."""
    entries = np.frombuffer(matrix, np.float32)
    return np.linalg.eigh(entries.reshape(isqrt(len(entries)), -1))


@dataclass(frozen=True)
class _Kernel:
    space: Space
    round_share: float
    place_share: float
    vectors: Floats  # (n, n) its eigenvectors, relative to the noise's correlation
    inverse: Floats  # (noise levels, n) the inverse of its eigenvalues plus each noise
    volume: Floats  # (noise levels, 1) the log-determinant of the inverse covariance


@dataclass(frozen=True)
class Prediction:
    """`mean` (places, groups, features) and `variance` (places, groups) of one more measurement."""

    mean: Floats
    variance: Floats


class Regression:
    """Samples at places (n, 2) in rounds (n,). Each kernel is decomposed once, for all features and noise levels.

    The features come in groups (n, groups, features) that share their kernel and variance, such as the products of
    one window. They must be centred on what is expected far from any sample. A sample's noise is divided by its
    `weight` (n,).
    """

    def __init__(
        self, xy_m: Floats, rounds: Ints, spaces: Sequence[Space], last_round: int, weight: Floats | float = 1.0
    ) -> None:
        self._xy_m, self._rounds, self._next = xy_m, rounds, last_round + _NEXT_ROUND
        self._several = len(np.unique(rounds)) > 1
        self._kernels = []
        self._crosses: dict[int, tuple[Floats, Floats]] = {}  # by kernel: some places, and their covariance with these
        for round_share, place_share in _SHARES if self._several else [(0.0, 0.0)]:
            whiten, noise_volume = self._whitening(place_share, np.broadcast_to(weight, len(xy_m)))
            times: np.ufunc = np.matmul if place_share else np.multiply
            for space in spaces:
                covariance = self._covariance(space, round_share, xy_m, rounds[:, None])
                values, vectors = _eigenpairs(times(whiten, times(whiten, covariance).T).astype(np.float32).tobytes())
                inverse = 1 / (values.astype(np.float64).clip(0) + _NOISE[:, None])
                volume = np.log(inverse).sum(axis=1, keepdims=True) - noise_volume
                vectors = whiten.T @ vectors if place_share else whiten * vectors
                self._kernels.append(_Kernel(space, round_share, place_share, vectors, inverse, volume))

    def _whitening(self, place_share: float, weight: Floats) -> tuple[Floats, float]:
        """The inverse root of the noise's covariance, as a column if that is diagonal, and its log-determinant."""
        if not place_share:
            return np.sqrt(weight, dtype=np.float32)[:, None], -float(np.log(weight).sum())
        root = np.linalg.cholesky(place_share * self._same_place(self._xy_m) + np.diag((1 - place_share) / weight))
        return np.linalg.inv(root).astype(np.float32), 2 * np.log(np.diag(root)).sum()

    def log_evidence(self, groups: Floats, usual_variance: float) -> Floats:
        """(groups,) how well each is explained, up to a constant."""
        evidence: Floats = np.logaddexp.reduce(self._fit(groups, usual_variance)[0].reshape(-1, groups.shape[1]))
        return evidence

    def predict(self, groups: Floats, usual_variance: float, at_m: Floats) -> Prediction:
        evidence, scale = self._fit(groups, usual_variance)
        weights = np.exp(evidence - evidence.max(axis=(0, 1)))
        weights *= weights.sum(axis=1, keepdims=True) > _NEGLIGIBLE * weights.sum(axis=1).max(axis=0)
        weights /= weights.sum(axis=(0, 1))
        mean = np.zeros((len(at_m), *groups.shape[1:]), np.float32)
        variance = np.zeros((len(at_m), groups.shape[1]), np.float32)
        same_place = self._same_place(at_m).astype(np.float32) if self._several else np.zeros(0)
        for number, (kernel, weight, field_variance) in enumerate(zip(self._kernels, weights, scale, strict=True)):
            if len(used := np.flatnonzero(weight.any(axis=0))):
                cross = self._cross(number, at_m)
                rotated = np.tensordot(kernel.vectors.T, groups[:, used], 1)
                solved = rotated * (kernel.inverse.T @ weight[:, used])[..., None]
                mean[:, used] += np.tensordot(cross, solved.astype(np.float32), 1)
                if kernel.place_share:
                    repeated = rotated * ((kernel.inverse.T * _NOISE) @ weight[:, used])[..., None]
                    near = same_place @ kernel.vectors * (kernel.place_share * _REPEATED)
                    mean[:, used] += np.tensordot(near, repeated.astype(np.float32), 1)
                unexplained = np.maximum(
                    1 + _LEVEL + _ROUND_LEVEL * self._several - cross**2 @ kernel.inverse.T.astype(np.float32), 0
                )
                variance += (unexplained + _NOISE) @ (weight * field_variance)
        return Prediction(mean, variance)

    def _cross(self, number: int, at_m: Floats) -> Floats:
        """(places, n) in a kernel's eigenvectors. It is kept, as each kind of feature asks for the same places."""
        if self._crosses.get(number, (None,))[0] is not at_m:
            kernel = self._kernels[number]
            self._crosses[number] = (
                at_m,
                self._covariance(kernel.space, kernel.round_share, at_m, self._next) @ kernel.vectors,
            )
        return self._crosses[number][1]

    def _fit(self, groups: Floats, usual_variance: float) -> tuple[Floats, Floats]:
        """The log-evidence and the field's variance, both (kernels, noise levels, groups)."""
        count, _, size = groups.shape
        usual, groups = (usual_variance / (1 + _NOISE))[:, None], groups.astype(np.float32)
        evidence, scale = [], []
        for kernel in self._kernels:
            squares = (np.tensordot(kernel.vectors.T, groups, 1) ** 2).mean(axis=2)
            scale.append((kernel.inverse @ squares + _PRIOR_SAMPLES * usual) / (count + _PRIOR_SAMPLES))
            volume = kernel.volume + _PRIOR_SAMPLES * np.log(usual)
            evidence.append((volume - (count + _PRIOR_SAMPLES) * np.log(scale[-1])) / 2)
        # A group's features are far from independent, so they count as two at most. Noise is usually near 1.
        return np.array(evidence) * min(size, 2) - (np.log(_NOISE)[:, None] / 1.5) ** 2 / 2, np.array(scale)

    def _same_place(self, xy_m: Floats) -> Floats:
        nearness: Floats = np.exp(-(np.minimum(distances_m(xy_m, self._xy_m) / _SAME_PLACE_M, 5) ** 2))
        return nearness

    def _covariance(self, space: Space, round_share: float, xy_m: Floats, rounds: Ints | float) -> Floats:
        field = matern(distances_m(space(xy_m), space(self._xy_m)))
        alike = np.exp(-abs(rounds - self._rounds)).astype(np.float32)
        covariance: Floats = field * (1 - round_share + round_share * alike) + _LEVEL
        return covariance + _ROUND_LEVEL * alike if self._several else covariance
