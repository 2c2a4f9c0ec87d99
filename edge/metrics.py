"""The daemon's status as Prometheus metrics. They hold no address, position or name of a device."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from edge.health.report import ReceiverState
from edge.view.handle import Live
from edge.view.status import Status

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics(Collector):
    def __init__(self, live: Live) -> None:
        self._live, self._registry = live, CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status, site = self._live.status, self._live.setup.site
        yield InfoMetricFamily("envcoloc_model", "The model in use", {"site": site.name, "model": status.model or ""})
        for name, meaning, count in (
            ("positions", "Positions found", status.positions),
            ("dropped_datagrams", "Datagrams given up under overload", status.reception.dropped),
            ("dropped_messages", "Messages that the broker was away or too slow for", status.dropped_messages),
        ):
            yield CounterMetricFamily(f"envcoloc_{name}", meaning, count)
        for name, meaning, value in (
            ("devices_enrolled", "Devices in site.toml", len(site.devices)),
            ("devices_online", "Devices heard lately", status.devices_online),
            ("model_fits", "0 says that it is time to adapt", status.health.model_fits if status.health else None),
            ("broker_connected", "Whether the broker is connected", status.broker_connected),
            ("position_rate_hertz", "The most positions a second for each device", status.rate_hz),
            ("load_ratio", "The share of the time in which the locator works", status.load),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"envcoloc_{name}", meaning, value)
        problems = GaugeMetricFamily("envcoloc_problem", "What is wrong now", labels=["name", "receiver"])
        for name in dict.fromkeys(problem.name for problem in status.problems):
            problems.add_metric([name, ""], 1)
        for receiver, health in status.health.receivers.items() if status.health else ():
            if health.problem:
                problems.add_metric([health.problem.name, receiver], 1)
        yield problems
        yield from _receivers(status)


def _receivers(status: Status) -> Iterator[Metric]:
    prefix, labels = "envcoloc_receiver", ["receiver"]
    states = GaugeMetricFamily(f"{prefix}_state", "1 for the state that it is in", labels=[*labels, "state"])
    rates = GaugeMetricFamily(f"{prefix}_frame_rate_hertz", "Frames a second", labels=labels)
    misfits = GaugeMetricFamily(f"{prefix}_misfit", "Near 1 while it hears what the model expects", labels=labels)
    restarts = CounterMetricFamily(f"{prefix}_restarts", "How often its stream was started anew", labels=labels)
    for name, health in status.health.receivers.items() if status.health else ():
        for state in get_args(ReceiverState):
            states.add_metric([name, state], health.state == state)
        rates.add_metric([name], health.frame_rate_hz)
        if health.misfit is not None:
            misfits.add_metric([name], health.misfit)
    for name, link in status.reception.links.items():
        restarts.add_metric([name], link.restarts)
    yield from (states, rates, misfits, restarts)
