"""The methods by name. Each is trained once, and then answers any number of splits."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from edge.arrays import Floats
from edge.calibration.adaptation import adapt_model
from edge.errors import UserError
from edge.model.model import Model
from edge.tracking.points import locate_session
from trainer.deploy import deploy
from trainer.evaluate.baselines import ConFi, TransLoc, TunedKnn, knn
from trainer.evaluate.plan import Plan, Split
from trainer.evaluate.theory import adaptation_curves, measure_theory
from trainer.model import TrainedModel, TrainSettings
from trainer.paper.learner import CoordinateLearner
from trainer.paper.recipe import as_model
from trainer.paper.tasks import QUERIES, TaskProtocol, Tasks, task_of
from trainer.recipes import RECIPES, recipe_settings
from trainer.rounds import Round, SiteData


@dataclass(frozen=True)
class Trained:
    """`locate` gives a split's positions (queries, 2). `notes` is what the report shows of the training."""

    locate: Callable[[Split], Floats]
    notes: dict[str, Any] = field(default_factory=dict)


class Experiment:
    """What the methods may train on, and the target round. A model that two methods or protocols share is kept."""

    def __init__(self, data: SiteData, target: Round, plan: Plan, seed: int) -> None:
        self.data, self.target, self.plan, self.seed = data, target, plan, seed
        self._kept: dict[object, tuple[Any, dict[str, float]]] = {}

    def settings(self, recipe: str, **changes: Any) -> TrainSettings:
        meta: dict[str, Any] = {"device": self.plan.device}
        if (iterations := self.plan.iterations) is not None:
            # A shortened run of the paper's methods must still compare them with the default recipe as it ships.
            own = RECIPES[recipe].SETTINGS.meta.iterations
            meta["iterations"] = iterations if recipe == "paper" else min(iterations, own)
        return recipe_settings(recipe, seed=self.seed, meta=meta, **changes)

    def tasks(self, protocol: TaskProtocol = "whole-room", *, scans: bool = False) -> Tasks:
        rounds = tuple(each if scans else replace(each, scan=None) for each in self.data.rounds)
        return Tasks(replace(self.data, rounds=rounds), self.seed, protocol, self.plan.queries or QUERIES)

    def once(self, key: object, train: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
        """What `train` gives, and how long it took."""
        if key not in self._kept:
            cpu_s, wall_s, trained = time.process_time(), time.monotonic(), train()
            self._kept[key] = trained, {"cpu_s": time.process_time() - cpu_s, "wall_s": time.monotonic() - wall_s}
        return self._kept[key]

    def learner(
        self, protocol: TaskProtocol, offsets: str, *, scans: bool
    ) -> tuple[CoordinateLearner, dict[str, float]]:
        scans = scans and any(each.scan for each in self.data.rounds)

        def train() -> CoordinateLearner:
            learner = CoordinateLearner(self.tasks(protocol, scans=scans), self.settings("paper", offsets=offsets))
            learner.fit()
            return learner

        return self.once((protocol, offsets, scans), train)


def _centre(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    centre_m = experiment.data.places_m.mean(axis=0)
    return Trained(lambda split: np.tile(centre_m, (len(split.query), 1)))


def _centroid(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    return Trained(
        lambda split: np.tile(experiment.target.samples.xy_m[split.support].mean(axis=0), (len(split.query), 1))
    )


def _knn(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    features, xy_m = experiment.target.samples.features[:, 0], experiment.target.samples.xy_m
    return Trained(lambda s: knn(features[s.support], xy_m[s.support], features[s.query], len(s.support)))


def _baseline(
    build: Callable[[Experiment], TunedKnn | ConFi | TransLoc], experiment: Experiment, protocol: TaskProtocol
) -> Trained:
    baseline, times = experiment.once(build, lambda: build(experiment))
    return Trained(lambda split: baseline.locate(experiment.target, split.support, split.query), times)


def _adapting(learner: CoordinateLearner, surveyed: Round, protocol: TaskProtocol, notes: dict[str, Any]) -> Trained:
    """Eq. 12 and 13, with the exact descriptors of the support surveyed."""
    surveyed = surveyed if learner.tasks.descriptor_size else replace(surveyed, scan=None)

    @torch.no_grad()
    def locate(split: Split) -> Floats:
        task = task_of(surveyed, learner.tasks.arrays, split.support, split.query)
        noise = torch.Generator().manual_seed(int(np.random.default_rng([split.seed, split.draw]).integers(2**62)))
        return learner.locate(learner.adapt(task, noise), task).numpy()

    return Trained(locate, notes | {"adaptation": adaptation_curves(learner, surveyed)})


def _random(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    learner = CoordinateLearner(experiment.tasks(protocol), experiment.settings("paper", offsets="none"))
    return _adapting(learner, experiment.target, protocol, {})


def _meta_learned(experiment: Experiment, protocol: TaskProtocol, *, offsets: str, scans: bool) -> Trained:
    learner, times = experiment.learner(protocol, offsets, scans=scans)
    notes: dict[str, Any] = {"training_loss": learner.losses, "validation_loss": learner.validation_losses.tolist()}
    if scans and (theory := measure_theory(learner, experiment.target)):
        notes["theory"] = theory
    return _adapting(learner, experiment.target, protocol, notes | times)


def _on_the_box(trained: TrainedModel, target: Round) -> Callable[[Split], Floats]:
    """As `trainer export --scan`, `edge adapt` and `edge locate` go."""
    installed = Model(deploy(trained, target.scan if trained.descriptor_size else None), "torch")

    def locate(split: Split) -> Floats:
        model = installed
        with suppress(UserError):  # a refused adaptation leaves the installed model active
            model = adapt_model(installed, target.subset(split.support)).model if len(split.support) else model
        return np.array(
            [(each.x, each.y) for each in locate_session(model, target.subset(split.query), model.spec.site)]
        )

    return locate


def _paper_bundle(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    learner, _ = experiment.learner(protocol, "diffusion", scans=True)
    return Trained(_on_the_box(as_model(experiment.data, learner), experiment.target))


def _default(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    model, times = experiment.once(
        "default", lambda: RECIPES["default"].fit(experiment.data, experiment.settings("default"))
    )
    return Trained(_on_the_box(model, experiment.target), times)


@dataclass(frozen=True)
class Method:
    """`extractor` is None for a method that uses no features."""

    label: str
    train: Callable[[Experiment, TaskProtocol], Trained]
    extractor: str | None = "amplitude"
    least_support: int = 0


METHODS = {
    "centre": Method("Centre of the survey", _centre, None),
    "centroid": Method("Support centroid", _centroid, None, 1),
    "ri": Method("RI", _random),
    "knn": Method("KNN, as published", _knn, least_support=1),
    "knn-tuned": Method("KNN, tuned", partial(_baseline, lambda experiment: TunedKnn(experiment.data.samples.view(0)))),
    "transloc": Method(
        "TransLoc, rebuilt",
        partial(
            _baseline,
            lambda experiment: TransLoc(experiment.tasks(), experiment.seed, experiment.settings("paper").inner_rate),
        ),
    ),
    "confi": Method(
        "ConFi, rebuilt", partial(_baseline, lambda experiment: ConFi(experiment.tasks(), experiment.seed))
    ),
    "metaloc": Method("MetaLoc (NDNE)", partial(_meta_learned, offsets="none", scans=False)),
    "noenv": Method("NoEnv", partial(_meta_learned, offsets="diffusion", scans=False)),
    "nodiff": Method("NoDiff", partial(_meta_learned, offsets="mlp", scans=True)),
    "envcoloc": Method("EnvCoLoc", partial(_meta_learned, offsets="diffusion", scans=True)),
    "envcoloc-bundle": Method("EnvCoLoc, bundle", _paper_bundle),
    "default": Method("Default recipe", _default, RECIPES["default"].EXTRACTOR),
}


def choose_methods(names: tuple[str, ...]) -> tuple[str, ...]:
    """Their keys in the order of the tables. `all` is every one, and `ndne` the ablation's name for MetaLoc."""
    wanted = {"metaloc" if name.lower() == "ndne" else name.lower() for name in names}
    if unknown := sorted(wanted - {"all", *METHODS}):
        raise UserError("--methods", f"there is no method {unknown[0]!r}", f"Choose from all, {', '.join(METHODS)}.")
    return tuple(name for name in METHODS if wanted & {name, "all"})
