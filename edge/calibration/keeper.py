"""Keeps every receiver's calibration while the locator runs, through restarts and moved furniture."""

from collections import deque
from dataclasses import replace

import numpy as np

from edge.arrays import Bools, Floats, Ints, unfolded
from edge.calibration.anchor_watch import AnchorWatch
from edge.calibration.drift import DriftMonitor
from edge.calibration.phases import LEAST_PLACES, fit_phases, log_evidence, without_directions
from edge.calibration.record import Check, Outage, PhaseState, advance, from_stored, may_be_turned, phases_of, to_stored
from edge.model.floor import Estimates
from edge.model.model import Alignment, Evidence, Model
from edge.radio import Frames

_SAMPLES, _SAMPLE_EVERY_S = 24, 0.3
_CHECK_EVERY_S, _LONGEST_WAIT_S = 1.0, 60.0
_DRIFT_EVERY_S = 0.8  # about a patch of the floor further on
_SUSPICIOUS_MISFIT, _MOST_MISFIT, _MISFIT_RATE = 2.0, 8.0, 0.1
_MISLEADING_NATS, _LEAST_CONTRADICTION_NATS = -0.5, -1.5  # of each sample, and of all together
_CHECKED_VALUES = 50_000  # suspects x receivers x cells in one check, which holds up the positions
_LIKELY_CELLS = 24
_REPORTED_S = 3.0
_DRIFTED_WEIGHT = 0.3


