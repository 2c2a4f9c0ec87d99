"""One receiver's stream: a child process that is watched, and restarted when it ends, hangs or talks nonsense."""

import contextlib
import fcntl
import logging
import os
import signal
import subprocess
from collections import deque

from edge.capture.commands import explain
from edge.capture.status import LinkState, LinkStatus
from edge.nexmon import NO_PACKETS, CaptureFormatError, Packets, PcapParser
from edge.problems import Problem
from edge.radio import Channel

log = logging.getLogger(__name__)

_READ_BYTES = 1 << 18
# Long enough to reload a driver.
_ARMING_S = 20.0
# Longer than the script waits for nexutil, so that it can name the fault itself.
_ANSWER_S = 6.0
_JUNK_S = 1.0
# After this long with no datagram, the radio's state is read back. A resting device is heard every second.
_QUIET_S = 1.5
_SILENT_S = 3.0
# Faults that pass by themselves are retried often. The others need a person, and a retry may reload the driver.
_PASSING = ("unreachable", "garbage", "hung", "tcpdump_failed", "not_collecting")
_FIRST_RETRY_S, _PASSING_RETRY_S, _LASTING_RETRY_S = 0.25, 2.0, 30.0

_GARBAGE = Problem(
    name="garbage",
    cause="the receiver sends something other than CSI",
    fix="Check that its login prints nothing, and that its firmware is a Nexmon CSI build.",
)
_HUNG = Problem(name="hung", cause="the receiver has stopped answering", fix="If this stays, restart it.")
_SILENT = Problem(
    name="silent",
    cause="the receiver is armed but hears none of the site's transmitters",
    fix="Check the access point's channel, that the devices are awake, and that their addresses have not changed.",
)


