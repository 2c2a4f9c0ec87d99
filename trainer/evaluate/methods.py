"""The methods by name. Each is trained once, and then answers any number of splits."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from edge.arrays import Floats
from edge.calibration.adaptation import adapt_model
from edge.errors import UserError
from edge.fingerprint.samples import Samples
from edge.model.model import Model
from edge.tracking.points import locate_session
from trainer.deploy import deploy
from trainer.evaluate.baselines import ConFi, TransLoc
from trainer.evaluate.knn import AMPLITUDE_FORMS, PHASE_FORMS, Form, TunedKnn, published_knn
from trainer.evaluate.plan import Plan, Split
from trainer.evaluate.theory import adaptation_curves, measure_theory
from trainer.model import TrainedModel, TrainSettings
from trainer.paper.learner import CoordinateLearner
from trainer.paper.recipe import as_model
from trainer.paper.tasks import QUERIES, TaskProtocol, Tasks, task_of
from trainer.recipes import RECIPES, recipe_settings
from trainer.rounds import Round, SiteData

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """`locate` gives a split's positions (queries, 2), or (queries, 3) with the floor's number.

    `notes` is what the report shows of the training.
    """

    locate: Callable[[Split], Floats]
    notes: dict[str, Any] = field(default_factory=dict)


class Experiment:
    """What the methods may train on, and the target round. A model that two methods or protocols share is kept.

    `by_features` has this experiment, and the same one with each other extractor's features.
    """

    def __init__(
        self, data: SiteData, target: Round, plan: Plan, seed: int, by_features: Mapping[str, Experiment]
    ) -> None:
        self.data, self.target, self.plan, self.seed, self.by_features = data, target, plan, seed, by_features
        self._kept: dict[object, tuple[Any, dict[str, float]]] = {}

    @property
    def labelled(self) -> SiteData:
        """Without the days, from which only the default recipe can learn."""
        return replace(self.data, rounds=tuple(each for each in self.data.rounds if not each.is_day))

    def settings(self, recipe: str, **changes: Any) -> TrainSettings:
        meta: dict[str, Any] = {"device": self.plan.device}
        if (iterations := self.plan.iterations) is not None:
            # A shortened run of the paper's methods must still compare them with the default recipe as it ships.
            own = RECIPES[recipe].SETTINGS.meta.iterations
            meta["iterations"] = iterations if recipe == "paper" else min(iterations, own)
        return recipe_settings(recipe, seed=self.seed, meta=meta, **changes)

    def tasks(self, protocol: TaskProtocol = "whole-room", *, scans: bool = False) -> Tasks:
        rounds = tuple(each if scans else replace(each, scan=None) for each in self.labelled.rounds)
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


def _middle(samples: Samples, count: int) -> Floats:
    """(count, 3): the middle of the samples, on the floor that has most."""
    return np.tile((*samples.xy_m.mean(axis=0), np.bincount(samples.floor).argmax()), (count, 1))


def _centre(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    samples = experiment.labelled.samples
    places = samples[np.unique(samples.place_m.round(2), axis=0, return_index=True)[1]]
    return Trained(lambda split: _middle(places, len(split.query)))


def _centroid(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    return Trained(lambda split: _middle(experiment.target.samples[split.support], len(split.query)))


def _knn(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    samples = experiment.target.samples.view(0)
    return Trained(lambda split: published_knn(samples[split.support], samples.features[split.query]))


def _tuned_knn(forms: Sequence[Form], experiment: Experiment) -> TunedKnn:
    return TunedKnn(experiment.labelled.samples.view(0), forms, seen_places=experiment.plan.seen_places)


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
        site = model.spec.site
        located = locate_session(model, target.subset(split.query), site)
        return np.array([(each.x, each.y, site.floor_number(each.floor)) for each in located])

    return locate


def _paper_bundle(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    learner, _ = experiment.learner(protocol, "diffusion", scans=True)
    return Trained(_on_the_box(as_model(experiment.labelled, learner), experiment.target))


def _default(experiment: Experiment, protocol: TaskProtocol) -> Trained:
    model, times = experiment.once(
        "default", lambda: RECIPES["default"].fit(experiment.data, experiment.settings("default"))
    )
    return Trained(_on_the_box(model, experiment.target), times)


@dataclass(frozen=True)
class Method:
    """
    Attributes:
        features: the extractors that it needs. It is trained on the first one's experiment.
        kept: whether `--resume` may take its answers over. A user's code may have changed unseen.
    """

    label: str
    train: Callable[[Experiment, TaskProtocol], Trained]
    features: tuple[str, ...] = ("amplitude",)
    least_support: int = 0
    kept: bool = True


def _transloc(experiment: Experiment) -> TransLoc:
    return TransLoc(experiment.tasks(), experiment.seed, experiment.settings("paper").inner_rate)


METHODS = {
    "centre": Method("Centre of the survey", _centre, (), kept=False),
    "centroid": Method("Support centroid", _centroid, (), least_support=1, kept=False),
    "ri": Method("RI", _random),
    "knn": Method("KNN, as published", _knn, least_support=1),
    "knn-tuned": Method("KNN, tuned", partial(_baseline, partial(_tuned_knn, AMPLITUDE_FORMS))),
    "knn-phase": Method("KNN on phase differences", partial(_baseline, partial(_tuned_knn, PHASE_FORMS)), ("phase",)),
    "transloc": Method("TransLoc, rebuilt", partial(_baseline, _transloc)),
    "confi": Method("ConFi, rebuilt", partial(_baseline, lambda each: ConFi(each.tasks(), each.seed))),
    "metaloc": Method("MetaLoc (NDNE)", partial(_meta_learned, offsets="none", scans=False)),
    "noenv": Method("NoEnv", partial(_meta_learned, offsets="diffusion", scans=False)),
    "nodiff": Method("NoDiff", partial(_meta_learned, offsets="mlp", scans=True)),
    "envcoloc": Method("EnvCoLoc", partial(_meta_learned, offsets="diffusion", scans=True)),
    "envcoloc-bundle": Method("EnvCoLoc, bundle", _paper_bundle),
    "default": Method("Default recipe", _default, (RECIPES["default"].EXTRACTOR,)),
}
_WITHOUT_A_SCAN = {
    "envcoloc": ("noenv", METHODS["noenv"]),
    "envcoloc-bundle": ("noenv-bundle", Method("NoEnv, bundle", _paper_bundle)),
}
_KNOW_OF_FLOORS = ("centre", "centroid", "knn-tuned", "knn-phase", "default")


def choose_methods(names: Sequence[str]) -> dict[str, Method]:
    """In the order of the tables. `all` is every one, and `ndne` the ablation's name for MetaLoc."""
    wanted = {"metaloc" if name.lower() == "ndne" else name.lower() for name in names}
    if unknown := sorted(wanted - {"all", *METHODS}):
        fix = f"Choose from all, {', '.join(METHODS)}, or name your own as my_method.py:locate."
        raise UserError("--methods", f"there is no method {unknown[0]!r}", fix)
    return {name: method for name, method in METHODS.items() if wanted & {name, "all"}}


