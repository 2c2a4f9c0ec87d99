"""Lets the box learn from the day whenever its diary holds enough, while positions go on."""

import logging
import math
import os
import subprocess
import sys
import threading

from edge.fingerprint.samples import Samples
from edge.learning import unattended
from edge.learning.diary import ENOUGH_WINDOWS, Diary
from edge.model.state import State
from edge.tracking.locator import Locator
from edge.view.handle import Setup

log = logging.getLogger(__name__)

_REST_S = 6 * 3600.0  # between attempts, each of which may write a bundle to an SD card


class Learner:
    """Gives the locator a diary while learning is switched on."""

    def __init__(self, state: State, locator: Locator) -> None:
        self._state, self._locator, self._diary = state, locator, Diary()
        self._model: str | None = None
        self._macs: frozenset[int] = frozenset()
        self._child: subprocess.Popen[bytes] | None = None
        self._tried_s = -math.inf

    def learn_if_due(self, setup: Setup, now_s: float) -> None:
        """Call this regularly, with the setup that the locator has."""
        macs = frozenset(device.mac for device in setup.site.devices.values())
        model = setup.model.name if setup.model and setup.box.locator.learn else None
        # The diary cannot tell whose a track is, so a device that is removed takes all with it.
        if model is None or not macs >= self._macs:
            self.close()
        elif model != self._model:
            self._diary.clear()
        self._model, self._macs, self._locator.diary = model, macs, self._diary if model else None
        if model and now_s >= self._tried_s + _REST_S and len(self._diary) >= ENOUGH_WINDOWS:
            self._tried_s = now_s
            self._start(model, self._diary.take())

    def close(self) -> None:
        """Forget what was heard, and stop learning from it."""
        self._diary.clear()
        if child := self._child:
            self._child = None
            child.kill()

    def _start(self, model: str, day: Samples) -> None:
        line = [sys.executable, "-m", unattended.__name__, str(self._state.folder), model]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        try:
            self._child = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        except OSError as error:
            log.warning("The box cannot learn from the day: %s", error.strerror)
            return
        threading.Thread(target=self._wait, args=(self._child, day), name="learn", daemon=True).start()

    def _wait(self, child: subprocess.Popen[bytes], day: Samples) -> None:
        words = child.communicate(unattended.day_bytes(day))[0].decode().strip()
        if not child.returncode:
            log.info("%s", words)
        elif child is self._child:
            log.warning("Learning from the day ended with code %d. Check the free memory and disk.", child.returncode)