class CalibrationKeeper:
    """Gathers the evidence that `advance` decides on. It belongs to one model.

    Attributes:
        calibrations: by receiver.
        weights: (receivers,) how much each counts towards a position.
    """

    def __init__(self, model: Model, anchors: tuple[int, ...]) -> None:
        self._model, count = model, len(model.receivers)
        self.calibrations = from_stored(model.alignment, anchors)
        self.anchors, self.drift = AnchorWatch(model, anchors), DriftMonitor(model)
        self.weights: Floats = np.ones(count, np.float32)
        self._phases_rad, self._lost = phases_of(self.calibrations), list[int]()
        self._samples: deque[Floats] = deque(maxlen=_SAMPLES)  # as they were heard
        self._cells: deque[Ints | None] = deque(maxlen=_SAMPLES)
        self._places = np.zeros(count, int)  # how many samples each has heard since its phases were last in doubt
        self._misfit = np.ones(count)  # of the directions, lately: cheap, and good enough to choose whom to check
        self._turns, self._at_a_time = 0, max(1, _CHECKED_VALUES // (count * len(model.floor.cells_m)))
        self._sampled_s = self._check_s = self._drift_s = -np.inf
        self._wait_s = _CHECK_EVERY_S
        self._refitted_s = np.full(count, -np.inf)

    @property
    def alignment(self) -> Alignment:
        return to_stored(self.calibrations, self.anchors.macs)

    def use_anchors(self, macs: tuple[int, ...]) -> None:
        if macs != self.anchors.macs:
            pairs = zip(self.calibrations, self.alignment.anchors.of(macs), strict=True)
            self.calibrations = [replace(own, reference=reference) for own, reference in pairs]
            self.anchors = AnchorWatch(self._model, macs)

    def judge(self, now_s: float) -> tuple[Bools, Bools]:
        """Which receivers have restarted and are not re-aligned for sure, and which have drifted. Call it regularly."""
        drifted = self.drift.drifted | self.anchors.judge(now_s)
        self.weights = np.where(drifted, np.float32(_DRIFTED_WEIGHT), np.float32(1))
        return self._in(PhaseState.LOST) | (now_s - self._refitted_s < _REPORTED_S), drifted

    def aligned(self, features: Floats) -> Floats:
        """Features (n, views, receivers, size) in the model's phases, without the directions that are lost."""
        features = self._model.extractor.rotated(features, self._phases_rad)
        return without_directions(features, self._lost) if self._lost else features

    def note_outage(self, receiver: int) -> None:
        self.calibrations[receiver] = advance(self.calibrations[receiver], Outage())
        self.anchors.start_over(receiver)
        self._forget(receiver)
        self._wait_s, self._check_s = _CHECK_EVERY_S, -np.inf

    def hear_beacons(self, receiver: int, frames: Frames, now_s: float) -> None:
        """The anchors' frames at one receiver."""
        before = self.calibrations[receiver]
        beacons, whole = self.anchors.hear(receiver, frames, now_s, hurry=before.state is PhaseState.AWAITING_ANCHOR)
        if beacons is None:
            return
        after = advance(before, beacons)
        self._phases_rad[receiver] = after.phases_rad  # the first beacons serve until a whole block has come
        if whole:
            self.calibrations[receiver] = after
            self._lost = np.flatnonzero(self._in(PhaseState.LOST)).tolist()
            if before.state is PhaseState.ALIGNED and after.phases_rad is not before.phases_rad:
                self._forget(receiver)
            if may_be_turned(before, beacons):
                self.drift.suspect(receiver)

    def observe(
        self,
        now_s: float,
        features: Floats,
        moved: Bools,
        evidence: Evidence,
        estimates: Estimates,
        searched: Bools | None = None,
    ) -> None:
        """The latest features (n, views, receivers, size) as they were heard, and where they were located.

        Args:
            searched: on a large site, those that all receivers were asked about. Only they compare with training.
        """
        if searched is not None:
            for row in np.flatnonzero(searched & moved)[:1].tolist():
                self._check_drift(now_s, features[row], evidence, estimates, row)
        if now_s - self._sampled_s < _SAMPLE_EVERY_S:
            return
        self._sampled_s, self._turns = now_s, self._turns + 1
        row = int(np.argsort(~moved, kind="stable")[self._turns % max(int(moved.sum()), 1)])
        # A device that stands still says nothing new, except about a receiver that has just come back.
        if not (moved[row] or (self._unsure(evidence.heard[row]) & (self._places == 0)).any()):
            return
        self._samples.append(features[row].copy())
        self._cells.append(self._likely_cells(evidence.log_likelihood[row]))
        self._places += evidence.heard[row]
        self._misfit += _MISFIT_RATE * np.nan_to_num(np.minimum(evidence.misfit[row], _MOST_MISFIT) - self._misfit)
        if now_s >= self._check_s:
            self._check_phases(now_s, evidence.misfit[row])
        if moved[row] and searched is None:
            self._check_drift(now_s, features[row], evidence, estimates, row)

    def _unsure(self, heard: Bools) -> Bools:
        return self._model.has_phases & ~self._in(PhaseState.ALIGNED) & heard

    def _likely_cells(self, log_likelihood: Floats) -> Ints | None:
        """On a large site, the only cells that a sample is tried at, since all would hold up the positions."""
        if not self._model.is_large:
            return None
        logits = log_likelihood + self._model.floor.log_prior
        return np.sort(np.argpartition(-logits, _LIKELY_CELLS)[:_LIKELY_CELLS])

    def _check_drift(self, now_s: float, features: Floats, evidence: Evidence, estimates: Estimates, row: int) -> None:
        may_have_restarted = self._unsure(evidence.heard[row]) & (self._places < 2 * _SAMPLES)
        if now_s >= self._drift_s and not (estimates.outside[row] or may_have_restarted.any()):
            self._drift_s = now_s + _DRIFT_EVERY_S
            aligned = self._model.extractor.rotated(features, self._phases_rad)
            place_m, cells = (
                unfolded(estimates.xy_m, estimates.floor)[row],
                self._likely_cells(evidence.log_likelihood[row]),
            )
            self.drift.observe(aligned, place_m, self._whose_turn(evidence.heard[row]), cells)

    def _check_phases(self, now_s: float, latest_misfit: Floats) -> None:
        """Find new phases for the receivers that may need them, and doubt those that contradict the others."""
        model, places, awaiting = self._model, self._places, self._in(PhaseState.AWAITING_ANCHOR)
        odd = np.where(places < LEAST_PLACES, latest_misfit, self._misfit) > _SUSPICIOUS_MISFIT
        # With no sign of a restart, only drift is a reason to look, and only where no anchor vouches for the phases.
        unexplained = self.drift.drifted & ~self.anchors.in_range(now_s)
        suspect = np.select([self._in(PhaseState.ALIGNED), awaiting], [unexplained, odd], True)
        suspect &= model.has_phases & (places > 0)
        for receiver in np.flatnonzero(awaiting & ~suspect & ((places >= _SAMPLES) | ~model.has_phases)).tolist():
            self.calibrations[receiver] = advance(self.calibrations[receiver], Check(agrees=True, enough=True))
        if not (suspects := self._whose_turn(suspect)):
            return
        if likely := [cells for cells in self._cells if cells is not None]:
            model = model.at(np.unique(likely))
        before, samples = self.calibrations, np.array(self._samples)
        self.calibrations = fit_phases(model, samples, before, suspects)
        refitted = [receiver for receiver in suspects if self.calibrations[receiver] is not before[receiver]]
        self._phases_rad, latest = phases_of(self.calibrations), samples[-2 * LEAST_PLACES :]
        with_all = log_evidence(model, latest, self._phases_rad)
        for receiver in suspects:
            gain = with_all - log_evidence(model, without_directions(latest, [receiver]), self._phases_rad)
            agrees = gain > min(_MISLEADING_NATS * min(places[receiver], len(latest)), _LEAST_CONTRADICTION_NATS)
            enough = places[receiver] >= _SAMPLES and receiver not in refitted
            self.calibrations[receiver] = advance(self.calibrations[receiver], Check(agrees, enough))
            if receiver in refitted and before[receiver].state is not PhaseState.PROVISIONAL:
                self._refitted_s[receiver], self._misfit[receiver] = now_s, 1
        self._lost = np.flatnonzero(self._in(PhaseState.LOST)).tolist()
        # A receiver that merely fits badly would otherwise cost this search every second, for good.
        self._wait_s = _CHECK_EVERY_S if refitted else min(self._wait_s * 1.3, _LONGEST_WAIT_S)
        self._check_s = now_s + self._wait_s

    def _in(self, state: PhaseState) -> Bools:
        return np.array([each.state is state for each in self.calibrations])

    def _whose_turn(self, wanted: Bools) -> list[int]:
        """On a large site only a few receivers are looked at in one step."""
        receivers = np.flatnonzero(wanted)
        return sorted(np.random.default_rng(self._turns).permutation(receivers)[: self._at_a_time].tolist())

    def _forget(self, receiver: int) -> None:
        """Its earlier directions were heard with other phases."""
        self._places[receiver] = 0
        self._samples = deque((without_directions(each, [receiver]) for each in self._samples), _SAMPLES)
