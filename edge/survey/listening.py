"""How the terminal's commands hear the receivers, whether or not the services run yet."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

from edge.box import load_box
from edge.capture.daemon import Capture
from edge.capture.reader import CaptureReader
from edge.capture.status import Transmitter
from edge.errors import UserError
from edge.model.state import State
from edge.site import Site

log = logging.getLogger(__name__)

_ANSWER_S = 1.5
# Long enough for a receiver to load its driver.
_CONNECT_S = 25.0


@contextlib.contextmanager
def listening(state: State, site: Site, surveyed: str | None = None) -> Iterator[CaptureReader]:
    """A reader that stamps with `time.monotonic`. If the box's own capture is not running, one runs here.

    The `surveyed` device is pinged at the full rate, although it stands still.
    """
    settings = load_box(state.folder).capture
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(CaptureReader(settings, clock=time.monotonic))
        reader.macs = site.macs
        reader.hurried = [site.devices[surveyed].mac] if surveyed else None
        if not reader.wait_for_status(_ANSWER_S) and reader.statuses().get(settings.own_endpoint, True) is None:
            log.info("`edge capture` is not running, so this command reads the receivers itself.")
            stop = threading.Event()
            thread = threading.Thread(target=Capture(state.site_file, settings).run, args=(stop,))
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.set)
            reader.wait_for_status()
        _wait_for_receivers(reader, state, site)
        yield reader


def _wait_for_receivers(reader: CaptureReader, state: State, site: Site) -> None:
    deadline_s = time.monotonic() + _CONNECT_S
    while any(reader.link(name).state == "connecting" for name in site.receivers) and time.monotonic() < deadline_s:
        reader.poll(0.05)
    links = {name: reader.link(name) for name in site.receivers}
    down = {name: link.problem for name, link in links.items() if link.state == "down" and link.problem}
    if len(down) == len(links):
        name, problem = next(iter(down.items()))
        raise UserError(state.site_file, f"no receiver can be read. {name}: {problem.cause}", problem.fix)
    for name, problem in down.items():
        log.warning("%s: %s", name, problem)


def hear_everyone(reader: CaptureReader, seconds: float) -> list[Transmitter]:
    """Open the enrolment window for this long, and return who was heard, strongest first."""
    log.info("Listening for %g s. Keep the device busy, as with a video, and hold it close to a receiver.", seconds)
    was_open = reader.enrolment_left_s() > 0
    reader.open_enrolment()
    try:
        until_s, heard = time.monotonic() + seconds, reader.heard()
        while time.monotonic() < until_s:
            reader.poll(0.05)
            heard = reader.heard() or heard
        return heard
    finally:
        if not was_open:
            reader.open_enrolment(0)
            reader.poll(0.05)  # lets the request leave
