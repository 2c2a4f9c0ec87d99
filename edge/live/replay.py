"""A recording as the daemon's source, scored against its truth."""

import logging
from collections.abc import Iterator

from edge.site import Recording, Site
from edge.tracking.events import Event, Position
from edge.tracking.locator import Locator
from edge.tracking.replay import Playback, errors_m
from edge.view.handle import Setup
from edge.view.status import Reception

log = logging.getLogger(__name__)

_SCORED_AT_A_TIME = 1000


class Replay:
    """Of a loop, only the first pass is scored."""

    pace, load = 1.0, 0.0

    def __init__(self, recording: Recording, site: Site, speed: float, *, loop: bool = False) -> None:
        self._playback, self._truth, self._site, self._loop = Playback(recording, speed), recording.truth, site, loop
        self._unscored: list[Position] = []
        self._scores: dict[str, tuple[int, float]] = {}  # by device: its positions, and the sum of their errors

    def steps(self, locator: Locator) -> Iterator[list[Event]]:
        for events in self._playback.play(locator):
            self._unscored += [event for event in events if isinstance(event, Position)]
            if len(self._unscored) >= _SCORED_AT_A_TIME:
                self._score()
            yield events
        while self._loop:
            yield from self._playback.play(locator)

    def reconfigure(self, setup: Setup) -> None:
        self._site = setup.site

    def reception(self) -> Reception:
        return Reception()

    def close(self) -> None:
        """Log the error. truth.csv follows one device: of those in the recording, the site's first."""
        self._score()
        if device := next((name for name in self._site.devices if name in self._scores), None):
            count, sum_m = self._scores[device]
            whose = f" of {device}" if len(self._scores) > 1 else ""
            log.info("Mean error %.2f m over %d positions%s.", sum_m / count, count, whose)

    def _score(self) -> None:
        if self._truth is not None:
            for position, error_m in zip(self._unscored, errors_m(self._unscored, self._truth).tolist(), strict=True):
                count, sum_m = self._scores.get(position.device, (0, 0.0))
                self._scores[position.device] = count + 1, sum_m + error_m
        self._unscored = []
