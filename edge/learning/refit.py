"""Fits a model's map anew with a stroll or a day, and judges the result on stretches that it did not learn from."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from edge.arrays import Floats, distances_m
from edge.calibration.drift import known_shadows
from edge.calibration.record import phases_of
from edge.calibration.survey_checks import check_on_floor, contradicted, refusal
from edge.calibration.surveys import calibrate
from edge.errors import UserError
from edge.fingerprint.pooling import WINDOW_S
from edge.fingerprint.samples import Samples
from edge.fingerprint.survey import Session
from edge.learning.days import label_day
from edge.learning.legs import with_true_legs
from edge.learning.maps import coarse, deal_stretches, likeliest_path, model_of, remapped
from edge.model.model import Alignment, Model
from edge.radio_map.patches import in_patches

LEAST_DAY_WINDOWS = 200
_PARTS = 5  # of which one is held out
_MOST_JUDGED = 400  # samples
_STANDARD_ERRORS = 2.0
_ELSEWHERE_M, _LEAST_ELSEWHERE = 1.0, 5
_HARMLESS = 0.75  # of the held-out error: a map knows its own samples by heart, so any other does worse on them
_EARLIER_DAYS_WEIGHT, _LEAST_WEIGHT = 0.5, 0.5


@dataclass(frozen=True)
class Refit:
    """
    Attributes:
        model: the new one if it is `better`, and else the active one.
        before_m, after_m: the errors on a stroll's stretches that were held out. A day has no true places.
    """

    model: Model
    kind: Literal["stroll", "day"]
    better: bool
    words: str
    before_m: float | None = None
    after_m: float | None = None

    def summary(self) -> dict[str, object]:
        """For JSON."""
        errors = {"before_m": self.before_m, "after_m": self.after_m}
        return {"model": self.model.name, "kind": self.kind, "activated": self.better, "words": self.words} | errors

    def in_words(self) -> str:
        return f"{self.words}\nModel {self.model.name} {'is' if self.better else 'stays'} active."


def refit_to_stroll(active: Model, known: Samples, stroll: Session) -> Refit:
    """`known` is what the active map was fitted to. Raises UserError if the stroll cannot be right."""
    check_on_floor(active, stroll)
    heard, (stroll, alignment) = stroll, _aligned(active, stroll)
    some = np.arange(len(stroll.samples))[:: len(stroll.samples) // _MOST_JUDGED + 1]
    before = _evidence(active, stroll.samples[some])
    if contradicted(active, stroll.samples[some], before):
        raise refusal(active, heard.subset(some), before, before)
    rough = coarse(active, view := stroll.samples.best_view())
    found = _evidence(rough, stroll.samples.only_view(view))
    samples = with_true_legs(stroll, likeliest_path(rough.floor, found, stroll.samples.time_s)).samples
    samples = replace(samples, session=np.full(len(samples), known.session.max() + 1))
    learned, held_out = _split(samples)
    tried = _fitted(active, Samples.join([known, learned]), alignment, day_session=None)
    before_m, after_m = (each.floor.errors_m(_evidence(each, held_out), held_out.xy_m) for each in (active, tried))
    errors_m = round(float(before_m.mean()), 3), round(float(after_m.mean()), 3)
    figures = "Mean error on stretches left out: {:.2f} m before, {:.2f} m after.".format(*errors_m)
    if _is_clearly_positive(after_m - before_m, held_out):
        return Refit(active, "stroll", False, f"The stroll did not help. {figures}", *errors_m)
    model = _fitted(active, Samples.join([known, samples]), alignment, day_session=None)
    return Refit(model, "stroll", True, f"Learned from the stroll. {figures}", *errors_m)


def refit_to_recorded_day(active: Model, known: Samples, day: Session) -> Refit:
    if len(day.samples) < LEAST_DAY_WINDOWS:
        cause = f"the devices moved for {len(day.samples) * WINDOW_S:.0f} s, which is too little to learn from"
        raise UserError(day.folder, cause, f"Record at least {LEAST_DAY_WINDOWS * WINDOW_S:.0f} s of walking.")
    day, alignment = _aligned(active, day)
    return refit_to_day(active, known, day.samples, alignment)


def refit_to_day(active: Model, known: Samples, day: Samples, alignment: Alignment) -> Refit:
    """Of a day's aligned samples. The survey stays in the map, and earlier days fade."""
    session, view = int(known.session.max()), day.best_view()
    session += active.spec.day_session != session
    learned, held_out = _split(replace(day, session=np.full(len(day), session)))
    learned = label_day(coarse(active, view), view, known, learned)
    # Earlier days give way where this one went, and are not forgotten elsewhere.
    weight = np.where(
        known.session == session, np.maximum(_EARLIER_DAYS_WEIGHT * known.weight, _LEAST_WEIGHT), known.weight
    )
    faded = replace(known, weight=weight)
    error_m = max(active.spec.label_error_m, round(float(learned.label_error_m.mean()), 3))
    samples = Samples.join([faded, learned])
    model = _fitted(active, samples, alignment, day_session=session, label_error_m=error_m)
    before, after = (each.floor.log_marginal(_evidence(each, held_out)) for each in (active, model))
    walking = f"{len(day) * WINDOW_S / 60:.0f} min of walking"
    if not _is_clearly_positive(after - before, held_out):
        return Refit(active, "day", False, f"A map that learned from {walking} was no better than the present one.")
    if _is_worse(active, model, _elsewhere(known, learned)):
        return Refit(active, "day", False, f"A map that learned from {walking} was worse where nobody went.")
    return Refit(model, "day", True, f"Learned from {walking}, which fits the stretches that were left out better.")


