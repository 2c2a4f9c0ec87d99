"""A survey's captures, read into one fingerprint per point."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np

from edge.arrays import Floats, Ints
from edge.errors import UserError
from edge.fingerprint.amplitude import AmplitudeExtractor
from edge.fingerprint.anchor import SIGNATURE, Anchors, describe_anchors, may_be_beacons, pool_beacons
from edge.fingerprint.arrival import ArrivalExtractor
from edge.fingerprint.extractor import ANTENNAS, Extractor, FeatureSettings
from edge.fingerprint.phase_differences import PhaseExtractor
from edge.fingerprint.pooling import WINDOW_FRAMES, pool_stay
from edge.fingerprint.rotation import measure_turns
from edge.fingerprint.samples import MARK_ERROR_M, Samples
from edge.nexmon import read_frames
from edge.nexmon.sampling import sample_frames
from edge.nexmon.widths import WIDE_FRAMES_FIX
from edge.progress import progress
from edge.radio import Channel, Frames, format_mac
from edge.site import Point, Recording, Site, Survey
from edge.site.points import POINTS_FILE
from edge.site.route import ROUTE_FILE

log = logging.getLogger(__name__)

EXTRACTORS: dict[str, type[Extractor]] = {
    "arrival": ArrivalExtractor,
    "amplitude": AmplitudeExtractor,
    "phase": PhaseExtractor,
}

# A still device's fingerprint has settled long before this many frames, so longer captures are thinned evenly.
MOST_FRAMES = 256
_MOST_BEACONS = 32
_LEAST_NARROW_FRAMES = 3
_WINDOWS = 2  # kept of each point: its windows share nearly all of their error
_STRETCH_BYTES = 1 << 19  # of a walk's capture stand in for a point
_POINTS_TO_MEASURE, _FRAMES_TO_MEASURE = 12, 8  # of a receiver, to find its cores and its tone rotation


@dataclass(frozen=True)
class Session:
    """A survey as numbers.

    Attributes:
        samples: one for each point, or for each window of a walk.
        windows: as many for each point, in their order, each of no more frames than a moving device's position.
    """

    folder: Path
    samples: Samples
    windows: Samples
    anchors: Anchors

    @property
    def labels_file(self) -> Path:
        return self.folder / (ROUTE_FILE if self.samples.on_foot.any() else POINTS_FILE)

    def subset(self, points: Ints) -> Self:
        rows = np.arange(len(self.windows)).reshape(len(self.samples), -1)[points]
        return replace(self, samples=self.samples[points], windows=self.windows[rows.ravel()])

    def rotated(self, extractor: Extractor, phases_rad: Floats) -> Self:
        """With the receivers' phases (receivers, 4) taken out."""
        turned = self._with_features(lambda features: extractor.rotated(features, phases_rad))
        return replace(turned, anchors=self.anchors.rotated(phases_rad))

    def only_view(self, view: int) -> Self:
        return self._with_features(lambda features: features[:, view : view + 1])

    def _with_features(self, change: Callable[[Floats], Floats]) -> Self:
        samples, windows = (replace(each, features=change(each.features)) for each in (self.samples, self.windows))
        return replace(self, samples=samples, windows=windows)


