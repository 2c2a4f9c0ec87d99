"""The reading side of `edge capture`, for the locator, surveys, the doctor and the web page."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Self

import zmq

from edge.box.capture import CaptureSettings, Source
from edge.capture.backlog import Backlog
from edge.capture.enrolment import best_heard
from edge.capture.keys import load_pair, load_public
from edge.capture.status import ENROLMENT_S, CaptureStatus, LinkStatus, Request, Transmitter
from edge.capture.wire import DATAGRAMS, REQUEST, STATUS, Envelope, new_socket
from edge.errors import UserError
from edge.nexmon import Packets
from edge.problems import Problem
from edge.radio import ByReceiver

# A capture sends its status twice a second.
_STATUS_LIFE_S = 3.0
# Two crystals differ by far less than this.
_CLOCK_DRIFT = 1e-3
_MESSAGES_AT_A_TIME = 2000


@dataclass
class _Peer:
    endpoint: str
    socket: zmq.Socket[bytes]
    status: CaptureStatus | None = None
    status_s: float = -math.inf
    run: int | None = None
    _offset_s: float = 0.0
    _offset_at_s: float = 0.0

    def arrival_s(self, envelope: Envelope, now_s: float) -> float:
        """When a message reached this box, however long it then waited in a queue.

        The quickest message so far gives the offset between the two monotonic clocks, so neither has to be right.
        """
        sent_s = envelope.sent_ns / 1e9
        if envelope.run != self.run:
            self.run, self._offset_s = envelope.run, math.inf
        self._offset_s = min(now_s - sent_s, self._offset_s + (now_s - self._offset_at_s) * _CLOCK_DRIFT)
        self._offset_at_s = now_s
        return sent_s + self._offset_s

    def ask(self, request: Request) -> None:
        self.socket.send(REQUEST + request.model_dump_json().encode(), zmq.NOBLOCK)


class CaptureReader:
    """Reads one or more captures. Use it from one thread, and `poll` often: nothing else updates it.

    Args:
        settings: the box's `[capture]` table, which names the sources and keys.
        clock: what packets are stamped with. A daemon that must outlive a jump of the wall clock passes a steady one.
        datagrams: False to read only the status and the enrolment list.
        max_age_s: under overload, datagrams that have waited longer are dropped.
        max_rows: the most datagrams per receiver that one `poll` returns; the newest are kept.
    """

    def __init__(
        self,
        settings: CaptureSettings,
        *,
        clock: Callable[[], float] = time.time,
        datagrams: bool = True,
        max_age_s: float = 1.0,
        max_rows: int = 2000,
    ) -> None:
        self.macs: Collection[int] | None = None
        """Set this to the site's transmitters, and captures with `follow_reader` will serve those."""
        self.hurried: Collection[int] | None = None
        """Set this to the devices that move or are surveyed. Those that no reader names are then pinged seldom."""
        self.dropped = 0
        """Datagrams dropped here under overload."""
        self._clock, self._max_age_s, self._max_rows = clock, max_age_s, max_rows
        self._enrol_until_s, self._polled_s = -math.inf, time.monotonic()
        self._context, self._poller = zmq.Context(), zmq.Poller()
        self._peers: list[_Peer] = []
        try:
            for source in settings.all_sources:
                self._connect(source, settings, (STATUS, DATAGRAMS) if datagrams else (STATUS,))
        except BaseException:
            self.close()
            raise

    def _connect(self, source: Source, settings: CaptureSettings, topics: tuple[bytes, ...]) -> None:
        socket = new_socket(self._context, zmq.XSUB, source.endpoint)
        self._peers.append(_Peer(source.endpoint, socket))
        if source.public_key_file:
            if settings.reader_key_file is None:
                fix = "Make one with `edge keys`, and set `reader_key_file` under [capture] in edge.toml."
                raise UserError(source.endpoint, "reading from here needs a key of this box's own", fix)
            socket.curve_serverkey = load_public(source.public_key_file)
            socket.curve_publickey, socket.curve_secretkey = load_pair(settings.reader_key_file)
        socket.connect(source.endpoint)
        for topic in topics:
            socket.send(b"\x01" + topic)
        self._poller.register(socket, zmq.POLLIN)

    def wait(self, timeout_s: float) -> None:
        """Return as soon as there is something to `poll`."""
        self._poller.poll(math.ceil(timeout_s * 1000))

    def poll(self, timeout_s: float) -> ByReceiver[Packets]:
        """What has arrived, by receiver. It returns on any message, so it may be empty before the timeout."""
        was_away = time.monotonic() - self._polled_s > self._max_age_s
        ready = dict(self._poller.poll(math.ceil(max(timeout_s, 0) * 1000)))
        self._polled_s = time.monotonic()
        backlog, clock_offset_s = Backlog(self._max_rows), self._clock() - self._polled_s
        for peer in (peer for peer in self._peers if peer.socket in ready):
            known_run = peer.run
            for envelope, arrival_s in self._receive(peer):
                # Of a capture first met after a pause, nothing tells how long its messages have waited.
                if self._polled_s - arrival_s > self._max_age_s or (was_away and peer.run != known_run):
                    self.dropped += envelope.rows
                else:
                    backlog.add(envelope, arrival_s + clock_offset_s)
        batch = backlog.packets()
        self.dropped += max(backlog.offered - len(batch.table), 0)
        return batch

    def _receive(self, peer: _Peer) -> Iterator[tuple[Envelope, float]]:
        """The waiting messages of datagrams, with their arrival. A status is taken in, and nonsense is passed over."""
        for _ in range(_MESSAGES_AT_A_TIME):
            try:
                envelope, now_s = Envelope.parse(peer.socket.recv(zmq.NOBLOCK)), time.monotonic()
                status = CaptureStatus.model_validate_json(envelope.body) if envelope.kind == STATUS else None
            except zmq.Again:
                return
            except ValueError:
                continue
            arrival_s = peer.arrival_s(envelope, now_s)
            if status is None:
                yield envelope, arrival_s
            else:
                peer.status, peer.status_s = status, arrival_s
                self._keep_in_step(peer, status, now_s)

    def _keep_in_step(self, peer: _Peer, status: CaptureStatus, now_s: float) -> None:
        """Requests answer a status, so that none waits in a queue for a capture that is away."""
        if not status.enrolment_left_s and self._enrol_until_s - now_s > 1:
            peer.ask(Request(enrol_s=self._enrol_until_s - now_s))
        if status.follows_reader and self.macs is not None:
            peer.ask(Request(macs=frozenset(self.macs)))
        if status.pings and self.hurried is not None:
            peer.ask(Request(hurried=frozenset(self.hurried)))

    def wait_for_status(self, timeout_s: float = 2.0) -> bool:
        """Poll, discarding datagrams, until every source has answered. Returns whether they have."""
        deadline_s = time.monotonic() + timeout_s
        while None in self.statuses().values() and time.monotonic() < deadline_s:
            self.poll(0.05)
        return None not in self.statuses().values()

    def statuses(self) -> dict[str, CaptureStatus | None]:
        """By endpoint; None for a capture that does not answer."""
        oldest_s = time.monotonic() - _STATUS_LIFE_S
        return {peer.endpoint: peer.status if peer.status_s > oldest_s else None for peer in self._peers}

    def link(self, receiver: str) -> LinkStatus:
        """A receiver's state, with the reason in words, also when no capture speaks for it."""
        statuses = self.statuses()
        for status in filter(None, statuses.values()):
            if receiver in status.links:
                return status.links[receiver]
        if away := [endpoint for endpoint, status in statuses.items() if status is None]:
            return LinkStatus(state="down", problem=no_capture(away))
        cause, fix = "no `edge capture` reads this receiver", "Give it a `host` in site.toml."
        return LinkStatus(state="down", problem=Problem(name="not_captured", cause=cause, fix=fix))

    def open_enrolment(self, seconds: float = ENROLMENT_S) -> None:
        """Lift the filters for at most 60 s, so that `heard` lists every transmitter. 0 closes the window."""
        seconds = min(seconds, ENROLMENT_S)
        self._enrol_until_s = time.monotonic() + seconds
        for peer, status in zip(self._peers, self.statuses().values(), strict=False):
            if status:
                peer.ask(Request(enrol_s=seconds))

    def arm_again(self, receivers: Collection[str]) -> None:
        """Have these radios armed once more, without a gap. A link's `armings` then rises."""
        for peer, status in zip(self._peers, self.statuses().values(), strict=False):
            if status:
                peer.ask(Request(arm_again=frozenset(receivers)))

    def enrolment_left_s(self) -> float:
        """How long the window stays open, whichever reader opened it; 0 when it is closed."""
        now_s = time.monotonic()
        ends_s = [peer.status_s + peer.status.enrolment_left_s for peer in self._peers if peer.status]
        return max(max([self._enrol_until_s, *ends_s]) - now_s, 0.0)

    def heard(self) -> list[Transmitter]:
        """Every transmitter heard in the window, strongest first; empty once it has closed. Never store or log it."""
        return best_heard(heard for status in self.statuses().values() if status for heard in status.heard)

    def close(self) -> None:
        """Disconnect."""
        for peer in self._peers:
            peer.socket.close()
        self._context.term()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def no_capture(endpoints: Collection[str]) -> Problem:
    cause = f"`edge capture` does not answer at {', '.join(endpoints)}"
    fix = "Start it. If it runs, check that this box's public key is in its `allowed_keys_dir`."
    return Problem(name="no_capture", cause=cause, fix=fix)
