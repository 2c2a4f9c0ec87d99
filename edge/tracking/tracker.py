"""From the frames of enrolled devices to their positions, for one model."""

from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.model.floor import Estimates
from edge.model.model import Alignment, Evidence, Model
from edge.nexmon import Frames
from edge.site import Site
from edge.tracking.filter import Filter
from edge.tracking.phases import PhaseKeeper
from edge.tracking.recent import RecentFrames

# One or two frames cannot outvote a burst of noise or a jump of phase, so they are trusted this much.
_TRUST_BY_FRAMES = np.array([0.0, 0.7, 0.8, 1.0], np.float32)
_LAG_M = 0.12  # a walker is about this far ahead of the middle of the frames that place it


@dataclass(frozen=True)
class Fixes:
    """New positions: `devices` (n,) by their index in the site, and `time_s` (n,) of their newest frames."""

    devices: Ints
    time_s: Floats
    moved: Bools
    evidence: Evidence
    estimates: Estimates


class Tracker:
    def __init__(self, model: Model, site: Site, alignment: Alignment) -> None:
        self.model = model
        macs = np.array([device.mac for device in site.devices.values()], np.uint64)
        self._order = np.argsort(macs)
        self._macs = np.append(macs[self._order], np.uint64(2**63))  # so that every search ends on an entry
        self._anchors = np.array([anchor.mac for anchor in site.anchors.values()], np.uint64)
        self._recent, self.filter = RecentFrames(model, len(macs)), Filter(model, len(macs))
        self.phases = PhaseKeeper(model, tuple(self._anchors.tolist()), alignment)

    def hear(self, frames_by_receiver: dict[int, Frames], period_s: float) -> None:
        """Take in new frames, by the receiver's index in the model. Strangers' are ignored."""
        for receiver, frames in frames_by_receiver.items():
            if (beacons := (frames.mac[:, None] == self._anchors).any(axis=1)).any():
                self.phases.hear_beacons(receiver, frames[beacons])
        frames = Frames.join(list(frames_by_receiver.values()))
        receivers = np.repeat(list(frames_by_receiver), [len(each) for each in frames_by_receiver.values()])
        place = np.searchsorted(self._macs, frames.mac)
        if (enrolled := self._macs[place] == frames.mac).any():
            frames = frames if enrolled.all() else frames[enrolled]
            self._recent.add(frames, self._order[place[enrolled]], receivers[enrolled], period_s)

    def fix(self, now_s: float, period_s: float) -> Fixes | None:
        """The positions that are due, if any are."""
        if not self._recent.any_due(now_s):
            return None
        devices, time_s, features, frame_counts = self._recent.take_due(now_s, period_s)
        if not len(devices):
            return None
        if not (usable := (np.isfinite(features).any(axis=3) & self.model.usable).any(axis=(1, 2))).all():
            devices, time_s = devices[usable], time_s[usable]
            features, frame_counts = features[usable], frame_counts[usable]
            if not len(devices):
                return None
        settled, moved = self.filter.settle(devices, features)
        evidence = self.model.weigh(self.phases.aligned(settled))
        trust = _TRUST_BY_FRAMES.take(frame_counts, mode="clip")[:, None]
        heat = self.filter.update(devices, time_s, moved, trust * evidence.log_likelihood)
        self.phases.observe(now_s, settled, moved, evidence.misfit)
        estimates = self.model.estimate(evidence, heat)
        estimates = replace(estimates, radius_m=np.hypot(estimates.radius_m, _LAG_M * moved))
        return Fixes(devices, time_s, moved, evidence, estimates)
