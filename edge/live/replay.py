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
        self._truths = recording.truth_by_device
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
        """Log the errors. A truth.csv that names no device follows, of those in the recording, the site's first."""
        self._score()
        scored = [name for name in self._site.devices if name in self._scores]
        for device in scored if self._truths else scored[:1]:
            count, sum_m = self._scores[device]
            whose = f" of {device}" if self._truths or len(scored) > 1 else ""
            log.info("Mean error %.2f m over %d positions%s.", sum_m / count, count, whose)
        for device in self._truths.keys() - scored:
            log.warning("truth.csv follows %s, which got no position.", device)

    def _score(self) -> None:
        for device in {position.device for position in self._unscored}:
            if (truth := self._truths.get(device) if self._truths else self._truth) is not None:
                own_m = errors_m((each for each in self._unscored if each.device == device), truth)
                count, sum_m = self._scores.get(device, (0, 0.0))
                self._scores[device] = count + len(own_m), sum_m + float(own_m.sum())
        self._unscored = []
