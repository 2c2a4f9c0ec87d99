"""A site's rounds, read once into fingerprints and scans."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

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
from edge.importing.clocks import load_round
from edge.learning.walks import read_walk
from edge.radio_map.patches import in_patches
from edge.site import Recording, Site, Survey, list_rounds, load_site
from edge.site.limits import LEAST_POINTS
from edge.site.points import check_one_storey, check_places
from edge.site.survey import fitting_rounds
from trainer.scan import Scan, load_scan

log = logging.getLogger(__name__)

_PLACES_APART_M = 0.6


class Places(NamedTuple):
    xy_m: Floats
    floor: Ints


def places_of(samples: Samples) -> Places:
    """Every labelled place once. A walk gives one for each patch that it crossed."""
    labelled = replace(samples, features=samples.xy_m, session=np.zeros_like(samples.session))
    patches = in_patches(labelled[np.isfinite(samples.xy_m[:, 0])], _PLACES_APART_M)
    table = np.unique(np.column_stack([patches.floor, patches.xy_m.round(2)]), axis=0)
    return Places(table[:, 1:], table[:, 0].astype(int))


@dataclass(frozen=True)
class Round(Session):
    """A session to train on, with the scan of that day."""

    name: str
    scan: Scan | None
    is_day: bool = False

    @property
    def is_stroll(self) -> bool:
        return not self.is_day and bool(self.samples.on_foot.any())

    def in_patches(self, patch_m: float) -> Round:
        """A walk as if it were points, about this far apart."""
        if not self.samples.on_foot.any():
            return self
        patches = in_patches(self.samples, patch_m)
        return replace(self, samples=patches, windows=patches)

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

    @cached_property
    def samples(self) -> Samples:
        """Of all rounds, each a session."""
        parts = (each.samples for each in self.rounds)
        return Samples.join([replace(part, session=np.full(len(part), index)) for index, part in enumerate(parts)])

    @property
    def as_one_session(self) -> Session:
        """In the order of `samples`, and without anchors, which differ from round to round."""
        no_anchors = Anchors((), self.rounds[-1].anchors.of(()))
        most = max(len(each.windows) // len(each.samples) for each in self.rounds)
        windows = [
            each.windows[np.arange(len(each.windows)).repeat(most * len(each.samples) // len(each.windows))]
            for each in self.rounds
        ]
        return Session(self.rounds[-1].folder, self.samples, Samples.join(windows), no_anchors)

    @property
    def has_walks(self) -> bool:
        return bool(self.samples.on_foot.any())

    @property
    def undrawn_site(self) -> Site:
        """Without its outlines, beyond which wrong labels may lie."""
        floors = {name: floor.model_copy(update={"outline_m": None}) for name, floor in self.site.floors.items()}
        return self.site.model_copy(update={"outline_m": None, "floors": floors})

    @cached_property
    def places(self) -> Places:
        return places_of(self.samples)

    def parts(self, count: int, seed: int) -> list[Ints]:
        """For each round, the part (n,) of each sample, when they are dealt at random into `count` parts."""
        part = deal(self.samples, count, np.random.default_rng(seed))
        return np.split(part, np.cumsum([len(each.samples) for each in self.rounds])[:-1])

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


def deal(samples: Samples, count: int, rng: np.random.Generator) -> Ints:
    """(n,) one of `count` parts for each, at random. Points at one place get the same, as does a whole stretch."""
    stretch = np.column_stack([samples.session, np.unique(samples.group, return_inverse=True)[1]])
    keys = np.where(samples.on_foot[:, None], stretch, samples.place_m.round(1))
    group = np.unique(np.column_stack([samples.on_foot, keys]), axis=0, return_inverse=True)[1]
    part: Ints = (rng.permutation(group.max() + 1) % count)[group]
    return part


def read_site(folder: Path | str, extractor: str, rounds: Sequence[str] = (), *, scans: bool = True) -> SiteData:
    """Read the rounds named, or all of them, with the extractor of this name. Outdated ones are left out."""
    site, folders = load_site(folder), list_rounds(folder)
    if unknown := [name for name in rounds if name not in folders]:
        raise UserError(
            Path(folder) / "rounds", f"there is no round {unknown[0]}", f"Choose from {', '.join(folders)}."
        )
    folders = fitting_rounds({name: path for name, path in folders.items() if name in rounds or not rounds}, site)
    found = {name: load_round(path, site) for name, path in folders.items()}
    points = [point for each in found.values() if isinstance(each, Survey) for point in each.points]
    check_one_storey(Path(folder) / "rounds", points)
    check_places(Path(folder) / "rounds", [point.xy_m for point in points if point.xy_m])
    places = {(point.xy_m, point.floor) for point in points}
    if len(places) < LEAST_POINTS and all(isinstance(each, Survey) for each in found.values()):
        cause = f"the rounds cover {len(places)} places, and training needs at least {LEAST_POINTS}"
        raise UserError(Path(folder) / "rounds", cause, "Survey more points; 30 or more give a useful model.")
    receivers, features, read = tuple(site.receivers), choose_extractor(extractor, list(found.values()), site), []
    for name, each in found.items():
        session = (
            read_session(each, receivers, features)
            if isinstance(each, Survey)
            else read_walk(each, receivers, features)
        )
        is_day = isinstance(each, Recording) and each.route is None
        scan = load_scan(each.folder, site) if scans and not is_day else None
        if len(session.samples):
            read.append(Round(**vars(session), name=name, scan=scan, is_day=is_day))
        else:
            log.warning("Round %s is left out: no device moved in it.", name)
    if not read:
        raise UserError(Path(folder) / "rounds", "no device moved in any round", "Carry the phone about.")
    return SiteData(site, features, tuple(read))