def methods_that_can_run(chosen: Mapping[str, Method], data: SiteData, plan: Plan) -> dict[str, Method]:
    """Under the names of what they are on this site. The log names those that are left out."""
    methods, reasons = dict[str, Method](), []
    for name, method in chosen.items():
        if reason := _obstacle(name, method, data, plan):
            reasons.append(f"{name} {reason}")
        elif name in _WITHOUT_A_SCAN and not plan.scan:
            log.warning("No round that is trained on has a scan, so %s runs as %s", name, _WITHOUT_A_SCAN[name][0])
            methods.update([_WITHOUT_A_SCAN[name]])
        else:
            methods[name] = method
    if not methods:
        raise UserError("--methods", "; ".join(reasons), "Choose other methods.")
    for reason in reasons:
        log.warning("Left out: %s", reason)
    return methods


def _obstacle(name: str, method: Method, data: SiteData, plan: Plan) -> str | None:
    if method.least_support > plan.support[-1]:
        return "needs support points, as in --support 10"
    if name == "nodiff" and not plan.scan:
        return "needs a scan"
    if name == "knn-phase" and all(len(cores) < 2 for cores in data.cores):
        return "needs a receiver with two antennas"
    if name in METHODS and name not in _KNOW_OF_FLOORS and len(data.site.floors) > 1:
        return "knows only one floor"
    has_labels = any(each.name in plan.rounds and not each.is_day for each in data.rounds)
    return "cannot learn from days alone" if name in METHODS and name != "default" and not has_labels else None
