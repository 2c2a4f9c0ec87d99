"""Proposes antenna phases from the devices' own frames: at labelled places, or where the other receivers put them."""

import numpy as np

from edge.arrays import Floats, Ints
from edge.calibration.record import Calibration, Fit, PhaseState, Source, advance, gain_needed, phases_of
from edge.fingerprint.arrival import DIRECTIONS, FIRST_ARRIVAL
from edge.fingerprint.products import phases_between
from edge.model.model import Model
from edge.radio_map.arrays import RadioMap

# At one place a blocked path looks just like a restart, so unlabelled samples must come from several.
LEAST_PLACES = 6
_CHANCE_GAIN_NATS = 0.25  # of each unlabelled sample, whose place is free too
_PASSES = 4
_GROUPS = 4  # of many receivers, several are left out at a time: the rest still fix the places


def fit_phases(
    model: Model, features: Floats, calibrations: list[Calibration], receivers: list[int], cells: Ints | None = None
) -> list[Calibration]:
    """The calibrations after these receivers were offered phases for features as they were heard, at `cells` (n,)."""
    calibrations, best = list(calibrations), None

    def offer(receiver: int, phases_rad: Floats, chance_nats: float) -> bool:
        nonlocal best
        own = calibrations[receiver]
        if gain_needed(own, phases_rad) == np.inf:
            return False
        proposed = phases_of(calibrations)
        best = log_evidence(model, features, proposed, cells) if best is None else best
        proposed[receiver] = phases_rad
        found = log_evidence(model, features, proposed, cells)
        source: Source = "receivers" if cells is None else "labels"
        calibrations[receiver] = advance(own, Fit(phases_rad, found - best - chance_nats, source))
        best = best if calibrations[receiver] is own else found
        return calibrations[receiver] is not own

    # Moved furniture or a blocked path can pass for a restart, so the phases from before it get their chance.
    for receiver in receivers:
        if calibrations[receiver].state is PhaseState.PROVISIONAL:
            offer(receiver, calibrations[receiver].confirmed_rad, 0)
    if cells is None and len(features) < LEAST_PLACES:
        return calibrations
    for _ in range(_PASSES if cells is None and len(receivers) > 1 else 1):
        accepted = []
        for group in (receivers[first::_GROUPS] for first in range(min(_GROUPS, len(receivers)))):
            places = _heat_without(model, features, phases_of(calibrations), group) if cells is None else cells
            for receiver in group:
                is_new = cells is None and calibrations[receiver].state is not PhaseState.PROVISIONAL
                phases_rad = _best_match(model, features, receiver, places)
                accepted.append(offer(receiver, phases_rad, is_new * _CHANCE_GAIN_NATS * len(features)))
        if not any(accepted):
            break
    return calibrations


def log_evidence(model: Model, features: Floats, phases_rad: Floats, cells: Ints | None = None) -> float:
    """The log-likelihood of all the features: at their cells, or anywhere."""
    log_likelihood = model.evidence(model.extractor.rotated(features, phases_rad)).log_likelihood
    if cells is None:
        return float(model.floor.log_marginal(log_likelihood).sum())
    return float(log_likelihood[np.arange(len(cells)), cells].sum())


def without_directions(features: Floats, receivers: list[int]) -> Floats:
    others = features.copy()
    others[..., receivers, :DIRECTIONS] = np.nan
    return others


def _heat_without(model: Model, features: Floats, phases_rad: Floats, receivers: list[int]) -> Floats:
    """(n, cells): where the devices are, if these receivers' directions are not asked."""
    others = model.extractor.rotated(without_directions(features, receivers), phases_rad)
    return model.floor.heat(model.evidence(others).log_likelihood)


def _best_match(model: Model, features: Floats, receiver: int, places: Floats | Ints) -> Floats:
    """One receiver's phases (4,) that best match what the map expects at cells (n,), or under heat maps (n, cells)."""
    view = int(model.usable[:, receiver].argmax())
    if len(features[0]) > 1 and np.isnan(features[:, view, receiver, 0]).all():
        view = len(features[0]) - 1
    expected = RadioMap.among(model.bundle.arrays.views[view].network).expected[receiver].T
    expected = expected[places] if places.ndim == 1 else places @ expected
    return phases_between(features[:, view, receiver, FIRST_ARRIVAL], expected)
