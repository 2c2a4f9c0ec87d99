"""A site and its events, for the publisher's tests."""

from itertools import cycle

from edge.health.report import Health, ReceiverHealth
from edge.site import Site
from edge.tracking.events import Position

ROOT = "envcoloc/my-flat"
STATUS = f"{ROOT}/status"


def flat(*devices, name="My Flat", zones=("Hall", "Küche"), floors=()):
    """With `floors`, each zone is on the next of them."""
    table = {device: {"mac": number} for number, device in enumerate(devices or ["Zoë"], 1)}
    drawn = {zone: {"polygon_m": [[0, 0], [1, 0], [1, size]]} for size, zone in enumerate(zones, 1)}
    for zone, floor in zip(drawn.values(), cycle(floors)):
        zone["floor"] = floor
    storeys = {floor: {"elevation_m": 3 * number} for number, floor in enumerate(floors)}
    return Site(name=name, channel="6/20", receivers={"AP 1": {}}, devices=table, zones=drawn, floors=storeys)


def position(x=1.0, device="Zoë", zone="Küche", floor=None, time_s=1790000000.25):
    return Position(device, time_s, x, 2.00004, None, 0.5, "ok", zone, ("AP 1",), "m1", floor)


def health(state="ok", rate_hz=20.0):
    return Health({"AP 1": ReceiverHealth(state, rate_hz, None)}, "m1", True)


class Clock:
    now_s = 0.0

    def __call__(self):
        return self.now_s
