"""What an evaluation is asked to do, and the splits that follow from it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from edge.arrays import Bools, Floats, Ints, distances_m
from edge.errors import UserError
from edge.fingerprint.samples import Samples
from edge.settings import Settings, validate_settings
from edge.site import is_recording, list_rounds
from edge.site.folders import named_file
from edge.site.route import ROUTE_FILE
from trainer.paper.tasks import QUERIES, TaskProtocol, draw_points
from trainer.rounds import Round, SiteData
from trainer.support import SUPPORT_POINTS

_FOLDS = 5
SAME_PLACE_M = 0.1


class Plan(Settings):
    """The options of `trainer evaluate`. Those left empty are filled in to suit the site.

    Attributes:
        rounds, target: the rounds to train on, and the one to adapt and test on.
        folds: if above 1, each part of the places or stretches is tested by models that saw it in no round.
        seen_places: whether points are tested at places that were trained on. It follows from the rest.
        support: the numbers of support points.
        queries: per task. None is all the other points of the room, or 20 of a sub-region.
        seeds: each draws `draws` tasks. Models are trained with the first, or with each if `retrain`.
        iterations: of the outer loop, in place of the paper's. The default recipe runs no more than its own.
    """

    rounds: tuple[str, ...] = ()
    target: str = ""
    folds: Annotated[int, Field(ge=1, le=100)] | None = None
    seen_places: bool = False
    methods: tuple[str, ...] = ()
    protocols: Annotated[tuple[TaskProtocol, ...], Field(min_length=1)] = ("whole-room",)
    support: tuple[NonNegativeInt, ...] = ()
    queries: PositiveInt | None = None
    seeds: tuple[NonNegativeInt, ...] = ()
    draws: Annotated[int, Field(ge=1, le=1000)] = 10
    retrain: bool = False
    iterations: NonNegativeInt | None = None
    scan: bool = True
    device: str = "auto"


@dataclass(frozen=True)
class Split:
    """One test task: `support` and `query` are rows of the target round, and `size` counts the support's groups."""

    protocol: TaskProtocol
    seed: int
    fold: int
    draw: int
    size: int
    support: Ints
    query: Ints

    @property
    def task(self) -> tuple[TaskProtocol, int, int, int, int]:
        return self.protocol, self.seed, self.fold, self.draw, self.size


@dataclass(frozen=True)
class Training:
    """One set of models, and the seeds of the tasks that test them."""

    seed: int
    fold: int
    task_seeds: tuple[int, ...]


def with_rounds(site: Path, options: dict[str, Any]) -> Plan:
    """The plan, with its rounds and target filled in. Nothing has been read yet."""
    plan, folders = validate_settings(options, Plan, "the options"), list_rounds(site)
    days = [name for name, path in folders.items() if is_recording(path) and not named_file(path, ROUTE_FILE).exists()]
    labelled = [name for name in folders if name not in days]
    if plan.target in days or not labelled:
        fix = "Test on points or a stroll. `edge locate --report` scores a recording by its truth.csv."
        raise UserError(folders[plan.target or days[-1]], "a day has no places to test on", fix)
    target = plan.target or ([name for name in labelled if name not in plan.rounds] or labelled)[-1]
    usual = [name for name in folders if name != target or labelled == [target]]
    rounds = tuple(dict.fromkeys(plan.rounds or usual))
    if target in rounds and plan.folds == 1:
        cause = f"round {target} is both trained and tested on, so some of its points must be held out"
        raise UserError("--folds", cause, "Give 2 or more, or another --target.")
    protocols = tuple(dict.fromkeys(plan.protocols))
    return plan.model_copy(update={"rounds": rounds, "target": target, "protocols": protocols})


