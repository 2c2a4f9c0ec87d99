"""A survey's captures, read into one fingerprint per point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from edge.arrays import Floats, Ints
from edge.errors import UserError
from edge.fingerprint.amplitude import AmplitudeExtractor
from edge.fingerprint.anchor import SIGNATURE, Anchors, compare, describe_beacons, rotate_signatures
from edge.fingerprint.arrival import ArrivalExtractor
from edge.fingerprint.extractor import ANTENNAS, Extractor, middle_mean
from edge.fingerprint.samples import Samples
from edge.nexmon import read_frames
from edge.nexmon.sampling import sample_frames
from edge.progress import progress
from edge.radio import format_mac
from edge.site import Point, Survey

EXTRACTORS: dict[str, type[Extractor]] = {"arrival": ArrivalExtractor, "amplitude": AmplitudeExtractor}

# A still device's fingerprint has settled long before this many frames, so longer captures are thinned evenly.
MOST_FRAMES = 256
_MOST_BEACONS = 32
_POINTS_TO_FIND_CORES = 12


@dataclass(frozen=True)
class Session:
    """A survey as numbers, in the antenna phases of its first point: a sample for each point, and the anchors."""

    folder: Path
    samples: Samples
    anchors: Anchors

    def subset(self, points: Ints) -> Self:
        return replace(self, samples=self.samples[points])

    def rotated(self, extractor: Extractor, phases_rad: Floats) -> Self:
        """With the receivers' phases (receivers, 4) taken out."""
        samples = replace(self.samples, features=extractor.rotated(self.samples.features, phases_rad))
        return replace(self, samples=samples, anchors=self.anchors.rotated(phases_rad))


def read_session(survey: Survey, receivers: Sequence[str], extractor: Extractor) -> Session:
    """Read every capture of a survey. A point at which no receiver heard the device is an error."""
    if survey.channel != extractor.channel:
        cause = f"this survey was recorded on channel {survey.channel}, but the site's is {extractor.channel}"
        raise UserError(
            survey.folder, cause, "Survey again on that channel: fingerprints do not carry across channels."
        )
    macs, count = tuple(survey.anchors.values()), len(survey.points)
    features = np.full((count, len(extractor.views), len(receivers), extractor.size), np.nan, np.float32)
    signatures = np.full((count, len(receivers), len(macs), SIGNATURE), np.nan, np.float32)
    for row, point in enumerate(progress(survey.points, f"Reading {survey.folder.name}")):
        for index, receiver in enumerate(receivers):
            if receiver not in point.captures:
                continue
            most_by_mac = dict.fromkeys(macs, _MOST_BEACONS) | {point.mac: MOST_FRAMES}
            sent = sample_frames(point.captures[receiver], survey.channel, most_by_mac)
            own = sent[point.mac]
            if len(own):
                described = extractor.describe(own, np.full(len(own), index))
                features[row, :, index] = extractor.pool(described.swapaxes(0, 1))
            for anchor, frames in enumerate(sent[mac] for mac in macs):
                if len(frames) and len(described := describe_beacons(frames, survey.channel, extractor.cores[index])):
                    signatures[row, index, anchor] = middle_mean(described)
    _check_heard(survey, [point for point, heard in zip(survey.points, features, strict=True) if np.isnan(heard).all()])
    phases_rad = _restarts(signatures)
    samples = Samples.of(
        extractor.rotated(features, phases_rad[:, None]),
        np.array([point.xy_m or (np.nan, np.nan) for point in survey.points]),
        group=np.array([point.name for point in survey.points]),
    )
    anchors = Anchors(macs, middle_mean(np.moveaxis(rotate_signatures(signatures, phases_rad), 0, -2)))
    return Session(survey.folder, samples, anchors)


def find_cores(surveys: Sequence[Survey], receivers: Sequence[str]) -> tuple[tuple[int, ...], ...]:
    """For each receiver, the cores that most of its frames have: a router may have fewer antennas than cores."""
    points = [(survey, point) for survey in surveys for point in survey.points]
    order = np.random.default_rng(0).permutation(len(points))
    found = []
    for receiver in receivers:
        shares = []
        for survey, point in (points[index] for index in order if receiver in points[index][1].captures):
            if frames := next(read_frames(point.captures[receiver], survey.channel, [point.mac]), None):
                shares.append(frames.with_cores(ANTENNAS).cores.mean(axis=0))
            if len(shares) == _POINTS_TO_FIND_CORES:
                break
        share = np.sum(shares, axis=0) if shares else np.zeros(ANTENNAS)
        found.append(tuple(np.flatnonzero(share > share.max() / 2).tolist()) or (0,))
    return tuple(found)


def _restarts(signatures: Floats) -> Floats:
    """(points, receivers, 4): the phases of receivers that restarted in the middle of a survey, by its anchors."""
    if not signatures.size:
        return np.zeros((*signatures.shape[:2], ANTENNAS))
    first = np.take_along_axis(signatures, np.isfinite(signatures).argmax(axis=0)[None], axis=0)
    change = compare(signatures, first)
    return change.phases_rad * change.restarted[..., None]


def _check_heard(survey: Survey, unheard: list[Point]) -> None:
    if not unheard:
        return
    point = unheard[0]
    device = f"{point.device} ({format_mac(point.mac)})"
    if len(unheard) == sum(other.mac == point.mac for other in survey.points):
        fix = "`edge inspect` lists a capture's transmitters. Correct the device's `mac`: phones use private addresses."
        raise UserError(survey.folder, f"no receiver ever heard the device {device}, at {point.name} or elsewhere", fix)
    raise UserError(
        survey.folder / "captures" / point.name,
        f"no receiver heard a usable frame of {device} at point {point.name}",
        "Record the point again, or take it out of points.csv.",
    )
