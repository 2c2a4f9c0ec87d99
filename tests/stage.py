"""A locator that listens to a simulated room, for the tests and the benchmarks of tracking."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.model.model import Model
from edge.nexmon import FrameAssembler
from edge.radio import Frames
from edge.site import Site
from edge.tracking.events import Event, Health, Position, ZoneChange
from edge.tracking.locator import Locator
from edge.tracking.replay import TICK_S, errors_m
from trainer.simulate import Simulation, Transmitter, room, still, walking

ADAPTED_LAYOUT = 2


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

    def play(self, devices: Sequence[Transmitter], duration_s: float) -> Outcome:
        heard = {}
        for name, packets in self.simulation.transmit(devices, duration_s).items():
            assembler = FrameAssembler(self.locator.site.channel)
            frames = Frames.join([assembler.push(packets.sent_by(self.locator.site.macs)), assembler.flush()])
            heard[name] = frames
        start_s = self.simulation.epoch_s + self.simulation.elapsed_s - duration_s
        outcome = Outcome(start_s, devices[0].path + np.array([start_s, 0, 0]) if devices else np.empty((0, 3)))
        for end_s in start_s + np.arange(1, round(duration_s / TICK_S) + 1) * TICK_S:
            spans = {name: np.searchsorted(each.time_s, [end_s - TICK_S, end_s]) for name, each in heard.items()}
            outcome.events += self.locator.step(end_s, {name: heard[name][a:b] for name, (a, b) in spans.items()})
        return outcome

    def walk(self, duration_s: float, **device: float) -> Outcome:
        return self.play([Transmitter(walking(self.simulation.scene.route_m * 9), **device)], duration_s)

    def stand(self, xy_m: tuple[float, float], duration_s: float, **device: float) -> Outcome:
        return self.play([Transmitter(still(xy_m), **device)], duration_s)

    def beyond_the_walls(self, count: int) -> list[Position]:
        """The position after a second at each of some places from 1 to 4 m outside the room."""
        size_m, last = np.max(self.simulation.scene.outline_m, axis=0), []
        places_m = np.random.default_rng(1).uniform(-4, size_m + 4, (4 * count, 2))
        for place_m in places_m[np.linalg.norm(places_m - places_m.clip(0, size_m), axis=1) > 1][:count]:
            self.locator = Locator(self.locator.model, self.locator.site)
            last.append(self.stand(tuple(place_m), 1).positions()[-1])
        return last

    def cut_power(self, *receivers: str, duration_s: float = 4.0) -> Outcome:
        """The receivers, or all, are away for a while, and come back with new phases."""
        self.simulation.silent = set(receivers or self.simulation.radios)
        outcome = self.walk(duration_s)
        self.simulation.silent = set()
        self.simulation.restart(*receivers)
        return outcome
