"""What the running daemon says of itself, to its page, its metrics and `edge doctor`."""

import contextlib
import errno
import socket
from pathlib import Path

from edge.capture.status import LinkStatus, Transmitter
from edge.errors import UserError
from edge.health.report import Health
from edge.problems import Message, Problem

_ANSWERS_AT_A_TIME = 8


class Reception(Message):
    """How frames are coming in. A replay has no links.

    Attributes:
        problems: those of no one receiver: the capture's own, and overload.
        heard: every transmitter while the enrolment window is open. It is for the user's eyes, and never stored.
        dropped: datagrams given up under overload, since the start.
    """

    links: dict[str, LinkStatus] = {}  # noqa: RUF012 (pydantic copies defaults)
    problems: tuple[Problem, ...] = ()
    enrolment_left_s: float = 0.0
    heard: tuple[Transmitter, ...] = ()
    dropped: int = 0


class Status(Message):
    """
    Attributes:
        problems: all that is wrong but for a receiver's link, in words. docs/problems.md lists their names.
        broker_connected: None without a broker.
        rate_hz: the most positions a second for each device, as it is now.
        load: the share of the time in which the loop works.
    """

    model: str | None = None
    health: Health | None = None
    reception: Reception = Reception()
    problems: tuple[Problem, ...] = ()
    broker_connected: bool | None = None
    dropped_messages: int = 0
    devices_online: int = 0
    positions: int = 0
    rate_hz: float = 0.0
    load: float = 0.0


class StatusSocket:
    """Tells the status to whoever connects. It needs no disk and no page, and there is one for each state folder."""

    def __init__(self, state_folder: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            self._socket.bind(_address(state_folder))
        except OSError as error:
            self._socket.close()
            if error.errno != errno.EADDRINUSE:
                raise
            raise UserError(state_folder, "another `edge run` serves this folder", "Stop it first.") from None
        self._socket.listen()

    def answer(self, status: Status) -> None:
        """Call this from the working loop, so that one that hangs does not answer."""
        with contextlib.suppress(OSError):
            for _ in range(_ANSWERS_AT_A_TIME):
                with self._socket.accept()[0] as asker:
                    text = status.model_dump_json(exclude={"reception": {"heard"}})
                    asker.send(text.encode(), socket.MSG_DONTWAIT)

    def close(self) -> None:
        self._socket.close()


def ask_status(state_folder: Path, timeout_s: float = 3.0) -> Status | None:
    """The status of the live `edge run` on this state folder, or None if none answers."""
    with socket.socket(socket.AF_UNIX) as asker:
        asker.settimeout(timeout_s)
        try:
            asker.connect(_address(state_folder))
            with asker.makefile("rb") as answer:
                return Status.model_validate_json(answer.read())
        except OSError, ValueError:
            return None


def _address(state_folder: Path) -> str:
    """An abstract name, which the kernel frees when its process dies."""
    stat = state_folder.stat()
    return f"\0envcoloc-{stat.st_dev}-{stat.st_ino}"
