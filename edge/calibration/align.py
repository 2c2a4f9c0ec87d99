"""Finds the receivers' antenna phases, which come up anew whenever a receiver restarts.

There are three sources: labelled points, an anchor, and the other receivers' view of where devices are.
"""

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.fingerprint.anchor import Anchors, compare
from edge.fingerprint.arrival import DIRECTIONS, FIRST_ARRIVAL
from edge.fingerprint.products import phases_between
from edge.model.floor import normalized
from edge.model.model import Alignment, Model
from edge.radio_map.arrays import RadioMap

# At one place a blocked path looks just like a restart, so unlabelled fingerprints must come from several.
LEAST_PLACES = 6
MOST_PLACES = 64
# How much likelier [nats] new phases must make the fingerprints: free parameters always gain a little.
_GAIN_TO_BELIEVE = 8.0
_GAIN_PER_UNLABELLED = 0.25
_GAIN_TO_REFINE = 2.0
_LEAST_RESTART_RAD = 0.4  # smaller turns only fit the echoes at the few places at hand
_PASSES = 4
_GROUPS = 4  # of many receivers, several are left out at a time: the rest still fix the places


def by_anchors(alignment: Alignment, anchors: Anchors) -> tuple[Floats, Bools]:
    """The phases (receivers, 4) now that these signatures are heard, and which of them are only roughly right."""
    change = compare(anchors.rotated(alignment.phases_rad).signatures, alignment.anchors.of(anchors.macs))
    phases_rad = alignment.phases_rad + change.phases_rad * change.maybe_restarted[:, None]
    return phases_rad, change.maybe_restarted & ~change.restarted


def align(model: Model, features: Floats, anchors: Anchors, xy_m: Floats | None = None) -> Floats:
    """The phases (receivers, 4) for fingerprints as they were heard, by their places (n, 2) too if those are given."""
    known_rad = model.alignment.phases_rad
    if not model.has_phases.any():
        return known_rad
    phases_rad, rough = by_anchors(model.alignment, anchors)
    if xy_m is None:
        features = features[np.linspace(0, len(features) - 1, min(len(features), MOST_PLACES)).astype(int)]
    cells = None if xy_m is None else nearest_cells(model, xy_m)
    # Moved furniture can pass for a restart. The devices' own frames tell which it was.
    for receiver in np.flatnonzero(rough).tolist():
        undone = _with(phases_rad, receiver, known_rad[receiver])
        if _support(model, features, undone, cells) > _support(model, features, phases_rad, cells):
            phases_rad, rough[receiver] = undone, False
    if cells is None and len(features) < LEAST_PLACES:
        return phases_rad
    return refine(model, features, phases_rad, rough, model.has_phases, cells)


def refine(
    model: Model, features: Floats, phases_rad: Floats, rough: Bools, tried: Bools, cells: Ints | None = None
) -> Floats:
    """Replace a `tried` receiver's phases if that makes the fingerprints much likelier, or at all if `rough`.

    Without labelled `cells` (n,), each receiver is compared with where the others put the devices.
    """
    rough, best, receivers = rough.copy(), None, np.flatnonzero(tried).tolist()
    needed = _GAIN_TO_BELIEVE + (_GAIN_PER_UNLABELLED * len(features) if cells is None else 0)
    for _ in range(_PASSES if cells is None and len(receivers) > 1 else 1):
        before_rad = phases_rad
        for group in (receivers[first::_GROUPS] for first in range(min(_GROUPS, len(receivers)))):
            places = _heat_without(model, features, phases_rad, group) if cells is None else cells
            for receiver in group:
                proposed = _with(phases_rad, receiver, _fitted(model, features, receiver, places))
                if not rough[receiver] and (np.cos(proposed - phases_rad) > np.cos(_LEAST_RESTART_RAD)).all():
                    continue
                best = _support(model, features, phases_rad, cells) if best is None else best
                support = _support(model, features, proposed, cells)
                if support > best + (_GAIN_TO_REFINE if rough[receiver] else needed):
                    phases_rad, best, rough[receiver] = proposed, support, True
        if phases_rad is before_rad:
            break
    return phases_rad


def nearest_cells(model: Model, xy_m: Floats) -> Ints:
    """(n,) the cell at each place (n, 2)."""
    return np.array([np.linalg.norm(model.floor.cells_m - place, axis=1).argmin() for place in xy_m])


def direction_gain(model: Model, features: Floats, phases_rad: Floats, receiver: int) -> float:
    """How much likelier [nats] a receiver's direction makes each fingerprint. Below 0 it contradicts the others."""
    heard = np.isfinite(features[:, :, receiver, 0]).any(axis=1).sum()
    without = _support(model, _without_directions(features, [receiver]), phases_rad, None)
    return float((_support(model, features, phases_rad, None) - without) / max(heard, 1))


def _without_directions(features: Floats, receivers: list[int]) -> Floats:
    others = features.copy()
    others[:, :, receivers, :DIRECTIONS] = np.nan
    return others


def _heat_without(model: Model, features: Floats, phases_rad: Floats, receivers: list[int]) -> Floats:
    """(n, cells): where the devices are, if these receivers' directions are not asked."""
    others = model.extractor.rotated(_without_directions(features, receivers), phases_rad)
    return model.floor.heat(model.evidence(others).log_likelihood)


def _fitted(model: Model, features: Floats, receiver: int, places: Floats | Ints) -> Floats:
    """One receiver's phases (4,) that best match what the map expects at cells (n,), or under heat maps (n, cells)."""
    view = int(model.usable[:, receiver].argmax())
    if len(features[0]) > 1 and np.isnan(features[:, view, receiver, 0]).all():
        view = len(features[0]) - 1
    expected = RadioMap.among(model.bundle.arrays.views[view].network).expected[receiver].T
    expected = expected[places] if places.ndim == 1 else places @ expected
    return phases_between(features[:, view, receiver, FIRST_ARRIVAL], expected)


def _support(model: Model, features: Floats, phases_rad: Floats, cells: Ints | None) -> float:
    """The log-likelihood of all fingerprints: at their cells, or anywhere."""
    log_likelihood = model.evidence(model.extractor.rotated(features, phases_rad)).log_likelihood
    if cells is not None:
        return float(log_likelihood[np.arange(len(cells)), cells].sum())
    logits = log_likelihood + model.floor.log_prior
    return float((logits.max(axis=1) - np.log(normalized(logits).max(axis=1))).sum())


def _with(phases_rad: Floats, receiver: int, own_rad: Floats) -> Floats:
    changed = phases_rad.copy()
    changed[receiver] = own_rad
    return changed
