"""`edge capture`: one loop that reads every receiver and lets only the site's own transmitters out."""

import logging
import math
import threading
import time
from pathlib import Path
from typing import Any

import zmq

from edge.box.capture import CaptureSettings
from edge.capture.commands import parameters_for, stream_commands
from edge.capture.enrolment import EnrolmentWindow
from edge.capture.link import Link
from edge.capture.pinger import Pinger
from edge.capture.recorder import Recorder
from edge.capture.server import Server
from edge.capture.status import CaptureStatus, Request
from edge.errors import UserError
from edge.nexmon.extraction import warn_if_filter_goes_off
from edge.site import Site, load_site
from edge.systemd import Watchdog, notify
from edge.watching import WatchedFile

log = logging.getLogger(__name__)

# Datagrams come one by one. Gathering them for this long costs little delay and saves most of the work.
_BATCH_S = 0.004
_HOUSEKEEPING_S = 0.1
_STATUS_S = 0.5


class Capture:
    """The daemon, for the site in `site_file`, which it reloads when it changes."""

    def __init__(self, site_file: Path, settings: CaptureSettings, record: Path | None = None) -> None:
        self._site_file, self._settings = WatchedFile(site_file, load_site, "bad_site"), settings
        self._site = self._site_file.content
        self._check_names(site_file)
        self._macs = self._site.macs
        self._followed_macs: frozenset[int] | None = None
        self._links: dict[str, Link] = {}
        self._window = EnrolmentWindow()
        self._pinger = Pinger(settings.ping_rate_hz, settings.ping_network)
        self._recorder = Recorder(record, settings.record_limit_mb * 1e6) if record else None
        self._server = Server(settings)
        self._status = CaptureStatus(links={})
        self._status_at_s = 0.0
        self._apply(self._site)

    def run(self, stop: threading.Event) -> None:
        """Serve until `stop` is set, then release everything."""
        watchdog, housekeep_at_s = Watchdog(), 0.0
        log.info("Serving %s at %s.", ", ".join(self._links) or "no receiver", self._settings.listen)
        notify("READY=1")
        try:
            while not stop.is_set():
                now_s = time.monotonic()
                wait_s = min(housekeep_at_s - now_s, self._pinger.step(now_s))
                self._pump(max(wait_s, 0.0))
                if time.monotonic() >= housekeep_at_s:
                    self._housekeep(time.monotonic())
                    watchdog.feed()
                    housekeep_at_s = time.monotonic() + _HOUSEKEEPING_S
                time.sleep(max(now_s + _BATCH_S - time.monotonic(), 0.0))
        finally:
            self._close()

    def _pump(self, wait_s: float) -> None:
        owners = {descriptor: link for link in self._links.values() for descriptor in link.descriptors}
        watched: list[Any] = [(source, zmq.POLLIN) for source in (self._server.socket, *owners)]
        for source, _ in zmq.zmq_poll(watched, math.ceil(wait_s * 1000)):
            now_s = time.monotonic()
            if isinstance(source, int):
                self._forward(owners[source], source, now_s)
            else:
                for request in self._server.requests():
                    self._obey(request, now_s)

    def _forward(self, link: Link, descriptor: int, now_s: float) -> None:
        if not (packets := link.read(descriptor, now_s)):
            return
        self._window.add(link.name, packets, now_s)
        # The radio's own filter is a saving only: it holds four addresses, and is off in an enrolment window.
        if own := packets.sent_by(self._macs):
            link.served += len(own)
            self._server.send_packets(link.name, own)
            self._pinger.hear(own, self._site.channel, now_s)
            if self._recorder:
                self._recorder.write(link.name, own, now_s)

    def _obey(self, request: Request, now_s: float) -> None:
        if request.enrol_s is not None:
            self._window.open(request.enrol_s, now_s)
        for name in request.arm_again & self._links.keys():
            self._links[name].arm_again()
        if request.hurried is not None:
            self._pinger.hurry(request.hurried, now_s)
        elif request.macs is None:
            self._status_at_s = now_s
        elif self._settings.follow_reader:
            self._macs = self._followed_macs = request.macs

    def _housekeep(self, now_s: float) -> None:
        if self._site_file.reload():
            self._apply(self._site_file.content)
        filtered = () if self._window.left_s(now_s) else self._macs
        for name, link in self._links.items():
            link.parameters = parameters_for(self._site.receivers[name], self._site.channel, filtered)
            link.supervise(now_s)
        # A fault that is mended between two regular reports would otherwise never be seen.
        changed = any(
            name not in self._status.links or self._status.links[name].problem != link.problem
            for name, link in self._links.items()
        )
        if changed or now_s >= self._status_at_s:
            self._status_at_s = now_s + _STATUS_S
            self._report(now_s)

    def _report(self, now_s: float) -> None:
        self._server.listen_if_possible()
        known = {problem.name for problem in self._status.problems}
        problems = [part.problem for part in (self._site_file, self._recorder) if part]
        self._status = CaptureStatus(
            links={name: link.status() for name, link in self._links.items()},
            problems=tuple(filter(None, [*problems, *self._pinger.problems()])),
            follows_reader=self._settings.follow_reader,
            pings=self._settings.ping_rate_hz > 0,
            enrolment_left_s=self._window.left_s(now_s),
            heard=tuple(self._window.heard(now_s)),
        )
        self._server.send_status(self._status)
        for problem in self._status.problems:
            if problem.name not in known:
                log.warning("%s", problem)

    def _check_names(self, site_file: Path) -> None:
        for name in filter(None, (self._settings.local_receiver, *(self._settings.receivers or ()))):
            if name not in self._site.receivers:
                fix = f"Under [capture] in edge.toml, name only these: {', '.join(self._site.receivers)}."
                raise UserError(site_file, f"there is no receiver {name!r}", fix)

    def _apply(self, site: Site) -> None:
        """Take a site into use. Streams whose command stays the same go on without a gap."""
        warn_if_filter_goes_off(0 if site is self._site else len(self._site.macs), len(site.macs))
        self._site, self._pinger.devices = site, site.devices
        self._macs = site.macs if self._followed_macs is None else self._followed_macs
        commands = stream_commands(site, self._settings)
        for name, link in list(self._links.items()):
            if commands.get(name) != link.command:
                self._links.pop(name).close()
        for name, command in commands.items():
            self._links.setdefault(name, Link(name, command, site.channel, self._settings.stall_s))

    def _close(self) -> None:
        notify("STOPPING=1")
        for part in (*self._links.values(), self._pinger, self._recorder, self._server):
            if part is not None:
                part.close()
