"""Whether a survey's labels can be right, and if not, what the mistake looks like."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from edge.arrays import Floats, unfolded
from edge.calibration.drift import MOST_PATCHES, agreement
from edge.calibration.record import phases_of
from edge.calibration.surveys import calibrate
from edge.errors import UserError
from edge.fingerprint.anchor import Anchors
from edge.fingerprint.samples import Samples
from edge.fingerprint.survey import Session
from edge.model.model import Model

_FAR_FROM_FLOOR_M = 3.0
# A label is suspect when the point is located this far away, and this many nats speak against the label.
_SUSPECT_M, _SUSPECT_NATS = 1.0, 12.0
# Right labels lie where the heat is. In all, they are not this much less likely than places drawn at random.
_WORSE_THAN_CHANCE_NATS, _MOST_NATS_A_POINT = 5.0, 6.0
_SWAPS_AMONG = 4  # receivers that fit worst


def check_on_floor(model: Model, support: Session) -> None:
    floor, samples = model.floor, support.samples
    floor_m = unfolded(floor.cells_m, floor.cell_floor)[: floor.inside]
    for name, number, place_m in zip(samples.group, samples.floor, samples.place_m, strict=True):
        if (distance_m := np.linalg.norm(floor_m - place_m, axis=1).min()) > _FAR_FROM_FLOOR_M:
            what = f"the leg in line {name.partition('/')[0]}" if samples.on_foot.all() else f"point {name}"
            where = f"{distance_m:.1f} m from the area" if number in floor.cell_floor else "on another floor than those"
            fix = "Give it in metres from the site's origin. To cover more floor, survey a new round and train again."
            raise UserError(support.labels_file, f"{what} lies {where} that the model was trained on", fix)


def contradicted(model: Model, samples: Samples, log_likelihood: Floats) -> bool:
    """Whether most points lie far beyond the model's own held-out error, or the labels are worse than chance."""
    errors_m = model.floor.errors_m(log_likelihood, samples.xy_m)
    at_labels = log_likelihood[np.arange(len(samples)), model.floor.nearest_cells(samples.xy_m, samples.floor)]
    nats = np.maximum(at_labels - model.floor.log_marginal(log_likelihood), -_MOST_NATS_A_POINT)
    limit_m = model.spec.held_out_error_m * (2 + 3 / np.sqrt(len(samples)))
    return bool(np.median(errors_m) > limit_m or nats.sum() < -_WORSE_THAN_CHANCE_NATS)


def suspect_points(
    model: Model, samples: Samples, log_likelihood: Floats, usual_m: float | None = None
) -> dict[str, tuple[float, float]]:
    """By name, the places that they sound like. `usual_m` is the model's error, if its spec and these do not tell."""
    found_m = model.floor.estimate(model.floor.heat(log_likelihood)).xy_m
    errors_m = np.linalg.norm(found_m - samples.xy_m, axis=1)
    at_labels = log_likelihood[np.arange(len(samples)), model.floor.nearest_cells(samples.xy_m, samples.floor)]
    far = errors_m > max(_SUSPECT_M, 3 * (usual_m or max(model.spec.held_out_error_m, np.median(errors_m))))
    suspect = far & (log_likelihood.max(axis=1) - at_labels > _SUSPECT_NATS)
    return {
        name: (x, y) for name, (x, y) in zip(samples.group[suspect].tolist(), found_m[suspect].tolist(), strict=True)
    }


def refusal(active: Model, support: Session, before: Floats, after: Floats) -> UserError:
    """For a survey that is `contradicted`, given its log-likelihoods under the active and the adapted model."""
    before_m, after_m = (active.floor.errors_m(each, support.samples.xy_m).mean() for each in (before, after))
    looks_like, fix = _diagnosis(active, support)
    cause = (
        f"the adapted model validates badly, so the active one stays: {after_m:.2f} m on points left out, against "
        f"{active.spec.held_out_error_m:.2f} m in training and {before_m:.2f} m for the active model. {looks_like}"
    )
    return UserError(support.folder, cause, fix)


def _diagnosis(model: Model, support: Session) -> tuple[str, str]:
    def aligned(session: Session) -> Floats:
        return model.extractor.rotated(session.samples.features, phases_of(calibrate(model, session)))

    found = np.ma.masked_invalid(agreement(model, aligned(support)[:MOST_PATCHES], range(len(model.receivers))))
    usual = np.array(model.spec.views[0].usual_agreement)
    shortfall = (usual - found.mean(axis=0)).filled(0)
    if shortfall.mean() > usual.mean() / 2:
        for first, second in combinations(sorted(np.argsort(-shortfall)[:_SWAPS_AMONG].tolist()), 2):
            order = np.arange(len(model.receivers))
            order[[first, second]] = second, first
            samples = replace(support.samples, features=support.samples.features[:, :, order])
            anchors = Anchors(support.anchors.macs, support.anchors.signatures[order])
            swapped = aligned(replace(support, samples=samples, anchors=anchors))
            if not contradicted(model, samples, model.evidence(swapped).log_likelihood):
                names = f"{model.receivers[first]} and {model.receivers[second]}"
                return f"It looks as if {names} are swapped", "Swap their `host` in site.toml, and record it again."
        fix = "Record it here. If receivers have moved, survey a new round and train again."
        return "It looks like a survey of another site: the receivers contradict each other", fix
    return (
        "The points look mislabelled: the receivers agree on other places",
        "Check x, y and the origin in points.csv.",
    )
