"""A locator that listens to a simulated room, for the tests and the benchmarks of tracking."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from edge.health.report import Health
from edge.model.model import Model
from edge.nexmon import FrameAssembler
from edge.radio import Frames
from edge.site import Site
from edge.tracking.events import Event, Position, ZoneChange
from edge.tracking.locator import Locator
from edge.tracking.replay import TICK_S, errors_m
from trainer.simulate import Box, Simulation, Transmitter, room, still, walking

ADAPTED_LAYOUT = 2


def with_cabinet_before(simulation, receiver):
    """Put a metal cabinet half a metre into the room from a receiver."""
    scene = simulation.scene
    mount_m = np.array(scene.mounts[receiver].position_m[:2])
    inwards = np.mean(scene.outline_m, axis=0) - mount_m
    x, y = mount_m + 0.55 * inwards / np.linalg.norm(inwards)
    cabinet = Box((x - 0.25, y - 0.25, 0), (x + 0.25, y + 0.25, 2), "metal")
    simulation.scene = replace(scene, layouts=(*scene.layouts, (*scene.layouts[simulation.layout], cabinet)))
    simulation.layout = len(scene.layouts)


def moved_by_a_metre(simulation, receiver):
    """Along its wall and into the room."""
    towards_rad = simulation.scene.mounts[receiver].heading_rad + 0.9
    simulation.remount(receiver, shift_m=(np.cos(towards_rad), np.sin(towards_rad)))


def places_beyond_the_walls(scene, count, rng):
    """(count, 2), from 1 to 5 m outside."""
    places_m = rng.uniform(-5, np.max(scene.outline_m, axis=0) + 5, (8 * count, 2))
    beyond_m = shapely.distance(shapely.Polygon(scene.outline_m), shapely.points(places_m))
    return places_m[(beyond_m >= 1) & (beyond_m <= 5)][:count]


CHANGES = {
    "turned by 20 degrees": lambda simulation, receiver: simulation.remount(receiver, turn_rad=np.radians(20)),
    "moved by 1 m": moved_by_a_metre,
    "a cabinet before it": with_cabinet_before,
}


@dataclass
class Outcome:
    """The events of one stretch of time, which began at `start_s`, with the first device's true path."""

    start_s: float
    truth: np.ndarray
    events: list[Event] = field(default_factory=list)

    def positions(self, after_s: float = 0.0) -> list[Position]:
        return [each for each in self.events if isinstance(each, Position) and each.time >= self.start_s + after_s]

    def errors_m(self, after_s: float = 0.0) -> np.ndarray:
        return errors_m(self.positions(after_s), self.truth)

    def radii_m(self, after_s: float = 0.0) -> np.ndarray:
        return np.array([each.accuracy_m for each in self.positions(after_s)])

    def jitter_m(self) -> float:
        """The root mean square distance of the positions from their own mean."""
        return float(np.sqrt(np.array([(each.x, each.y) for each in self.positions()]).var(axis=0).sum()))

    def share(self, quality: str) -> float:
        return float(np.mean([each.quality == quality for each in self.positions()]))

    def share_badly_wrong(self, after_s: float = 0.0) -> float:
        """Called `ok`, but over 1 m off and outside three radii."""
        ok = np.array([each.quality == "ok" for each in self.positions(after_s)])
        return float(np.mean(ok & (self.errors_m(after_s) > np.maximum(1, 3 * self.radii_m(after_s)))))

    def fits(self) -> list[bool | None]:
        return [each.model_fits for each in self.events if isinstance(each, Health)]

    def problems(self) -> set[str]:
        return {problem.name for each in self.events if isinstance(each, Health) for problem in each.problems}

    def zones(self) -> list[str | None]:
        return [each.zone for each in self.events if isinstance(each, ZoneChange)]

    def states(self, receiver: str) -> list[str]:
        return [each.receivers[receiver].state for each in self.events if isinstance(each, Health)]


class Stage:
    """A simulated room and a locator that listens to it."""

    def __init__(self, model: Model, site: Site, simulation: Simulation | None = None) -> None:
        self.simulation = simulation or Simulation(room(0), seed=0)
        self.simulation.layout = ADAPTED_LAYOUT
        self.locator = Locator(model, site)
        self.out_of_range: set[tuple[str, int]] = set()  # a receiver, and the address that it does not hear
        self.lost_cores: dict[str, int] = {}

    def play(self, devices: Sequence[Transmitter], duration_s: float) -> Outcome:
        heard = {}
        for name, packets in self.simulation.transmit(devices, duration_s).items():
            assembler = FrameAssembler(self.locator.site.channel)
            macs = [mac for mac in self.locator.site.macs if (name, mac) not in self.out_of_range]
            packets = packets.where(packets.chain != self.lost_cores.get(name, 99))
            frames = Frames.join([assembler.push(packets.sent_by(macs)), assembler.flush()])
            heard[name] = frames
        start_s = self.simulation.epoch_s + self.simulation.elapsed_s - duration_s
        outcome = Outcome(start_s, devices[0].path[:, :3] + np.array([start_s, 0, 0]) if devices else np.empty((0, 3)))
        for end_s in start_s + np.arange(1, round(duration_s / TICK_S) + 1) * TICK_S:
            spans = {name: np.searchsorted(each.time_s, [end_s - TICK_S, end_s]) for name, each in heard.items()}
            outcome.events += self.locator.step(end_s, {name: heard[name][a:b] for name, (a, b) in spans.items()})
        return outcome

    def walk(self, duration_s: float, **device: float) -> Outcome:
        return self.play([Transmitter(walking(self.simulation.scene.route_m * 9), **device)], duration_s)

    def stand(self, xy_m: tuple[float, float], duration_s: float, **device: float) -> Outcome:
        return self.play([Transmitter(still(xy_m), **device)], duration_s)

    def visit(self, xy_m: np.ndarray, **device: float) -> list[Position]:
        """The positions of a second at one place, from a locator that has not met the device before."""
        self.locator = Locator(self.locator.model, self.locator.site)
        return self.stand(tuple(xy_m), 1, **device).positions()

    def cut_power(self, *receivers: str, duration_s: float = 4.0) -> Outcome:
        """The receivers, or all, are away for a while, and come back with new phases."""
        self.simulation.silent = set(receivers or self.simulation.radios)
        outcome = self.walk(duration_s)
        self.simulation.silent = set()
        self.simulation.restart(*receivers)
        return outcome
