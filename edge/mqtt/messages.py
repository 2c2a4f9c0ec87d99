"""The topics of a site, and the JSON sent on them."""

import json
from functools import lru_cache

from edge.health.report import Health
from edge.history.visits import Crossing
from edge.site.names import topic_name
from edge.tracking.events import Position

# What the broker retains of a device. Whoever subscribes in this order knows the rest once it knows the last.
STATE_LEAVES = ("zone", "floor", "availability")

to_json = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode
_level = lru_cache(maxsize=1024)(topic_name)


class Topics:
    """The names under envcoloc/<site>."""

    def __init__(self, site_name: str) -> None:
        self.root = f"envcoloc/{topic_name(site_name)}"
        self.status = f"{self.root}/status"
        self.health = f"{self.root}/health"
        self.summary = f"{self.root}/summary"

    def device(self, name: str, leaf: str) -> str:
        """`leaf` is position, event, summary, or one of `STATE_LEAVES`."""
        return f"{self.root}/{_level(name)}/{leaf}"

    def occupancy(self, zone: str) -> str:
        """One level deeper than any device's topic, so that a device may be named "zones"."""
        return f"{self.root}/zones/{_level(zone)}/occupancy"


def position_json(position: Position) -> str:
    """A position message on one line, with lengths to the millimetre."""
    return to_json(
        {
            "device": position.device,
            "time": rounded(position.time, 6),
            "x": rounded(position.x, 3),
            "y": rounded(position.y, 3),
            "z": rounded(position.z, 3),
            "accuracy_m": rounded(position.accuracy_m, 3),
            "quality": position.quality,
            "zone": position.zone,
            "receivers": position.receivers,
            "model": position.model,
            "floor": position.floor,
        }
    )


def event_json(crossing: Crossing) -> str:
    message = crossing._asdict() | {"time": rounded(crossing.time, 3), "dwell_s": rounded(crossing.dwell_s, 3)}
    return to_json({key: value for key, value in message.items() if key != "dwell_s" or crossing.event == "leave"})


def occupancy_json(devices: list[str]) -> str:
    return to_json({"count": len(devices), "devices": devices})


def health_json(health: Health) -> str:
    receivers = {
        name: {
            "state": each.state,
            "frame_rate_hz": rounded(each.frame_rate_hz, 1),
            "misfit": rounded(each.misfit, 2),
            "problem": each.problem and each.problem.name,
        }
        for name, each in health.receivers.items()
    }
    return to_json(
        {"receivers": receivers, "model": health.model, "model_fits": health.model_fits, "deaf": health.deaf}
    )


def rounded(value: float | None, digits: int) -> float | None:
    """A plain float that JSON can hold, also from a numpy number."""
    return None if value is None else round(float(value), digits)
