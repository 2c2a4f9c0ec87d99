"""From the frames of enrolled devices to their positions, for one model."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools
from edge.calibration.keeper import PhaseKeeper
from edge.model.floor import Estimates
from edge.model.model import Alignment, Evidence, Model
from edge.model.quality import QualityJudge
from edge.radio import ByReceiver, Frames
from edge.site import Site
from edge.tracking.filter import Filter
from edge.tracking.recent import RecentFrames

# One or two frames cannot outvote a burst of noise or a jump of phase, so they are trusted this much.
_TRUST_BY_FRAMES = np.array([[0.0], [0.7], [0.8], [1.0]], np.float32)


@dataclass(frozen=True)
class Fixes:
    """New positions: `devices` by their index in the site, and `time_s` of their newest frames."""

    devices: list[int]
    time_s: list[float]
    moved: Bools
    evidence: Evidence
    estimates: Estimates


class Tracker:
    def __init__(self, model: Model, site: Site, alignment: Alignment) -> None:
        self.model, self.quality_of = model, QualityJudge(model)
        self._devices = {device.mac: index for index, device in enumerate(site.devices.values())}
        self._anchors = tuple(anchor.mac for anchor in site.anchors.values())
        self._recent, self.filter = RecentFrames(model, len(site.devices)), Filter(model, len(site.devices))
        self.phases = PhaseKeeper(model, self._anchors, alignment)

    def hear(self, heard: ByReceiver[Frames], period_s: float) -> None:
        """Take in new frames. Those of strangers, and of receivers that the model lacks, are ignored."""
        macs, links = heard.table.mac.tolist(), []
        for receiver, name in enumerate(self.model.receivers):
            if span := heard.spans.get(name):
                rows = range(span.start, span.stop)
                links += [(row, self._devices[macs[row]], receiver) for row in rows if macs[row] in self._devices]
                if beacons := [row for row in rows if macs[row] in self._anchors]:
                    self.phases.hear_beacons(receiver, heard.table[np.array(beacons)])
        self._recent.add(heard.table, links, period_s)

    def fix(self, now_s: float, period_s: float) -> Fixes | None:
        """The positions that are due, if any are."""
        if (due := self._recent.pop_due(now_s, period_s)) is None:
            return None
        usable = np.logical_or.reduce(np.isfinite(due.features) & self.model.usable[..., None], axis=(1, 2, 3))
        if not (due := due.where(usable)).devices:
            return None
        settled, moved = self.filter.settle(due.devices, due.features)
        evidence = self.model.evidence(self.phases.aligned(settled))
        trust = _TRUST_BY_FRAMES.take(due.frames, 0, mode="clip")
        heat = self.filter.update(due.devices, due.time_s, moved, trust * evidence.log_likelihood)
        self.phases.observe(now_s, settled, moved, evidence.misfit)
        return Fixes(due.devices, due.time_s, moved, evidence, self.model.estimate(evidence, heat))
