"""Single points that sound like another place. They are picked by likeness, and tried on a map that lacks them."""

import logging
from dataclasses import replace

import numpy as np

from edge.arrays import Bools
from edge.calibration.survey_checks import suspect_points
from edge.errors import UserError
from trainer.default.phases import aligned
from trainer.labels.likeness import neighbour_ranks
from trainer.labels.sketch import sketch
from trainer.rounds import Round, SiteData

log = logging.getLogger(__name__)

_LEAST_POINTS = 20  # fewer cannot vouch for each other
_ODD_RANK, _MOST_ODD_SHARE = 0.2, 0.3
_YARDSTICK_SHARE, _LEAST_YARDSTICKS = 0.1, 6  # unsuspected points, which show the map's usual error
_FEW_SHARE, _FEW_POINTS = 0.15, 3  # of a round
_NAMED = 8


def without_contradicting_points(data: SiteData) -> SiteData:
    """A few are left out with a warning. A round with more is refused."""
    found = _suspects(aligned(data)) if len(data.samples) >= _LEAST_POINTS else {}
    rounds, first = [], 0
    for each in data.rounds:
        own = {row - first: place for row, place in found.items() if 0 <= row - first < len(each.samples)}
        rounds.append(_without(each, own) if own else each)
        first += len(each.samples)
    return replace(data, rounds=tuple(each for each in rounds if len(each.samples)))


def _suspects(data: SiteData) -> dict[int, tuple[float, float]]:
    """By row of the samples, the places that they sound like."""
    samples = replace(data.samples, group=np.arange(len(data.samples)))
    ranks, view = neighbour_ranks(samples), samples.best_view()
    odd: Bools = ranks > max(_ODD_RANK, float(np.quantile(ranks, 1 - _MOST_ODD_SHARE)))
    if not odd.any():
        return {}
    yardsticks = np.random.default_rng(0).permutation(np.flatnonzero(~odd))
    yardsticks = yardsticks[: max(_LEAST_YARDSTICKS, round(_YARDSTICK_SHARE * len(samples)))]
    model = sketch(data, samples[~odd & ~np.isin(samples.group, yardsticks)], data.rounds[-1].anchors, view)
    tried = samples[np.hstack([yardsticks, np.flatnonzero(odd)])]
    log_likelihood = model.evidence(tried.only_view(view).features).log_likelihood
    usual_m = model.floor.errors_m(log_likelihood[: len(yardsticks)], tried.xy_m[: len(yardsticks)]).mean()
    found = suspect_points(model, tried, log_likelihood, float(usual_m))
    return {int(row): place for row, place in found.items()}


def _without(one: Round, suspects: dict[int, tuple[float, float]]) -> Round:
    names, table = one.samples.group[sorted(suspects)].tolist(), one.labels_file
    if len(names) > max(_FEW_POINTS, _FEW_SHARE * len(one.samples)):
        listed = ", ".join(names[:_NAMED]) + (" and more" if len(names) > _NAMED else "")
        cause = f"{len(names)} of the {len(one.samples)} points of {one.name} contradict the rest: {listed}"
        raise UserError(table, cause, "Check their x and y, and that no row has slipped. Or move the round away.")
    for name, (_, (x, y)) in zip(names, sorted(suspects.items()), strict=True):
        log.warning("%s: point %s is left out, as it sounds like another place, (%.1f, %.1f)", table, name, x, y)
    return one.subset(np.setdiff1d(np.arange(len(one.samples)), list(suspects)))
