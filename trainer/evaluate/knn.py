"""Nearest neighbours, on amplitudes or on the antennas' phase differences."""

from collections.abc import Callable, Sequence

import numpy as np

from edge.arrays import Floats, Ints, distances_m
from edge.fingerprint.phase_differences import BANDS
from edge.fingerprint.samples import Samples
from trainer.evaluate.plan import SAME_PLACE_M
from trainer.rounds import Round

_NEIGHBOURS = (1, 2, 3, 5, 8, 12, 20, 35, 60)
_MOST_TRIED = 1000  # samples, to choose K by
_FLOOR_DB = -120.0  # for guard tones, which are zero

Form = Callable[[Floats], Floats]  # of the features (n, receivers, size)
AMPLITUDE_FORMS: tuple[Form, ...] = (lambda each: each, lambda each: 20 * np.log10(each + 10 ** (_FLOOR_DB / 20)))
# Band by band, or averaged over the channel, which leaves little but the direction.
PHASE_FORMS: tuple[Form, ...] = (lambda each: each, lambda each: each.reshape(len(each), -1, BANDS, 2).mean(axis=2))


def published_knn(known: Samples, features: Floats) -> Floats:
    """(n, 2): the mean place of the K nearest fingerprints. K is all of them, so that is their centroid."""
    form = AMPLITUDE_FORMS[0]
    nearest = np.argsort(distances_m(_flat(features, form), _flat(known.features, form)), axis=1)[:, : len(known)]
    mean_m: Floats = known.xy_m[nearest].mean(axis=1)
    return mean_m


class TunedKnn:
    """Weighted, over the training rounds and the support points.

    K and the features' form are chosen on the training rounds, by leaving out what the test leaves out: a whole
    round if it is tested at `seen_places`, and else a place or a stretch.
    """

    def __init__(self, known: Samples, forms: Sequence[Form], *, seen_places: bool) -> None:
        self._known, tried = known, known[:: len(known) // _MOST_TRIED + 1]
        left_out = tried.session[:, None] == known.session
        if not (seen_places and np.ptp(known.session)):
            left_out &= tried.group[:, None] == known.group
            left_out |= ~known.on_foot & (distances_m(tried.place_m, known.place_m) < SAME_PLACE_M)
        errors_m = {}
        for form in forms:
            apart = np.where(left_out, np.inf, distances_m(_flat(tried.features, form), _flat(known.features, form)))
            for count in _NEIGHBOURS:
                misses_m = _weighted(apart, known, count)[:, :2] - tried.xy_m
                errors_m[form, count] = np.linalg.norm(misses_m, axis=1).mean()
        self._form, self.count = min(errors_m, key=errors_m.__getitem__)

    def locate(self, target: Round, support: Ints, query: Ints) -> Floats:
        new = target.samples.view(0)
        known = Samples.join([self._known, new[support]])
        apart = distances_m(_flat(new.features[query], self._form), _flat(known.features, self._form))
        return _weighted(apart, known, self.count)


def _flat(features: Floats, form: Form) -> Floats:
    """A receiver that heard nothing counts as silence."""
    return form(np.nan_to_num(features).astype(np.float64)).reshape(len(features), -1)


def _weighted(apart: Floats, known: Samples, count: int) -> Floats:
    """(n, 3): x and y, among the neighbours on the floor that weighs most, and that floor's number."""
    nearest = np.argpartition(apart, min(count, len(known)) - 1, axis=1)[:, :count]
    weights = 1 / (np.take_along_axis(apart, nearest, axis=1).clip(1e-12, 1e12))
    on_floor = known.floor[nearest][..., None] == np.arange(known.floor.max() + 1)
    floor = (weights[..., None] * on_floor).sum(axis=1).argmax(axis=1)
    weights *= known.floor[nearest] == floor[:, None]
    mean_m = (weights[..., None] * known.xy_m[nearest]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return np.column_stack([mean_m, floor])