def read_points_as_heard(
    survey: Survey, receivers: Sequence[str], extractor: Extractor
) -> tuple[Samples, Samples, Floats]:
    """A session's samples and windows, and the anchors' signatures (points, receivers, anchors, size), not aligned."""
    check_channel(survey.folder, survey.channel, extractor)
    macs, count = tuple(survey.anchors.values()), len(survey.points)
    # Each point's whole stay, and then its windows.
    features = np.full((count, 1 + _WINDOWS, len(extractor.views), len(receivers), extractor.size), np.nan, np.float32)
    signatures = np.full((count, len(receivers), len(macs), SIGNATURE), np.nan, np.float32)
    frames, time_s = np.zeros((count, len(receivers)), np.int64), np.zeros(count)
    heard_wide = False
    earlier: dict[int, list[Floats]] = {}  # by receiver, the anchors' frames at the last point
    for row, point in enumerate(progress(survey.points, f"Reading {survey.folder.name}")):
        most_by_mac = dict.fromkeys(macs, _MOST_BEACONS) | {point.mac: MOST_FRAMES}
        for index in (index for index, receiver in enumerate(receivers) if receiver in point.captures):
            sent = sample_frames(point.captures[receivers[index]], survey.channel, most_by_mac, point.mac)
            if own := sent.pop(point.mac):
                heard_wide = heard_wide or bool(own.full_width.any())
                frames[row, index], time_s[row] = len(own), time_s[row] or own.time_s[0]
                for view, described in enumerate(extractor.describe(own, np.full(len(own), index)).swapaxes(0, 1)):
                    # A phone's narrow frames are not a slice of its wide ones: it sends them otherwise, and louder.
                    if view and np.count_nonzero(~own.full_width) >= _LEAST_NARROW_FRAMES:
                        described = described[~own.full_width]
                    windows, stay = pool_stay(extractor, described)
                    features[row, :, view, index] = stay, *windows[np.arange(_WINDOWS) * len(windows) // _WINDOWS]
            if beacons := may_be_beacons(Frames.join(list(sent.values())), survey.channel):
                now = describe_anchors(beacons, macs, survey.channel, extractor.cores[index])
                signatures[row, index], earlier[index] = pool_beacons(now, earlier.get(index, now)), now
    _check_heard(survey, [point for point, heard in zip(survey.points, features, strict=True) if np.isnan(heard).all()])
    if not heard_wide:
        log.warning("%s got only narrow frames, which give coarser positions. %s", survey.folder, WIDE_FRAMES_FIX)
    samples = Samples.of(
        features[:, 0],
        np.array([point.xy_m or (np.nan, np.nan) for point in survey.points]),
        label_error_m=np.full(count, MARK_ERROR_M),
        floor=np.array([point.floor_number for point in survey.points]),
        frames=frames.sum(axis=1) // np.count_nonzero(frames, axis=1),
        time_s=time_s,
        mac=np.array([point.mac for point in survey.points]),
        group=np.array([point.name for point in survey.points]),
    )
    short = samples[np.arange(count).repeat(_WINDOWS)]
    short = replace(short, features=np.concatenate(features[:, 1:]), frames=np.minimum(short.frames, WINDOW_FRAMES))
    return samples, short, signatures


def check_channel(folder: Path, channel: Channel, extractor: Extractor) -> None:
    if channel != extractor.channel:
        cause = f"this survey was recorded on channel {channel}, but the site's is {extractor.channel}"
        raise UserError(folder, cause, "Survey again on that channel: fingerprints do not carry across channels.")


def choose_extractor(name: str, surveys: Sequence[Survey | Recording], site: Site) -> Extractor:
    """One that suits what the receivers' own frames show: a router may have fewer antennas than cores."""
    points = [(survey, point) for survey in surveys if isinstance(survey, Survey) for point in survey.points]
    points = [points[index] for index in np.random.default_rng(0).permutation(len(points))]
    walks = [each for each in surveys if isinstance(each, Recording) and each.channel == site.channel]
    cores, turns = [], []
    for receiver in site.receivers:
        firsts = (
            next(read_frames(point.captures[receiver], survey.channel, [point.mac]), None)
            for survey, point in points
            if receiver in point.captures and survey.channel == site.channel
        )
        stretches = (
            walk.frames(receiver, walk.devices.values(), _STRETCH_BYTES) for walk in walks if receiver in walk.captures
        )
        heard = [
            each.with_cores(ANTENNAS) for each in islice(filter(None, chain(firsts, *stretches)), _POINTS_TO_MEASURE)
        ]
        share = sum((each.cores.mean(axis=0) for each in heard), np.zeros(ANTENNAS))
        cores.append(tuple(np.flatnonzero(share > share.max() / 2).tolist()) or (0,))
        wide = Frames.join([each[each.full_width][:_FRAMES_TO_MEASURE] for each in heard])
        turns.append(measure_turns(wide, site.channel.width_mhz))
    return EXTRACTORS[name](site.channel, cores, FeatureSettings(tone_turns=tuple(turns)))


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
