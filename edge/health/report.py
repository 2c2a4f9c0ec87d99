"""What is known of the site's health."""

from dataclasses import dataclass
from typing import Literal

from edge.problems import Problem

ReceiverState = Literal["ok", "silent", "restarted", "drifted"]


@dataclass(frozen=True, slots=True)
class ReceiverHealth:
    """Every state but `ok` has a `problem`, which says why."""

    state: ReceiverState
    frame_rate_hz: float
    misfit: float | None  # near 1 while the receiver hears what the model expects; None until it is known
    problem: Problem | None = None


@dataclass(frozen=True, slots=True)
class Health:
    """About once a second. `problems` are the site's, and the receivers' that bear on the model."""

    receivers: dict[str, ReceiverHealth]
    model: str | None
    model_fits: bool | None  # False says: run `edge adapt`. None until it is known
    problems: tuple[Problem, ...] = ()
    deaf: bool = False  # no device could be heard, so that none is says nothing of who is there
