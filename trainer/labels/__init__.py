"""Finds the rounds, points and legs whose coordinates contradict the rest, and gives days theirs."""

from dataclasses import replace

import numpy as np

from trainer.labels.points import without_contradicting_points
from trainer.labels.rounds import check_rounds
from trainer.labels.walks import with_true_strolls
from trainer.rounds import Round, SiteData


def vetted(data: SiteData, judged: SiteData) -> SiteData:
    """`data` without what contradicts the rest. `judged` is the same rounds with the default features."""
    judged = with_true_strolls(judged)
    check_rounds(judged)
    sound = {each.name: each for each in judged.rounds if each.is_stroll or each.is_day}
    if marked := tuple(each for each in judged.rounds if each.name not in sound):
        sound |= {each.name: each for each in without_contradicting_points(replace(judged, rounds=marked)).rounds}
    rounds = (_as_judged(each, sound[each.name]) for each in data.rounds if each.name in sound)
    return replace(data, rounds=tuple(rounds))


def _as_judged(own: Round, judged: Round) -> Round:
    if not own.is_stroll:
        return own.subset(np.flatnonzero(np.isin(own.samples.group, judged.samples.group))) if len(own.samples) else own
    _, rows, judged_rows = np.intersect1d(own.samples.time_s, judged.samples.time_s, return_indices=True)
    samples = replace(own.samples[rows], xy_m=judged.samples.xy_m[judged_rows])
    return replace(own, samples=samples, windows=samples)
