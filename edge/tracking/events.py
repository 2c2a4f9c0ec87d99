"""What the locator reports. Sinks turn these into MQTT messages, JSON lines, metrics and the live map."""

from dataclasses import dataclass

from edge.health.report import Health
from edge.model.quality import Quality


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
    floor: str | None = None  # None in a site without floors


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


Event = Position | ZoneChange | Availability | Health