def with_splits(plan: Plan, data: SiteData) -> Plan:
    """The plan, with all else filled in. A round that was trained on needs no adaptation."""
    target, trained = target_of(data, plan).samples, [each for each in data.rounds if each.name in plan.rounds]
    marks_m = np.vstack([_marks_m(each.samples) for each in trained] or [np.empty((0, 2))])
    shared = bool((distances_m(_marks_m(target), marks_m) < SAME_PLACE_M).any()) if len(marks_m) else False
    folds = plan.folds or (_FOLDS if shared or plan.target in plan.rounds else 1)
    count = len(np.unique(target.group))
    usual = (0,) if plan.target in plan.rounds or target.on_foot.any() else (0, min(SUPPORT_POINTS, count // 2))
    support = tuple(sorted(set(plan.support or usual)))
    if support[-1] and target.on_foot.any():
        cause = f"round {plan.target} is a stroll, and has no points to adapt on"
        raise UserError("--support", cause, "Leave it out, or name a round of points as --target.")
    if support[-1] >= count:
        cause = f"round {plan.target} has {count} points, so {support[-1]} support points leave none to test"
        raise UserError("--support", cause, "Ask for fewer.")
    seeds = tuple(dict.fromkeys(plan.seeds)) or ((0, 1, 2) if support[-1] else (0,))
    scan = any(each.scan for each in trained) and not data.site.floors  # no method takes one on several floors
    filled = {"folds": folds, "seen_places": shared and folds == 1, "support": support, "seeds": seeds, "scan": scan}
    return plan.model_copy(update=filled)


def _marks_m(samples: Samples) -> Floats:
    return samples.place_m[~samples.on_foot & np.isfinite(samples.xy_m[:, 0])]


def target_of(data: SiteData, plan: Plan) -> Round:
    rounds = {each.name: each for each in data.rounds}
    if plan.target not in rounds or not rounds.keys() & set(plan.rounds):
        fix = "Choose rounds that fit the site as --target and --rounds."
        raise UserError("the rounds", "the one to test on, or all to train on, had to be left out", fix)
    return rounds[plan.target]


def sample_names(samples: Samples) -> list[str]:
    """A point's own name. The windows of a stretch are numbered after it."""
    names, seen = [], Counter[str]()
    for group, on_foot in zip(samples.group.tolist(), samples.on_foot.tolist(), strict=True):
        seen[group] += 1
        names.append(f"{group}/{seen[group]}" if on_foot else group)
    return names


def trainings(plan: Plan) -> list[Training]:
    groups = [(seed,) for seed in plan.seeds] if plan.retrain else [plan.seeds]
    return [Training(seeds[0], fold, seeds) for seeds in groups for fold in range(plan.folds or 1)]


def trained_rows(data: SiteData, plan: Plan, training: Training) -> list[Bools]:
    """For each round, the rows (n,) that may be trained on. Only rounds of points share marks with another."""
    kept, marked_target = [], not target_of(data, plan).is_stroll
    for each, part in zip(data.rounds, _parts(data, plan, training), strict=True):
        overlaps = each.name == plan.target or (marked_target and not (each.is_stroll or each.is_day))
        kept.append(((part != training.fold) | (plan.folds == 1 or not overlaps)) & (each.name in plan.rounds))
    return kept


def _parts(data: SiteData, plan: Plan, training: Training) -> list[Ints]:
    """By round. A day takes no part in the dealing."""
    labelled = replace(data, rounds=tuple(each for each in data.rounds if not each.is_day))
    parts = iter(labelled.parts(plan.folds or 1, training.seed))
    return [np.zeros(len(each.samples), int) if each.is_day else next(parts) for each in data.rounds]


def divide(data: SiteData, plan: Plan, training: Training) -> tuple[SiteData, Round, Bools]:
    """What may be trained on, the target round, and which of its rows (n,) may be tested."""
    kept = zip(data.rounds, trained_rows(data, plan, training), strict=True)
    rounds = tuple(each.subset(np.flatnonzero(rows)) for each, rows in kept if rows.any())
    part = _parts(data, plan, training)[[each.name for each in data.rounds].index(plan.target)]
    return replace(data, rounds=rounds), target_of(data, plan), part == training.fold


def splits(plan: Plan, training: Training, protocol: TaskProtocol, target: Round, testable: Bools) -> Iterator[Split]:
    """They deal whole groups. Every method gets the same ones, whichever others are run."""
    _, first, group = np.unique(target.samples.group, return_index=True, return_inverse=True)
    group = first.argsort().argsort()[group]  # numbered in the round's order
    members = np.split(group.argsort(kind="stable"), np.bincount(group).cumsum()[:-1])
    place_m = target.samples.place_m
    centres_m = np.array([place_m[rows].mean(axis=0) for rows in members])
    may_test = np.array([testable[rows].all() for rows in members])
    if not may_test.any():
        return

    def rows_of(groups: Ints) -> Ints:
        return np.concatenate([np.empty(0, int), *(members[each] for each in groups)])

    sizes = plan.support
    if 0 in sizes and protocol == "whole-room" and not plan.queries:  # every draw would be this task again
        sizes, nothing = sizes[1:], np.empty(0, int)
        yield Split(protocol, training.task_seeds[0], training.fold, 0, 0, nothing, rows_of(np.flatnonzero(may_test)))
    queries = plan.queries or (QUERIES if protocol == "sub-region" else len(members))
    for seed, draw, size in product(training.task_seeds, range(plan.draws), sizes):
        rng = np.random.default_rng([seed, training.fold, draw])
        support, query = draw_points(centres_m, protocol, size, queries, rng, may_test)
        yield Split(protocol, seed, training.fold, draw, size, rows_of(support), rows_of(query))
