"""Keeps the receivers' phases on disk for after a power cut, with few enough writes for an SD card."""

import math
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from edge.fingerprint.anchor import compare
from edge.model.model import Alignment
from edge.model.state import State
from edge.problems import Problem
from edge.tracking.locator import Locator

_TURNED_RAD = 0.1
_ANCHOR_CHANGE = 0.03
# Changes that follow each other closely are saved ever later: a room that never settles costs 144 writes a day.
_FIRST_WAIT_S, _LONGEST_WAIT_S = 2.0, 600.0
_RETRY_S = 5.0
_LOOK_S = 1.0


class AlignmentSaver:
    """Writes on a thread of its own. `problem` says why the last write failed."""

    def __init__(self, state: State) -> None:
        self.problem: Problem | None = None
        self._state, self._writer = state, ThreadPoolExecutor(1, "alignment")
        self._model = ""
        self._saved: Alignment | None = None
        self._writing: Future[None] | None = None
        self._wait_s, self._due_s, self._saved_s = _FIRST_WAIT_S, -math.inf, -math.inf

    def save_if_due(self, locator: Locator, now_s: float) -> None:
        """Start a write if the alignment has changed and one is due."""
        if now_s < self._due_s or (self._writing and not self._writing.done()):
            return
        self._due_s = now_s + _LOOK_S
        if self._save_if_changed(locator):
            calm = now_s - self._saved_s > 2 * _LONGEST_WAIT_S
            self._wait_s = _FIRST_WAIT_S if calm else min(2 * self._wait_s, _LONGEST_WAIT_S)
            self._saved_s, self._due_s = now_s, now_s + (_RETRY_S if self.problem else self._wait_s)

    def close(self, locator: Locator) -> None:
        self._save_if_changed(locator)
        self._writer.shutdown()

    def _save_if_changed(self, locator: Locator) -> bool:
        model, alignment = locator.model, locator.alignment
        if model is None or alignment is None:
            return False
        if model.name != self._model:
            self._model, self._saved = model.name, model.alignment
        if self._saved and not self.problem and not _differ(alignment, self._saved):
            return False
        self._saved, self._writing = alignment, self._writer.submit(self._write, model.name, alignment)
        return True

    def _write(self, model_name: str, alignment: Alignment) -> None:
        try:
            self._state.save_alignment(model_name, alignment)
            self.problem = None
        except OSError as error:
            cause = f"the receivers' phases cannot be saved in {self._state.folder}: {error.strerror}"
            self.problem = Problem(name="cannot_save", cause=cause, fix="Free some space there. Positions go on.")


def _differ(now: Alignment, saved: Alignment) -> bool:
    if np.abs(np.angle(np.exp(1j * (now.phases_rad - saved.phases_rad)))).max() > _TURNED_RAD:
        return True
    signatures, before = now.anchors.signatures, saved.anchors.of(now.anchors.macs)
    if (np.isfinite(signatures) & np.isnan(before)).any():
        return True
    return bool(signatures.size and (compare(signatures, before).distance > _ANCHOR_CHANGE).any())
