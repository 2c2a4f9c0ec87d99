"""What `edge capture` tells its readers about itself."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from edge.health.problems import CONNECTING
from edge.problems import Message, Problem

ENROLMENT_S = 60.0
LinkState = Literal["connecting", "streaming", "silent", "down"]
Mac = Annotated[int, Field(ge=0, lt=1 << 48)]


class LinkStatus(Message):
    """One receiver. A silent one is armed and answers, but hears nothing; it and a down one have a `problem`."""

    state: LinkState
    problem: Problem | None = None
    datagrams: int = 0
    """Of the site's own transmitters, since the capture started."""
    restarts: int = 0
    armings: int = 0
    """How often the radio has confirmed new parameters."""


class Transmitter(Message):
    """All that is kept of a transmitter heard in an enrolment window, from the receiver that hears it best."""

    mac: Mac
    rate_hz: float
    rssi_dbm: float | None
    access_point: bool
    heard_by: Annotated[int, Field(ge=1)] = 1
    """How many receivers."""


class CaptureStatus(Message):
    """One `edge capture`. `problems` are those of no one receiver: the site file, pinging, recording."""

    links: dict[str, LinkStatus]
    problems: tuple[Problem, ...] = ()
    follows_reader: bool = False
    pings: bool = False
    enrolment_left_s: float = 0.0
    heard: tuple[Transmitter, ...] = ()


class Request(Message):
    """From a reader.

    Attributes:
        enrol_s: keep the enrolment window open this long; 0 closes it.
        macs: serve these transmitters.
        hurried: ping only these at the full rate.
        arm_again: send these receivers their parameters once more.
    """

    enrol_s: float | None = None
    macs: Annotated[frozenset[Mac], Field(max_length=1000)] | None = None
    hurried: Annotated[frozenset[Mac], Field(max_length=1000)] | None = None
    arm_again: Annotated[frozenset[str], Field(max_length=1000)] = frozenset()


def link_faults(links: Mapping[str, LinkStatus]) -> dict[str, Problem]:
    """Why frames cannot come from these receivers. Whether a silent one should have any is for the health to judge."""
    return {name: link.problem or CONNECTING for name, link in links.items() if link.state in ("connecting", "down")}