def _aligned(active: Model, walk: Session) -> tuple[Session, Alignment]:
    phases_rad = phases_of(calibrate(active, walk))
    walk = walk.rotated(active.extractor, phases_rad)
    return walk, Alignment(phases_rad, walk.anchors)


def _split(walk: Samples) -> tuple[Samples, Samples]:
    """What is learned from, and some of the rest."""
    held_out = deal_stretches(walk, _PARTS) == 1
    return walk[~held_out], walk[held_out][:: int(held_out.sum()) // _MOST_JUDGED + 1]


def _fitted(active: Model, samples: Samples, alignment: Alignment, **changes: object) -> Model:
    """With these changes to its spec, and without the active model's corrections, which were to another map."""
    patches = in_patches(samples)
    bundle = replace(remapped(active, patches).bundle, spec=active.spec.model_copy(update=changes), survey=patches)
    model = model_of(bundle).adapted(active.start(0), alignment)
    latest = samples[samples.session == samples.session.max()]
    model.shadows_m = known_shadows(model, latest)
    return model


def _evidence(model: Model, samples: Samples) -> Floats:
    return model.evidence(samples.features).log_likelihood


def _is_clearly_positive(values: Floats, samples: Samples) -> bool:
    """Beyond chance, where each stretch counts once."""
    stretch = np.unique(samples.group, return_inverse=True)[1]
    means = np.bincount(stretch, values) / np.bincount(stretch)
    return len(means) > 1 and bool(means.mean() > _STANDARD_ERRORS * means.std(ddof=1) / np.sqrt(len(means)))


def _elsewhere(known: Samples, day: Samples) -> Samples:
    known = known[:: len(known) // (4 * _MOST_JUDGED) + 1]
    far = known[distances_m(known.place_m, in_patches(day).place_m).min(axis=1) > _ELSEWHERE_M]
    return far[:: len(far) // _MOST_JUDGED + 1]


def _is_worse(active: Model, model: Model, samples: Samples) -> bool:
    if len(samples) < _LEAST_ELSEWHERE:
        return False
    before_m, after_m = (each.floor.errors_m(_evidence(each, samples), samples.xy_m).mean() for each in (active, model))
    return bool(after_m > np.hypot(before_m, _HARMLESS * active.spec.held_out_error_m))
