"""A site's rounds, read once into fingerprints and scans."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

import edge
import trainer
from edge.arrays import Floats, Ints
from edge.calibration.surveys import read_session
from edge.errors import UserError
from edge.fingerprint.anchor import Anchors
from edge.fingerprint.extractor import Extractor
from edge.fingerprint.samples import Samples
from edge.fingerprint.survey import Session, choose_extractor
from edge.site import Site, list_rounds, load_site, load_survey
from edge.site.limits import LEAST_POINTS
from edge.site.points import check_one_storey, check_places
from edge.site.survey import fitting_rounds
from trainer.scan import Scan, load_scan


@dataclass(frozen=True)
class Round(Session):
    """A session to train on, with the scan of that day."""

    name: str
    scan: Scan | None

    @cached_property
    def descriptors(self) -> Floats | None:
        """(points, receivers * materials): the proportions in each link's Fresnel zone."""
        return self.scan.descriptors(self.samples.xy_m).reshape(len(self.samples), -1) if self.scan else None


@dataclass(frozen=True)
class SiteData:
    """What a recipe learns from. The rounds are oldest first."""

    site: Site
    extractor: Extractor
    rounds: tuple[Round, ...]

    @property
    def cores(self) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(np.flatnonzero(own).tolist()) for own in self.extractor.cores)

    @property
    def samples(self) -> Samples:
        """Of all rounds, each a session."""
        parts = (each.samples for each in self.rounds)
        return Samples.join([replace(part, session=np.full(len(part), index)) for index, part in enumerate(parts)])

    @property
    def as_one_session(self) -> Session:
        """In the order of `samples`, and without anchors, which differ from round to round."""
        no_anchors = Anchors((), self.rounds[-1].anchors.of(()))
        return Session(
            self.rounds[-1].folder, self.samples, Samples.join([each.windows for each in self.rounds]), no_anchors
        )

    @property
    def places_m(self) -> Floats:
        """(n, 2): every place that some round surveyed, once."""
        places_m: Floats = np.unique(np.vstack([each.samples.xy_m for each in self.rounds]).round(2), axis=0)
        return places_m

    def parts(self, count: int, seed: int) -> list[Ints]:
        """For each round, the part (points,) of each point, when the places are dealt at random into `count` parts."""
        xy_m = [each.samples.xy_m for each in self.rounds]
        part = deal_places(np.vstack(xy_m), count, np.random.default_rng(seed))
        return np.split(part, np.cumsum([len(each) for each in xy_m])[:-1])

    def digest(self, settings: str) -> str:
        """A name for work on these data with these settings and this code, to tell whether saved work still holds."""
        digest = hashlib.sha256((settings + self.site.model_dump_json()).encode())
        for package in (edge, trainer):
            for source in sorted(Path(package.__path__[0]).rglob("*.py")):
                digest.update(source.read_bytes())
        for each in self.rounds:
            digest.update(each.name.encode() + each.samples.xy_m.tobytes() + each.samples.features.tobytes())
            if each.scan:
                digest.update(each.scan.descriptors(each.samples.xy_m[:: len(each.samples.xy_m) // 32 + 1]).tobytes())
        return digest.hexdigest()[:16]


def deal_places(xy_m: Floats, count: int, rng: np.random.Generator) -> Ints:
    """(n,) one of `count` parts for each point (n, 2), at random. Points at the same place get the same."""
    place = np.unique(xy_m.round(1), axis=0, return_inverse=True)[1]
    part: Ints = (rng.permutation(place.max() + 1) % count)[place]
    return part


def read_site(folder: Path | str, extractor: str, rounds: Sequence[str] = (), *, scans: bool = True) -> SiteData:
    """Read the rounds named, or all of them, with the extractor of this name. Outdated ones are left out."""
    site, folders = load_site(folder), list_rounds(folder)
    if unknown := [name for name in rounds if name not in folders]:
        raise UserError(
            Path(folder) / "rounds", f"there is no round {unknown[0]}", f"Choose from {', '.join(folders)}."
        )
    folders = fitting_rounds({name: path for name, path in folders.items() if name in rounds or not rounds}, site)
    surveys = {name: load_survey(path, site) for name, path in folders.items()}
    check_one_storey(Path(folder) / "rounds", (point for survey in surveys.values() for point in survey.points))
    places_m = {point.xy_m for survey in surveys.values() for point in survey.points if point.xy_m}
    if len(places_m) < LEAST_POINTS:
        cause = f"the rounds cover {len(places_m)} places, and training needs at least {LEAST_POINTS}"
        raise UserError(Path(folder) / "rounds", cause, "Survey more points; 30 or more give a useful model.")
    check_places(Path(folder) / "rounds", list(places_m))
    receivers = tuple(site.receivers)
    features = choose_extractor(extractor, list(surveys.values()), site)
    read = []
    for name, survey in surveys.items():
        session, scan = read_session(survey, receivers, features), load_scan(survey.folder, site) if scans else None
        read.append(Round(**vars(session), name=name, scan=scan))
    return SiteData(site, features, tuple(read))
