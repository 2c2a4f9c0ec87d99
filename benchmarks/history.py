"""What events and the history cost: python -m benchmarks.history

A day of visits goes through the real journal at full speed, and the kernel counts the bytes that reach the disk, so the
temporary folder must be on one. Then the daemon's sinks publish 200 walkers to a real Mosquitto, in real time.
"""

import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.tables import markdown
from edge.history.journal import Batch, Journal
from edge.history.outbox import Outbox
from edge.history.recorder import pause_s
from edge.history.store import History
from edge.history.visits import Visits
from edge.site import Site
from edge.tracking.events import Event, Position, ZoneChange
from tests.broker import Broker
from tests.history.box import ScriptedBox, new_state
from tests.mqtt.events import flat, health

DAY_S = 86_400
CHANGES_A_DAY = 200  # of zone, for each device
_HEARD_EVERY_S = 10


def _site(devices: int) -> Site:
    return flat(*(f"tag{number}" for number in range(devices)), zones=[f"room{number}" for number in range(devices)])


def _position(device: str, time_s: float, zone: int, rng: random.Random) -> Position:
    """Somewhere in a few square metres of its room."""
    x, y = 4 * (zone % 14) + rng.gauss(2, 0.4), 4 * (zone // 14) + rng.gauss(2, 0.4)
    return Position(device, time_s, x, y, 1.0, 0.4, "ok", f"room{zone}", ("AP 1",), "model")


def a_day(devices: int, *, history: bool, hours: int) -> list[str]:
    """The row of a table, scaled from these hours to a day. The broker acknowledges each event within a second."""
    site, rng, start_s = _site(devices), random.Random(0), time.time()
    with tempfile.TemporaryDirectory() as scratch:
        kept = History(folder := new_state(Path(scratch), site))
        if history:
            kept.switch_on()
        visits, journal = Visits(site, 300, {}), Journal(folder, outbox := Outbox())
        zones, before, due_s = dict.fromkeys(site.devices, 0), _written_bytes(), 0.0
        for second in range(3600 * hours):
            for number, device in enumerate(zones):
                if moved := rng.random() < CHANGES_A_DAY / DAY_S:
                    zones[device] = (zones[device] + rng.randrange(1, devices)) % devices
                if moved or (second + number) % _HEARD_EVERY_S == 0:
                    visits.note([_position(device, start_s + second, zones[device], rng)])
            if second >= due_s:
                outbox.acknowledge(outbox.newest)
                due_s = second + (pause_s(site) if visits.changes.begun else 0)
                journal.write(Batch(visits.take_changes(), visits.ongoing, site, True), start_s + second)
        journal.close()
        written_mb, size_mb = (
            (size * 24 / hours) / 1e6 for size in (_written_bytes() - before, kept.file.stat().st_size)
        )
    return [str(devices), "on" if history else "off", f"{written_mb:.0f} MB", f"{size_mb:.1f} MB" if history else ""]


def sinks(devices: int = 200, rate_hz: int = 4, seconds: int = 20) -> str:
    """Each device changes its zone every 10 s, as when all walk all the time."""
    site, rng, steps_s = _site(devices), random.Random(0), []
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch)) as broker:
        History(folder := new_state(Path(scratch), site)).switch_on()
        with ScriptedBox(folder, broker.url) as box:
            box.until(lambda: box.mqtt.connected)
            names, zones, start_s, cpu_s = list(site.devices), [0] * devices, time.monotonic(), time.process_time()
            for step in range(100 * seconds):
                events: list[Event] = []
                for number in range(step % (100 // rate_hz), devices, 100 // rate_hz):
                    if moved := rng.random() < 0.1 / rate_hz:
                        zones[number] = rng.randrange(devices)
                    events.append(position := _position(names[number], time.time(), zones[number], rng))
                    events += [ZoneChange(position.device, position.zone)] if moved else []
                steps_s.append(_timed(lambda: box.publish(events + ([health()] if step % 100 == 0 else []))))  # noqa: B023
                time.sleep(max(start_s + (step + 1) / 100 - time.monotonic(), 0))
            share = (time.process_time() - cpu_s) / seconds
    slow_ms = 1000 * np.percentile(steps_s, 99)
    return f"{share:.1%} of a core in all threads; 99% of the loop's steps take under {slow_ms:.1f} ms"


def _timed(work: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    work()
    return time.perf_counter() - start_s


def _written_bytes() -> int:
    return int(dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())["write_bytes"])


if __name__ == "__main__":
    rows = [a_day(count, history=on, hours=hours) for count, hours in ((5, 24), (200, 3)) for on in (False, True)]
    print(markdown([["Devices", "History", "Written a day", "The file grows a day by"], *rows]))
    print("The sinks, for 200 devices at 4 positions a second:", sinks())
