"""What the locator reports. Sinks turn these into MQTT messages, JSON lines, metrics and the live map."""

from dataclasses import dataclass
from typing import Literal

from edge.model.quality import Quality

ReceiverState = Literal["ok", "silent", "restarted", "drifted"]


@dataclass(frozen=True, slots=True)
class Position:
    """Where a device is. The fields are the keys of the position message."""

    device: str
    time: float  # Unix seconds of the newest frame used
    x: float
    y: float
    z: float | None
    accuracy_m: float  # the radius that holds the true position 68% of the time
    quality: Quality
    zone: str | None
    receivers: tuple[str, ...]
    model: str


@dataclass(frozen=True, slots=True)
class ZoneChange:
    """A device entered a zone, or left them all (`None`)."""

    device: str
    zone: str | None


@dataclass(frozen=True, slots=True)
class Availability:
    """A device was heard, or has been silent for too long."""

    device: str
    online: bool


@dataclass(frozen=True, slots=True)
class ReceiverHealth:
    """`restarted`: its antennas' phases changed and are being re-aligned. `drifted`: it no longer fits the model."""

    state: ReceiverState
    frame_rate_hz: float
    misfit: float | None  # near 1 while the receiver hears what the model expects; None until it is known


@dataclass(frozen=True, slots=True)
class Health:
    """The state of the site, about once a second."""

    receivers: dict[str, ReceiverHealth]
    model: str | None
    model_fits: bool | None  # False says: run `edge adapt`. None until it is known


Event = Position | ZoneChange | Availability | Health
