"""Fine-tunes a bundle on a few labelled points, and judges the result on points left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats, Ints
from edge.calibration.align import align, nearest_cells
from edge.errors import UserError
from edge.fingerprint.survey import Session
from edge.model.model import Alignment, Model

_MOST_FOLDS = 10
_OFFSETS_TRIED = 3
_LEAST_TO_JUDGE = 3  # points, below which a standard error means nothing
_FAR_FROM_FLOOR_M = 3.0
# A label is suspect when the point is located this far away, and this many nats speak against the label.
_SUSPECT_M = 1.0
_SUSPECT_NATS = 12.0
_MOST_SUSPECT_SHARE = 0.3
# Refused when no better than this share of guessing, while the model was far better than that in training.
_GUESSING_SHARE = 0.8


@dataclass(frozen=True)
class Adaptation:
    """An adapted model, and how it did at each support point while that point was left out.

    Attributes:
        before_m, after_m: (points,) the errors of the bundle as it came, and of the adapted model.
        suspects: the points that look mislabelled, with where they seem to be. The model was not tuned on them.
        realigned: the receivers whose antenna phases were not those of the bundle.
        stepped: False if the gradient steps validated worse, so that only the phases and anchors were renewed.
    """

    model: Model
    points: tuple[str, ...]
    before_m: Floats
    after_m: Floats
    suspects: dict[str, tuple[float, float]]
    realigned: tuple[str, ...]
    stepped: bool

    def summary(self) -> dict[str, object]:
        """For JSON. The mean errors are over the points that are not suspect."""
        before_m, after_m = self._means_m()
        return {
            "model": self.model.name,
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


def adapt_model(base: Model, support: Session) -> Adaptation:
    """Adapt the model of a bundle. Raises UserError if the result is worse than the bundle."""
    _check_on_floor(base, support)
    unlabelled = base.extractor.rotated(
        support.samples.features, align(base, support.samples.features, support.anchors)
    )
    before_m = _errors_m(base, base.evidence(unlabelled).log_likelihood, support.samples.xy_m)

    # The nearest offset is the default. Another, or no steps at all, must beat it by more than chance would.
    nearest, *others = nearest_offsets(base, support.samples.xy_m)
    folds = _Folds(base, support, np.arange(len(support.samples)))
    suspects = _suspects(base, support, folds.log_likelihood(nearest))
    trusted = np.array(
        [index for index, name in enumerate(tuple(support.samples.group.tolist())) if name not in suspects]
    )
    folds = _Folds(base, support, trusted) if suspects else folds
    chosen: int | None = nearest
    after_m = _errors_m(base, folds.log_likelihood(nearest), support.samples.xy_m)
    for offset in (*others, None):
        errors_m = _errors_m(base, folds.log_likelihood(offset), support.samples.xy_m)
        if _clearly_above(after_m[trusted], errors_m[trusted], 1 if offset is not None else 2):
            chosen, after_m = offset, errors_m
    _check_result(base, support, before_m[trusted], after_m[trusted])

    taken = support.subset(trusted)
    phases_rad = align(base, taken.samples.features, taken.anchors, taken.samples.xy_m)
    aligned = taken.rotated(base.extractor, phases_rad)
    model = base.adapted(
        _tuned(base, chosen, aligned.samples.features, aligned.samples.xy_m), Alignment(phases_rad, aligned.anchors)
    )
    model.misfit_scale = _remaining_misfit(model, aligned.samples.features)
    realigned = tuple(name for name, phases in zip(base.receivers, phases_rad, strict=True) if phases.any())
    return Adaptation(
        model, tuple(support.samples.group.tolist()), before_m, after_m, suspects, realigned, chosen is not None
    )


class _Folds:
    """Cross-validation, in which a point has no say in the phases or the steps that it is judged by."""

    def __init__(self, base: Model, support: Session, trusted: Ints) -> None:
        self._base, self._xy_m, self._known = base, support.samples.xy_m, dict[int | None, Floats]()
        self._folds = []
        for left_out in (np.arange(first, len(self._xy_m), _MOST_FOLDS) for first in range(_MOST_FOLDS)):
            if len(left_out):
                kept = np.setdiff1d(trusted, left_out)
                labels = support.samples.xy_m[kept] if len(kept) else None
                phases_rad = align(
                    base, support.samples.features[kept if len(kept) else left_out], support.anchors, labels
                )
                self._folds.append((left_out, kept, base.extractor.rotated(support.samples.features, phases_rad)))

    def log_likelihood(self, offset: int | None) -> Floats:
        """(points, cells), after the steps from this offset, or after none."""
        if offset not in self._known:
            self._known[offset] = np.empty((len(self._xy_m), len(self._base.floor.cells_m)), np.float32)
            for left_out, kept, features in self._folds:
                model = self._base.adapted(_tuned(self._base, offset, features[kept], self._xy_m[kept]))
                self._known[offset][left_out] = model.evidence(features[left_out]).log_likelihood
        return self._known[offset]


def _remaining_misfit(model: Model, features: Floats) -> Floats:
    """(receivers, kinds): a blocked path stays blocked, and must not call for another adaptation at once."""
    misfit = np.ma.masked_invalid(model.evidence(features).misfit)
    likely: Floats = (misfit.mean(axis=0) + misfit.std(axis=0) / np.sqrt(len(features))).filled(1)
    return np.maximum(likely, 1)


def _tuned(base: Model, offset: int | None, features: Floats, xy_m: Floats) -> Sequence[Floats]:
    return base.parameters if offset is None else base.descend(base.start(offset), features, xy_m)


def nearest_offsets(base: Model, xy_m: Floats) -> list[int]:
    """The offsets of the bank whose points lie nearest to these, the nearest first."""

    def mismatch_m(points_m: Sequence[tuple[float, float]]) -> float:
        apart_m = np.linalg.norm(np.array(points_m)[:, None] - xy_m, axis=2)
        return float(apart_m.min(axis=0).mean() + apart_m.min(axis=1).mean())

    mismatches_m = [mismatch_m(points_m) for points_m in base.spec.offset_points_m]
    return [int(offset) for offset in np.argsort(mismatches_m or [0])[:_OFFSETS_TRIED]]


def _errors_m(base: Model, log_likelihood: Floats, xy_m: Floats) -> Floats:
    errors_m: Floats = np.linalg.norm(base.floor.estimate(base.floor.heat(log_likelihood)).xy_m - xy_m, axis=1)
    return errors_m


def _clearly_above(errors_m: Floats, others_m: Floats, standard_errors: float) -> bool:
    """Whether the mean difference is beyond chance, and more than the centimetre that no user would notice."""
    if len(errors_m) < _LEAST_TO_JUDGE:
        return False
    excess_m = errors_m - others_m
    return bool(excess_m.mean() > max(0.01, standard_errors * excess_m.std(ddof=1) / np.sqrt(len(excess_m))))


def _suspects(base: Model, support: Session, log_likelihood: Floats) -> dict[str, tuple[float, float]]:
    estimates = base.floor.estimate(base.floor.heat(log_likelihood))
    errors_m = np.linalg.norm(estimates.xy_m - support.samples.xy_m, axis=1)
    against = (
        log_likelihood.max(axis=1) - log_likelihood[np.arange(len(errors_m)), nearest_cells(base, support.samples.xy_m)]
    )
    far = errors_m > max(_SUSPECT_M, 3 * base.spec.held_out_error_m, 3 * np.median(errors_m))
    suspect = np.flatnonzero(far & (against > _SUSPECT_NATS))
    # If many disagree, it is the room that changed, and they are what adaptation is for.
    if len(suspect) > _MOST_SUSPECT_SHARE * len(errors_m):
        return {}
    return {
        str(support.samples.group[row]): (float(estimates.xy_m[row, 0]), float(estimates.xy_m[row, 1]))
        for row in suspect
    }


def _check_on_floor(base: Model, support: Session) -> None:
    floor_m = base.floor.cells_m[: base.floor.inside]
    for name, place in zip(tuple(support.samples.group.tolist()), support.samples.xy_m, strict=True):
        if (distance_m := np.linalg.norm(floor_m - place, axis=1).min()) > _FAR_FROM_FLOOR_M:
            cause = f"point {name} lies {distance_m:.1f} m from the area that the model was trained on"
            fix = "Give it in metres from the site's origin. To cover more floor, survey a new round and train again."
            raise UserError(support.folder / "points.csv", cause, fix)


def _check_result(base: Model, support: Session, before_m: Floats, after_m: Floats) -> None:
    guess_m = np.linalg.norm(support.samples.xy_m - base.floor.cells_m[: base.floor.inside].mean(axis=0), axis=1).mean()
    was_good = base.spec.held_out_error_m < base.spec.centre_error_m / 3
    no_better_than_guessing = (
        was_good and len(after_m) > _LEAST_TO_JUDGE and np.median(after_m) > _GUESSING_SHARE * guess_m
    )
    if no_better_than_guessing or _clearly_above(after_m, 1.05 * before_m, 2):
        raise UserError(
            support.folder,
            f"the adapted model validates badly, so it was not installed: on points left out its error is "
            f"{after_m.mean():.2f} m, against {before_m.mean():.2f} m before and {guess_m:.2f} m for a guess",
            "Check the coordinates in points.csv and the receivers' names. If a receiver moved, train on a new round.",
        )
