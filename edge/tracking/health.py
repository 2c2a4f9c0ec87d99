"""Whether each receiver is heard from, and whether the model still fits what it hears."""

import math
from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from edge.arrays import Bools, Floats
from edge.tracking.events import Health, ReceiverHealth, ReceiverState

OUTAGE_S = 2.0  # an anchor's beacons come ten times a second, so a receiver this quiet was away
_SILENT_S = 3.0
_SILENT_WITHOUT_ANCHOR_S = 60.0  # sleeping phones alone say little about a receiver
_RATE_MEMORY_S = 2.0
_MISFIT_SAMPLES = 300  # fingerprints of moving devices, which is about a minute's walk
_LEAST_MISFIT_SAMPLES = 60
_MOST_SAMPLES_A_REPORT = 8  # people who walk together say no more than one of them
# A walker's body shadows one receiver for as long as the way is straight. So power counts only so much at one place,
# and a floor wider than a room needs more fingerprints in proportion.
_MOST_POWER_MISFIT, _ROOM_M = 4.0, 10.0
_DRIFT_MISFIT, _RECOVERED_MISFIT = 1.7, 1.4
_ENOUGH_PATCHES = 12  # of a square metre, for the map's own errors to average out
_ROOM_CHANGE, _ROOM_CHANGE_S = 0.15, 20.0


class HealthMonitor:
    def __init__(self, receivers: Sequence[str]) -> None:
        self.receivers = tuple(receivers)
        count = len(receivers)
        self._heard_s, self._frames, self._rate_hz = np.full(count, -np.inf), np.zeros(count), np.zeros(count)
        self._reported_s: float | None = None
        self._busy_s = -np.inf  # when any receiver last heard something, as of the report before the last
        self._next_busy_s = -np.inf
        self.forget_fit(0, 0.0)

    def forget_fit(self, modelled: int, width_m: float) -> None:
        """A new model takes over, which knows the first `modelled` receivers, and a floor this wide."""
        self._rooms = max(width_m / _ROOM_M, 1.0)
        # The worst of many receivers strays further by chance, and each matters less.
        self._leeway = math.log(max(modelled, 3), 3)
        self._misfit: Floats = np.ones((modelled, 1))
        self._samples: Floats = np.zeros((modelled, 1))
        self._observed: list[tuple[Floats, Floats]] = []  # since the last report
        self._patches = deque[tuple[float, float]](maxlen=round(_MISFIT_SAMPLES * self._rooms))
        self._drifted, self._changed_s = np.zeros(modelled, np.bool_), np.zeros(modelled)

    def hear(self, receiver: int, frames: int, now_s: float, anchored: bool) -> bool:
        """Count a receiver's frames. True if they end an outage."""
        # With no anchor, a resting phone's pauses are no outage: only silence while others heard something is.
        last_s, self._heard_s[receiver] = self._heard_s[receiver], now_s
        self._frames[receiver] += frames
        return bool(last_s > -np.inf and (now_s if anchored else self._busy_s) > last_s + OUTAGE_S)

    def observe(self, misfit: Floats, xy_m: Floats) -> None:
        """The misfit (n, receivers, kinds), of direction and then power, at new places (n, 2): a stay counts once."""
        self._observed.append((misfit, xy_m))

    def _average_misfit(self) -> None:
        (misfit, xy_m), self._observed = map(np.concatenate, zip(*self._observed, strict=True)), []
        self._patches.extend(map(tuple, np.floor(xy_m).tolist()))
        misfit[..., 1:] = np.minimum(misfit[..., 1:], _MOST_POWER_MISFIT)
        counts = np.isfinite(misfit).sum(axis=0)
        weight = np.minimum(counts, _MOST_SAMPLES_A_REPORT)
        self._samples = np.minimum(self._samples + weight, _MISFIT_SAMPLES * self._rooms)
        excess = np.nansum(misfit - self._misfit, axis=0) / np.maximum(counts, 1)
        self._misfit = self._misfit + excess * weight / np.maximum(self._samples, 1)

    def _drift_excess(self) -> float:
        """How far above 1 a misfit means drift. Someone who paces one aisle meets the same error of the map again."""
        visits = Counter(self._patches).values()
        patches = sum(visits) ** 2 / sum(count**2 for count in visits) if visits else 1.0  # stray fixes add little
        return (_DRIFT_MISFIT - 1) * math.sqrt(max(_ENOUGH_PATCHES / patches, 1.0))

    def report(self, now_s: float, model: str | None, anchored: bool, doubted: Bools, room_change: Floats) -> Health:
        """`doubted` and `room_change` are the phase keeper's, for the receivers that the model knows."""
        elapsed_s = 1.0 if self._reported_s is None else max(now_s - self._reported_s, 1e-3)
        share = 1.0 if self._reported_s is None else min(1.0, elapsed_s / _RATE_MEMORY_S)
        self._rate_hz += share * (self._frames / elapsed_s - self._rate_hz)
        self._frames[:], self._reported_s = 0, now_s
        self._busy_s, self._next_busy_s = self._next_busy_s, float(self._heard_s.max())
        if self._observed:
            self._average_misfit()
        misfit = np.where(self._samples >= _LEAST_MISFIT_SAMPLES * self._rooms, self._misfit, 0).max(axis=1, initial=0)
        self._drifted = misfit - 1 > self._leeway * np.where(self._drifted, _RECOVERED_MISFIT - 1, self._drift_excess())
        self._changed_s = np.where(room_change > _ROOM_CHANGE, self._changed_s + elapsed_s, 0)
        drifted = self._drifted | (self._changed_s > _ROOM_CHANGE_S)
        # While others hear something, a receiver that hears nothing is at fault even without an anchor.
        quiet_s = now_s - self._heard_s
        silent = (quiet_s > (_SILENT_S if anchored else _SILENT_WITHOUT_ANCHOR_S)) | (
            quiet_s > quiet_s.min() + _SILENT_S
        )
        receivers = {}
        for index, name in enumerate(self.receivers):
            known = index < len(misfit)
            state: ReceiverState = "ok"
            if silent[index]:
                state = "silent"
            elif known and (doubted[index] or drifted[index]):
                state = "restarted" if doubted[index] else "drifted"
            fit = round(float(misfit[index]), 2) if known and misfit[index] else None
            receivers[name] = ReceiverHealth(
                state, 0.0 if silent[index] else round(float(self._rate_hz[index]), 1), fit
            )
        judged = misfit.any() or np.isfinite(room_change).any()
        return Health(receivers, model, not drifted.any() if judged else None)
