"""One position for each point of a survey."""

from dataclasses import dataclass

import numpy as np

from edge.calibration.record import phases_of
from edge.calibration.surveys import calibrate
from edge.fingerprint.survey import Session
from edge.model.model import Model
from edge.model.quality import Quality, QualityJudge
from edge.site import Site
from edge.tracking.zones import Zones


@dataclass(frozen=True)
class Located:
    """`error_m` is the horizontal distance to the point's own coordinates, if the survey has them."""

    point: str
    x: float
    y: float
    accuracy_m: float
    quality: Quality
    zone: str | None
    receivers: tuple[str, ...]
    error_m: float | None
    floor: str | None = None  # None in a site without floors


def locate_session(model: Model, session: Session, site: Site) -> list[Located]:
    """Locate fingerprints as they were heard: receivers that restarted since the model was made are re-aligned."""
    samples = session.samples
    aligned = model.extractor.rotated(samples.features, phases_of(calibrate(model, session)))
    quality_of = QualityJudge(model)
    listening = np.logical_or(samples.heard.any(axis=0), np.isfinite(session.anchors.signatures).any(axis=(1, 2)))
    evidence = quality_of.with_walls(model.evidence(aligned, samples.frames, listening=listening), aligned)
    estimates = model.estimate(evidence)
    errors_m = np.linalg.norm(estimates.xy_m - samples.xy_m, axis=1)
    floors = [model.floor_names(site)[number] for number in estimates.floor]
    return [
        Located(
            name,
            round(float(x), 3),
            round(float(y), 3),
            round(float(radius_m), 3),
            quality,
            zone if quality == "ok" else None,
            receivers,
            None if np.isnan(error_m) else round(float(error_m), 3),
            floor,
        )
        for name, (x, y), radius_m, (quality, receivers), zone, error_m, floor in zip(
            samples.group.tolist(),
            estimates.xy_m,
            estimates.radius_m,
            quality_of(evidence.heard, estimates),
            Zones(site.zones).at(estimates.xy_m, floors),
            errors_m,
            floors,
            strict=True,
        )
    ]
