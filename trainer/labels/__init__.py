"""Finds the rounds and the points whose coordinates contradict the rest, before anything is learned from them."""

from dataclasses import replace

import numpy as np

from trainer.labels.points import without_contradicting_points
from trainer.labels.rounds import check_rounds
from trainer.rounds import SiteData


def vetted(data: SiteData, judged: SiteData) -> SiteData:
    """`data` without the points that contradict the rest. `judged` is the same rounds with the default features."""
    check_rounds(judged)
    kept = {each.name: each.samples.group for each in without_contradicting_points(judged).rounds}
    rounds = (each for each in data.rounds if each.name in kept)
    return replace(
        data, rounds=tuple(each.subset(np.flatnonzero(np.isin(each.samples.group, kept[each.name]))) for each in rounds)
    )