class Link:
    """Nothing here blocks. Call `supervise` several times a second, and `read` when a descriptor is readable."""

    def __init__(self, name: str, command: list[str], channel: Channel, stall_s: float) -> None:
        self.name, self.command = name, command
        self.parameters = ""
        """The extraction parameters wanted; a change is applied without a gap."""
        self.served = self._armings = 0
        self._channel, self._stall_s = channel, stall_s
        self._process: subprocess.Popen[bytes] | None = None
        self.problem: Problem | None = None
        self._logged: str | None = None
        self._starts, self._retry_s, self._start_at_s = 0, _FIRST_RETRY_S, 0.0
        self._heard_s: float | None = None
        self._reset(0.0)

    def _reset(self, now_s: float) -> None:
        self._parser, self._armed_with, self._request = PcapParser(), "", ""
        self._lines: deque[str] = deque(maxlen=8)
        self._line = b""
        self._answer_due_s: float | None = now_s + _ARMING_S
        self._ready_s: float | None = None
        self._answered_s = now_s
        self._junk_since_s: float | None = None
        self.descriptors: list[int] = []

    def status(self) -> LinkStatus:
        """The state as readers see it. A problem stands until a restart has mended it."""
        state: LinkState = "connecting" if self._heard_s is None else "streaming"
        if self.problem:
            state = "silent" if self.problem is _SILENT else "down"
        restarts = max(self._starts - 1, 0)
        return LinkStatus(
            state=state, problem=self.problem, datagrams=self.served, restarts=restarts, armings=self._armings
        )

    def arm_again(self) -> None:
        """Send the radio its parameters once more."""
        self._armed_with = ""

    def supervise(self, now_s: float) -> None:
        """Start, question or restart the stream, as is due."""
        if self._process is None:
            if now_s >= self._start_at_s:
                self._start(now_s)
        elif self._junk_since_s is not None and now_s - self._junk_since_s > _JUNK_S:
            self._fail(_GARBAGE, now_s)
        elif self._answer_due_s is not None:
            if now_s > self._answer_due_s:
                self._fail(_HUNG, now_s)
        elif self._ready_s is not None:
            self._watch(now_s - max(self._ready_s, self._heard_s or 0.0), now_s)

    def _watch(self, quiet_s: float, now_s: float) -> None:
        if quiet_s > _SILENT_S:
            self._set_problem(_SILENT)
        if self._armed_with != self.parameters:
            self._armed_with = self.parameters
            self._ask(f"arm {self.parameters}", now_s)
        elif quiet_s > _QUIET_S and now_s - self._answered_s > min(quiet_s / 2, self._stall_s):
            # A radio that says all is well is in a quiet room. It is asked ever more rarely, and else left alone.
            self._ask("check", now_s)

    def read(self, descriptor: int, now_s: float) -> Packets:
        """The datagrams on the site's channel that have come in, strangers' included, with the receiver's stamps."""
        if self._process is None or descriptor not in self.descriptors:
            return NO_PACKETS
        data = os.read(descriptor, _READ_BYTES)
        if not data:
            self.descriptors.remove(descriptor)
            if not self.descriptors:
                self._fail(explain(self._lines, self.close()), now_s)
            return NO_PACKETS
        if self._process.stderr and descriptor == self._process.stderr.fileno():
            self._read_lines(data, now_s)
            return NO_PACKETS
        try:
            packets = self._parser.push(data)
        except CaptureFormatError:
            self._fail(_GARBAGE, now_s)
            return NO_PACKETS
        if packets:
            self._junk_since_s = None
        elif self._junk_since_s is None and (self._parser.records or self._parser.pending):
            self._junk_since_s = now_s
        if packets := packets.where(packets.chanspec == self._channel.chanspec):
            self._heard_s, self._retry_s = now_s, _FIRST_RETRY_S
            self._set_problem(None)
        return packets

    def _read_lines(self, data: bytes, now_s: float) -> None:
        *lines, rest = (self._line + data).split(b"\n")
        self._line = rest[:1000]
        for line in lines:
            if line == b"ok":
                self._armings += self._request.startswith("arm")
                self._answer_due_s, self._answered_s, self._ready_s = None, now_s, self._ready_s or now_s
            elif b"listening on" not in line and line.strip():
                # The receiver's words reach logs and pages, so they must not hold control characters.
                self._lines.append("".join(filter(str.isprintable, line[:400].decode(errors="replace"))))

    def _start(self, now_s: float) -> None:
        self._reset(now_s)
        self._starts += 1
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(self.command, 0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
        except OSError as error:
            cause, fix = f"{self.command[0]} cannot be run: {error.strerror}", "Install it on this box."
            self._fail(Problem(name="not_installed", cause=cause, fix=fix), now_s)
            return
        self._process = process
        self.descriptors = [stream.fileno() for stream in (process.stdout, process.stderr) if stream]
        with contextlib.suppress(OSError):
            fcntl.fcntl(self.descriptors[0], fcntl.F_SETPIPE_SZ, _READ_BYTES)

    def _ask(self, request: str, now_s: float) -> None:
        self._request, self._answer_due_s = request, now_s + _ANSWER_S
        if self._process and self._process.stdin:
            # A process that has just ended is noticed, with its last words, by `read`.
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(f"{request}\n".encode())

    def _fail(self, problem: Problem, now_s: float) -> None:
        self.close()
        if self.problem is None or self.problem.name != problem.name:
            self._retry_s = _FIRST_RETRY_S
        self._start_at_s = now_s + self._retry_s
        self._retry_s = min(2 * self._retry_s, _PASSING_RETRY_S if problem.name in _PASSING else _LASTING_RETRY_S)
        self._set_problem(problem)

    def _set_problem(self, problem: Problem | None) -> None:
        self.problem = problem
        # Devices fall silent all day, which is no news once the stream has proved itself.
        if problem is _SILENT and self._logged is None and self._heard_s is not None:
            return
        if (name := problem.name if problem else None) != self._logged:
            log.log(logging.WARNING if problem else logging.INFO, "%s: %s", self.name, problem or "streaming again.")
            self._logged = name

    def close(self) -> int:
        """End the process and return its exit code. The script on the receiver ends when its input closes."""
        process, self._process, self.descriptors = self._process, None, []
        if process is None:
            return 0
        with process, contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        return process.returncode
