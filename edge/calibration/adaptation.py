"""Fine-tunes a bundle on a few labelled points, and judges the result on points left out."""

from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Bools, Floats, distances_m
from edge.calibration.drift import known_shadows
from edge.calibration.phases import fit_phases, log_evidence
from edge.calibration.record import Calibration, Fit, advance, is_restart, phases_of
from edge.calibration.survey_checks import check_on_floor, contradicted, refusal, suspect_points
from edge.calibration.surveys import calibrate
from edge.fingerprint.samples import Samples
from edge.fingerprint.survey import Session
from edge.model.model import Alignment, Model

_FOLDS = 5
_LEAST_TO_JUDGE = 3  # points, below which a standard error means nothing
_LABELS_CREDIT_NATS = 5.0  # how much less likely labelled phases may make the frames, where rough ones are replaced


@dataclass(frozen=True)
class Adaptation:
    """An adapted model, and how it did at each support point while that point was left out.

    Attributes:
        before_m, after_m: (points,) the errors of the model that was active, and of the adapted one.
        suspects: the points that look mislabelled, with where they seem to be. The model was not tuned on them.
        realigned: the receivers whose antenna phases were not those of the bundle.
        stepped: False if the gradient steps validated worse, so that only the phases and anchors were renewed.
        support: the aligned points that it was tuned on.
    """

    model: Model
    points: tuple[str, ...]
    before_m: Floats
    after_m: Floats
    suspects: dict[str, tuple[float, float]]
    realigned: tuple[str, ...]
    stepped: bool
    support: Samples

    def summary(self) -> dict[str, object]:
        """For JSON. The mean errors are over the points that are not suspect."""
        before_m, after_m = self._means_m()
        return {
            "model": self.model.name,
            "kind": "points",
            "activated": True,
            "points": len(self.points) - len(self.suspects),
            "before_m": before_m,
            "after_m": after_m,
            "suspects": {name: [round(x, 2), round(y, 2)] for name, (x, y) in self.suspects.items()},
            "realigned": self.realigned,
            "stepped": self.stepped,
        }

    def in_words(self) -> str:
        text = "Adapted on {points} points: model {model} is active.\n"
        text += "Mean error on points left out: {before_m:.2f} m before, {after_m:.2f} m after."
        lines, (before_m, after_m) = [text.format_map(self.summary())], self._means_m()
        if round(after_m, 2) > round(before_m, 2):
            lines.append("That is no clear change. `edge rollback` returns to the previous model.")
        if self.realigned:
            lines.append(f"Re-aligned the antenna phases of {', '.join(self.realigned)}, which had changed.")
        if not self.stepped:
            lines.append("Fine-tuning validated worse, so only the phases and the anchors were renewed.")
        for name, (x, y) in self.suspects.items():
            lines.append(f"Point {name} looks mislabelled, and was left out: it sounds like ({x:.1f}, {y:.1f}).")
        return "\n".join(lines)

    def _means_m(self) -> tuple[float, float]:
        trusted = [name not in self.suspects for name in self.points]
        return round(float(self.before_m[trusted].mean()), 3), round(float(self.after_m[trusted].mean()), 3)


def adapt_model(active: Model, support: Session) -> Adaptation:
    """Adapt the active model's bundle anew. Raises UserError if the survey cannot be right."""
    check_on_floor(active, support)
    samples, unlabelled = support.samples, calibrate(active, support)
    before = active.evidence(active.extractor.rotated(samples.features, phases_of(unlabelled))).log_likelihood
    stepped, unstepped = _cross_validate(active, samples, unlabelled, np.ones(len(samples), np.bool_))
    if contradicted(active, samples, stepped):
        raise refusal(active, support, before, stepped)
    suspects = suspect_points(active, samples, stepped)
    trusted = ~np.isin(samples.group, list(suspects))
    if suspects:
        stepped, unstepped = _cross_validate(active, samples, unlabelled, trusted)
    before_m, stepped_m, unstepped_m = (
        active.floor.errors_m(each, samples.xy_m) for each in (before, stepped, unstepped)
    )
    take_steps = _worth_steps(active, stepped_m[trusted], unstepped_m[trusted])

    phases_rad = _labelled_phases(active, samples[trusted], unlabelled)
    aligned = support.subset(np.flatnonzero(trusted)).rotated(active.extractor, phases_rad)
    parameters = _stepped(active, aligned.samples) if take_steps else active.parameters
    model = active.adapted(parameters, Alignment(phases_rad, aligned.anchors))
    model.shadows_m = known_shadows(model, aligned.samples)
    realigned = tuple(name for name, phases in zip(active.receivers, phases_rad, strict=True) if is_restart(phases))
    after_m = stepped_m if take_steps else unstepped_m
    return Adaptation(
        model, tuple(samples.group.tolist()), before_m, after_m, suspects, realigned, take_steps, aligned.samples
    )


def _cross_validate(active: Model, samples: Samples, unlabelled: list[Calibration], trusted: Bools) -> Floats:
    """The log-likelihood (2, points, cells) with the steps and without. No label has a say in its own row."""
    found = np.empty((2, len(samples), len(active.floor.cells_m)), np.float32)
    for fold in range(min(_FOLDS, len(samples))):
        left_out = np.arange(len(samples)) % _FOLDS == fold
        kept = trusted & ~left_out
        phases_rad = _labelled_phases(active, samples[kept], unlabelled)
        aligned = replace(samples, features=active.extractor.rotated(samples.features, phases_rad))
        for row, model in enumerate((active.adapted(_stepped(active, aligned[kept])), active)):
            found[row, left_out] = model.evidence(aligned.features[left_out]).log_likelihood
    return found


def _labelled_phases(model: Model, samples: Samples, unlabelled: list[Calibration]) -> Floats:
    """Labels only propose phases. Wrong ones would pull them anywhere, so the frames must bear them out unlabelled."""
    without_rad = phases_of(unlabelled)
    if not len(samples):
        return without_rad
    receivers, cells = np.flatnonzero(model.has_phases).tolist(), model.floor.nearest_cells(samples.xy_m, samples.floor)
    with_rad = phases_of(fit_phases(model, samples.features, unlabelled, receivers, cells))
    if (with_rad == without_rad).all():
        return without_rad
    gain = log_evidence(model, samples.features, with_rad) - log_evidence(model, samples.features, without_rad)
    fits = (Fit(phases_rad, gain + _LABELS_CREDIT_NATS, "labels") for phases_rad in with_rad)
    return phases_of([advance(own, fit) for own, fit in zip(unlabelled, fits, strict=True)])


def _stepped(model: Model, aligned: Samples) -> list[Floats]:
    """The parameters after the inner steps, from the offset of the bank whose points lie nearest to these."""
    if not len(aligned):
        return model.start(0)
    apart_m = [distances_m(np.array(points_m), aligned.xy_m) for points_m in model.spec.offset_points_m]
    offset = np.argmin([float(each.min(axis=0).mean() + each.min(axis=1).mean()) for each in apart_m] or [0])
    return model.descend(model.start(int(offset)), aligned.features, aligned.xy_m, aligned.floor)


def _worth_steps(active: Model, stepped_m: Floats, unstepped_m: Floats) -> bool:
    """Unless they are worse beyond chance. Points too few to tell do not replace an earlier adaptation."""
    if len(stepped_m) < _LEAST_TO_JUDGE:
        return not active.is_adapted
    excess_m = stepped_m - unstepped_m
    standard_errors = 1 if active.is_adapted else 2
    return bool(excess_m.mean() <= max(0.01, standard_errors * excess_m.std(ddof=1) / np.sqrt(len(excess_m))))
