"""One position for each point of a survey."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from edge.arrays import Bools
from edge.fingerprint.survey import Fingerprints, read_fingerprints
from edge.model.align import align
from edge.model.floor import Estimates
from edge.model.model import Model
from edge.site import Site, load_survey
from edge.tracking.events import Quality
from edge.tracking.zones import Zones

# A router tells a distance and a direction, and a Pi only a distance. It takes three such facts to fix a place.
_FACTS_NEEDED = 3


@dataclass(frozen=True)
class Located:
    """`error_m` is the distance to the point's own coordinates, if the survey has them."""

    point: str
    x: float
    y: float
    accuracy_m: float
    quality: Quality
    zone: str | None
    receivers: tuple[str, ...]
    error_m: float | None


def locate_survey(model: Model, folder: Path | str, site: Site) -> list[Located]:
    """Read a survey, with or without coordinates, and locate its points. These never enter the positions."""
    survey = load_survey(folder, site, need_coordinates=False)
    return locate_fingerprints(model, read_fingerprints(survey, model.receivers, model.extractor), site)


def locate_fingerprints(model: Model, prints: Fingerprints, site: Site) -> list[Located]:
    """Locate fingerprints as they were heard: receivers that restarted since the model was made are re-aligned."""
    evidence = model.weigh(model.extractor.rotated(prints.features, align(model, prints.features, prints.anchors)))
    estimates = model.estimate(evidence)
    errors_m = np.linalg.norm(estimates.xy_m - prints.xy_m, axis=1)
    return [
        Located(
            name,
            round(float(x), 3),
            round(float(y), 3),
            round(float(radius_m), 3),
            quality,
            None if quality == "outside" else zone,
            receivers,
            None if np.isnan(error_m) else round(float(error_m), 3),
        )
        for name, (x, y), radius_m, (quality, receivers), zone, error_m in zip(
            prints.names,
            estimates.xy_m,
            estimates.radius_m,
            Rater(model)(evidence.heard, estimates),
            Zones(site.zones).at(estimates.xy_m),
            errors_m,
            strict=True,
        )
    ]


class Rater:
    """Says which receivers a position rests on, and how far to trust it."""

    def __init__(self, model: Model) -> None:
        self._receivers, self._facts = model.receivers, ((1 + model.has_phases) * model.usable.any(axis=0)).tolist()
        self._needed = min(_FACTS_NEEDED, sum(self._facts))

    def __call__(self, heard: Bools, estimates: Estimates) -> Iterator[tuple[Quality, tuple[str, ...]]]:
        """For each position, given the receivers (n, receivers) that heard it."""
        for marked, outside in zip(heard.tolist(), estimates.outside.tolist(), strict=True):
            fixed = sum(compress(self._facts, marked)) >= self._needed
            quality: Quality = "few_receivers" if not fixed else "outside" if outside else "ok"
            yield quality, tuple(compress(self._receivers, marked))
