"""From the frames of enrolled devices to their positions, for one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.calibration.keeper import CalibrationKeeper
from edge.fingerprint.pooling import WINDOW_S
from edge.model.floor import Estimates
from edge.model.model import Evidence, Model
from edge.model.near import Near
from edge.model.quality import QualityJudge
from edge.radio import ByReceiver, Frames
from edge.site import Site
from edge.tracking.filter import Filter
from edge.tracking.focus import Focus
from edge.tracking.recent import Due, RecentFrames
from edge.tracking.twins import FrameComparer


@dataclass(frozen=True)
class Fixes:
    """New positions: `devices` by their index in the site, and `time_s` of their newest frames."""

    devices: list[int]
    time_s: list[float]
    moved: Bools
    frames_conflict: list[bool]
    evidence: Evidence
    estimates: Estimates
    aligned: Floats
    frames: list[int]


class Tracker:
    """It keeps what still holds of `before`: the calibration under the same model, the tracks on the same cells."""

    def __init__(
        self, model: Model, site: Site, before: Tracker | None = None, most_searches: int | None = None
    ) -> None:
        self.model, self.quality_of = model, QualityJudge(model)
        self._devices = {device.mac: index for index, device in enumerate(site.devices.values())}
        self._anchors = tuple(anchor.mac for anchor in site.anchors.values())
        self._recent, self.filter = RecentFrames(model, len(site.devices)), Filter(model, len(site.devices))
        self._heard_s = np.full(len(model.receivers), -np.inf)
        same_model = before is not None and before.model.name == model.name
        self.keeper: CalibrationKeeper = (
            before.keeper if before and same_model else CalibrationKeeper(model, self._anchors)
        )
        self.keeper.use_anchors(self._anchors)
        self._focus = Focus(model, self._recent, len(site.devices), most_searches) if model.is_large else None
        self._comparer = FrameComparer(model, self._recent, self.keeper.aligned, self._focus)
        self._macs = np.array(sorted(self._devices) or [0], np.uint64)
        self._device_of = np.array([self._devices.get(mac, 0) for mac in self._macs.tolist()])
        self._receivers = {name: receiver for receiver, name in enumerate(model.receivers)}
        if before and before.model.bundle.name == model.bundle.name:
            for mac in self._devices.keys() & before._devices.keys():
                self.filter.carry_on(self._devices[mac], before.filter, before._devices[mac])

    def needless(self, spans: Mapping[str, slice], macs: Ints, now_s: float) -> Bools | None:
        """Which rows of a table by receiver are a device's at a receiver that is not near it. None if none can be."""
        if not (self._focus and self._devices):
            return None
        known = [self._receivers.get(name, -1) for name in spans]
        self._heard_s[[receiver for receiver in known if receiver >= 0]] = now_s
        receivers = np.repeat(known, [span.stop - span.start for span in spans.values()])
        nearest = self._macs.searchsorted(macs).clip(max=len(self._macs) - 1)
        needless: Bools = (self._macs.take(nearest) == macs) & (receivers >= 0)
        needless[needless] = self._focus.needless(self._device_of.take(nearest[needless]), receivers[needless], now_s)
        return needless

    def hear(self, heard: ByReceiver[Frames], now_s: float, period_s: float) -> None:
        """Take in new frames. Those of strangers, and of receivers that the model lacks, are ignored."""
        if (needless := self.needless(heard.spans, heard.table.mac, now_s)) is not None:
            heard = heard.where(~needless)
        macs, links = heard.table.mac.tolist(), []
        for receiver, name in enumerate(self.model.receivers):
            if span := heard.spans.get(name):
                self._heard_s[receiver] = now_s
                rows = range(span.start, span.stop)
                links += [(row, self._devices[macs[row]], receiver) for row in rows if macs[row] in self._devices]
                if beacons := [row for row in rows if macs[row] in self._anchors]:
                    self.keeper.hear_beacons(receiver, heard.table[np.array(beacons)], now_s)
        self._recent.add(heard.table, links, period_s)

    def fix(self, now_s: float, period_s: float, *, overloaded: bool) -> Fixes | None:
        """The positions that are due, if any are."""
        if (due := self._recent.pop_due(now_s, period_s)) is None:
            return None
        usable = np.logical_or.reduce(np.isfinite(due.features) & self.model.usable[..., None], axis=(1, 2, 3))
        if not (due := due.where(usable)).devices:
            return None
        settled, moved = self.filter.settle(due.devices, due.features)
        evidence, searched = self._evidence(due, aligned := self.keeper.aligned(settled), moved)
        evidence = self.quality_of.with_walls(evidence, settled)
        estimates = self.filter.update(due.devices, due.time_s, moved, evidence.log_likelihood)
        estimates = estimates.widened(evidence.radius_scale)
        self.keeper.observe(now_s, settled, moved, evidence, estimates, searched)
        frames_conflict = [self._comparer.conflict(device, now_s) for device in due.devices]
        if self._focus:
            cells = self.filter.likeliest_cells(due.devices)
            self._focus.follow(due.devices, cells, now_s - self._heard_s, overloaded=overloaded)
        return Fixes(due.devices, due.time_s, moved, frames_conflict, evidence, estimates, aligned, due.frames)

    def _evidence(self, due: Due, aligned: Floats, moved: Bools) -> tuple[Evidence, Bools | None]:
        """On a large site, also which of the devices were searched for by all receivers."""
        reach = self.filter.predict(due.devices, due.time_s, moved, near=self._focus is not None)
        weights, listening = self.keeper.weights, None
        if self.model.bundle.arrays.hearing is not None:
            # A receiver that brought a beacon, or anybody's frame, in the meantime was not down.
            listening = self._heard_s > np.array(due.time_s)[:, None] - WINDOW_S / 2
            listening &= self._focus.wanted[due.devices] if self._focus else True
        if not self._focus:
            return self.model.evidence(aligned, due.frames, weights, listening), None

        def evidence_of(rows: slice | list[int], near: Sequence[Near | None] | None) -> Evidence:
            frames, at_work = np.array(due.frames)[rows], None if listening is None else listening[rows]
            return self.model.evidence(aligned[rows], frames, weights, at_work, near)

        return self._focus.evidence(due, moved, reach, evidence_of)
