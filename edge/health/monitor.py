"""Judges each receiver by its link, by the frames that it brings or misses, and by its calibration."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from edge.arrays import Bools
from edge.calibration.keeper import CalibrationKeeper
from edge.health import problems
from edge.health.report import Health, ReceiverHealth, ReceiverState
from edge.model.model import Model
from edge.problems import Problem
from edge.radio import ByReceiver, Frames
from edge.site import Site

# In reports, which come once a second, and count only while the receiver should have heard something.
_OUTAGE, _SILENT = 2, 3
_ANTENNA_LOST = 10  # reports in a row
_DEAF_S = 60.0  # sleeping phones alone say little about the receivers
_CUT_OFF_S = 5.0  # longer than it takes to arm a receiver again
_ANCHOR_MISSING_S, _ANCHOR_MOVED_S = 10.0, 600.0
_STEADY_BEACONS = 3  # in a report. A receiver at the edge of the anchor's range gets fewer, and may well get none
_RATE_MEMORY_S = 2.0


@dataclass(slots=True)
class _Hearing:
    """`expected` are the transmitters that a receiver heard last, and `missed` counts the reports without them."""

    expected: set[int]
    heard_s: float = -math.inf
    rate_hz: float = 0.0
    missed: float = 0.0
    without_antenna: int = 0
    without_beacons: int = 0
    macs: list[int] = field(default_factory=list)  # of its frames since the last report
    cores: Bools | None = None  # (frames, cores) of the latest of them


class HealthMonitor:
    """
    Attributes:
        link_faults: why a receiver's frames cannot reach the box. Whoever reads the capture keeps it current.
        listened_s: the latest time at which a device that transmitted would surely have been heard.
    """

    def __init__(self) -> None:
        self.link_faults: Mapping[str, Problem] = {}
        self.listened_s = -math.inf
        self._receivers: dict[str, _Hearing] = {}
        self._anchors_heard_s: dict[int, float] = {}
        self._reported_s: float | None = None

    def configure(self, site: Site, model: Model | None) -> None:
        """Call this first, and whenever either changes."""
        self._site, self._model = site, model
        self._anchors = {anchor.mac for anchor in site.anchors.values()}
        self._receivers = {name: self._receivers.get(name) or _Hearing(set(site.macs)) for name in site.receivers}
        for name, own in zip(model.receivers, model.alignment.anchors.signatures, strict=True) if model else ():
            if np.isnan(own).all() and name in self._receivers and self._receivers[name].cores is None:
                self._receivers[name].expected -= self._anchors  # it did not hear them in the survey either

    def hear(self, heard: ByReceiver[Frames], now_s: float) -> list[str]:
        """Count the frames. Returns the receivers that are back from an outage."""
        for name, span in heard.spans.items():
            if receiver := self._receivers.get(name):
                receiver.cores = heard.table.cores[span]
        macs = heard.table.mac.tolist()
        return self.count({name: macs[span] for name, span in heard.spans.items()}, now_s)

    def count(self, macs: Mapping[str, list[int]], now_s: float) -> list[str]:
        """As `hear`, for frames that were not decoded: by receiver, each one's sender."""
        back = []
        for name, own in macs.items():
            if receiver := self._receivers.get(name):
                back += [name] if receiver.missed >= _OUTAGE else []
                receiver.macs += own
                receiver.heard_s, receiver.missed = now_s, 0
        return back

    def report(self, now_s: float, keeper: CalibrationKeeper | None = None) -> Health:
        self._count(now_s)
        self._note_listening(now_s)
        modelled = self._model.receivers if self._model and keeper else ()
        restarted, drifted = keeper.judge(now_s) if keeper else (np.zeros(0, np.bool_),) * 2
        deaf = now_s - max(each.heard_s for each in self._receivers.values()) > _DEAF_S
        receivers, found = {}, list(self._anchor_problems(now_s, keeper))
        for name, hearing in self._receivers.items():
            index = modelled.index(name) if name in modelled else None
            state: ReceiverState = "ok"
            problem = self.link_faults.get(name)
            if problem or deaf or hearing.missed >= (_SILENT if hearing.heard_s > -math.inf else 1):
                state, problem = "silent", problem or problems.SILENT
            elif hearing.without_antenna >= _ANTENNA_LOST:
                state, problem = "drifted", problems.antenna_lost(name)
            elif index is not None and drifted[index]:
                state, problem = "drifted", problems.drifted(name)
            elif index is not None and restarted[index]:
                state, problem = "restarted", problems.restarted(name)
            found += [problem] if problem and state != "silent" else []
            misfit = keeper.drift.misfit[index] if keeper and index is not None else math.nan
            rate_hz = 0.0 if state == "silent" else round(hearing.rate_hz, 1)
            receivers[name] = ReceiverHealth(
                state, rate_hz, None if math.isnan(misfit) else round(float(misfit), 2), problem
            )
        judged = keeper and (keeper.anchors.compared or np.isfinite(keeper.drift.misfit).any())
        model, fits = self._model.name if self._model else None, not drifted.any() if judged else None
        return Health(receivers, model, fits, tuple(found), deaf=now_s - self.listened_s > _CUT_OFF_S)

    def _note_listening(self, now_s: float) -> None:
        """Where an anchor is to be heard, only frames prove it. Elsewhere a sound link must do, in an empty house."""
        used = {
            name: each for name, each in self._receivers.items() if not self._model or name in self._model.receivers
        }
        linked = [each for name, each in used.items() if name not in self.link_faults]
        if linked and not any(each.expected & self._anchors for each in linked):
            self.listened_s = now_s
        self.listened_s = max([self.listened_s, *(each.heard_s for each in used.values())])

    def _count(self, now_s: float) -> None:
        """Close the books on the frames since the last report."""
        elapsed_s = 1.0 if self._reported_s is None else max(now_s - self._reported_s, 1e-3)
        share = 1.0 if self._reported_s is None else min(1.0, elapsed_s / _RATE_MEMORY_S)
        on_the_air = {mac for each in self._receivers.values() for mac in each.macs}
        self._reported_s, unreachable = now_s, self.link_faults.keys() >= self._receivers.keys()
        for mac in self._anchors:
            heard = mac in on_the_air or unreachable  # then nobody could have heard it
            self._anchors_heard_s[mac] = now_s if heard else self._anchors_heard_s.get(mac, now_s)
        for name, hearing in self._receivers.items():
            hearing.rate_hz += share * (len(hearing.macs) / elapsed_s - hearing.rate_hz)
            if hearing.macs:
                beacons = sum(mac in self._anchors for mac in hearing.macs)
                hearing.without_beacons = 0 if beacons else hearing.without_beacons + 1
                # One report without a beacon may hold only the last few frames before an outage.
                anchors = hearing.expected & self._anchors if hearing.without_beacons <= 1 else set()
                steady = beacons >= _STEADY_BEACONS or anchors
                hearing.expected = set(hearing.macs) | anchors if steady else set(hearing.macs) - self._anchors
                hearing.without_antenna = (hearing.without_antenna + 1) * self._lacks_antenna(name, hearing.cores)
            elif hearing.expected & self._anchors or name in self.link_faults:
                hearing.missed += elapsed_s
            elif hearing.expected & on_the_air:
                hearing.missed += 1
            hearing.macs = []

    def _lacks_antenna(self, name: str, cores: Bools | None) -> bool:
        if not self._model or name not in self._model.receivers or cores is None:
            return False
        return not set(self._model.spec.cores[self._model.receivers.index(name)]) <= set(cores.nonzero()[1].tolist())

    def _anchor_problems(self, now_s: float, keeper: CalibrationKeeper | None) -> Iterator[Problem]:
        for name, anchor in self._site.anchors.items():
            if now_s - self._anchors_heard_s[anchor.mac] > _ANCHOR_MISSING_S:
                yield problems.anchor_missing(name)
        if keeper and now_s - keeper.anchors.moved_s < _ANCHOR_MOVED_S:
            yield problems.ANCHOR_MOVED
