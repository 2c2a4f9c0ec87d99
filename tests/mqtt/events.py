"""A site and its events, for the publisher's tests."""

from edge.health.report import Health, ReceiverHealth
from edge.site import Site
from edge.tracking.events import Position

ROOT = "envcoloc/my-flat"
STATUS = f"{ROOT}/status"


def flat(*devices, name="My Flat", zones=("Hall", "Küche")):
    table = {device: {"mac": number} for number, device in enumerate(devices or ["Zoë"], 1)}
    drawn = {zone: {"polygon_m": [[0, 0], [1, 0], [1, size]]} for size, zone in enumerate(zones, 1)}
    return Site(name=name, channel="6/20", receivers={"AP 1": {}}, devices=table, zones=drawn)


def position(x=1.0, device="Zoë", zone="Küche"):
    return Position(device, 1790000000.25, x, 2.00004, None, 0.5, "ok", zone, ("AP 1",), "m1")


def health(state="ok", rate_hz=20.0):
    return Health({"AP 1": ReceiverHealth(state, rate_hz, None)}, "m1", True)


class Clock:
    now_s = 0.0

    def __call__(self):
        return self.now_s
