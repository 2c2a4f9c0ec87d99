"""What an evaluation is asked to do, and the splits that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from edge.arrays import Bools, Ints
from edge.errors import UserError
from edge.settings import Settings, validate_settings
from edge.site import list_rounds
from trainer.paper.tasks import QUERIES, TaskProtocol, draw_points
from trainer.rounds import Round, SiteData
from trainer.support import SUPPORT_POINTS

_FOLDS = 5


class Plan(Settings):
    """The options of `trainer evaluate`. Those left empty are filled in to suit the site.

    Attributes:
        rounds, target: the rounds to train on, and the one to adapt and test on.
        folds: if above 1, each part of the places is tested by models that saw it in no round.
        support: the numbers of support points.
        queries: per task. None is all the other points of the room, or 20 of a sub-region.
        seeds: each draws `draws` tasks. Models are trained with the first, or with each if `retrain`.
        iterations: of the outer loop, in place of the paper's. The default recipe runs no more than its own.
    """

    rounds: tuple[str, ...] = ()
    target: str = ""
    folds: Annotated[int, Field(ge=1, le=100)] | None = None
    methods: Annotated[tuple[str, ...], Field(min_length=1)] = ("default", "centre")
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
    """One test task: `support` and `query` are rows of the target round."""

    protocol: TaskProtocol
    seed: int
    fold: int
    draw: int
    support: Ints
    query: Ints


@dataclass(frozen=True)
class Training:
    """One set of models, and the seeds of the tasks that test them."""

    seed: int
    fold: int
    task_seeds: tuple[int, ...]


def with_rounds(site: Path, options: dict[str, Any]) -> Plan:
    """The plan, with its rounds, target and folds filled in. Nothing has been read yet."""
    plan, names = validate_settings(options, Plan, "the options"), list(list_rounds(site))
    target = plan.target or ([name for name in names if name not in plan.rounds] or names)[-1]
    rounds = tuple(dict.fromkeys(plan.rounds)) or tuple(name for name in names if name != target) or (target,)
    folds = plan.folds or (_FOLDS if target in rounds else 1)
    if target in rounds and folds == 1:
        cause = f"round {target} is both trained and tested on, so some of its points must be held out"
        raise UserError("--folds", cause, "Give 2 or more, or another --target.")
    protocols = tuple(dict.fromkeys(plan.protocols))
    return plan.model_copy(update={"rounds": rounds, "target": target, "folds": folds, "protocols": protocols})


def with_support(plan: Plan, target: Round) -> Plan:
    """The plan, with its support sizes and seeds filled in. A round that was trained on needs no adaptation."""
    count = len(target.samples)
    usual = (0,) if plan.target in plan.rounds else (0, min(SUPPORT_POINTS, count // 2))
    support = tuple(sorted(set(plan.support or usual)))
    if support[-1] >= count:
        cause = f"round {plan.target} has {count} points, so {support[-1]} support points leave none to test"
        raise UserError("--support", cause, "Ask for fewer.")
    seeds = tuple(dict.fromkeys(plan.seeds)) or ((0, 1, 2) if support[-1] else (0,))
    return plan.model_copy(update={"support": support, "seeds": seeds})


def trainings(plan: Plan) -> list[Training]:
    groups = [(seed,) for seed in plan.seeds] if plan.retrain else [plan.seeds]
    return [Training(seeds[0], fold, seeds) for seeds in groups for fold in range(plan.folds or 1)]


def divide(data: SiteData, plan: Plan, training: Training) -> tuple[SiteData, Round, Bools]:
    """What may be trained on, the target round, and which of its points (n,) may be tested."""
    parts, rounds = data.parts(plan.folds or 1, training.seed), []
    for each, part in zip(data.rounds, parts, strict=True):
        kept = np.flatnonzero((part != training.fold) | (plan.folds == 1))
        if each.name in plan.rounds and len(kept):
            rounds.append(each.subset(kept))
    index = [each.name for each in data.rounds].index(plan.target)
    return replace(data, rounds=tuple(rounds)), data.rounds[index], parts[index] == training.fold


def splits(plan: Plan, training: Training, protocol: TaskProtocol, target: Round, testable: Bools) -> Iterator[Split]:
    """Every method gets the same ones, whichever others are run."""
    xy_m = target.samples.xy_m
    queries = plan.queries or (QUERIES if protocol == "sub-region" else len(xy_m))
    for seed in training.task_seeds if testable.any() else ():
        for draw in range(plan.draws):
            for size in plan.support:
                rng = np.random.default_rng([seed, training.fold, draw])
                yield Split(
                    protocol, seed, training.fold, draw, *draw_points(xy_m, protocol, size, queries, rng, testable)
                )
