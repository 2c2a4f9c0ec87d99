"""`edge capture` under load, and the commands that listen to it: python -m benchmarks.capture

The routers are the tests' stand-ins, behind real ssh. They share the machine. A device sends 20 frames a second.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.live import cpu_time_s, memory_mb
from benchmarks.scale import timed
from benchmarks.sites import Size
from benchmarks.tables import markdown
from tests.standins.capture import read_until
from tests.standins.room import Room
from trainer.simulate import Transmitter, still

SIZES = (Size(), Size(devices=50), Size(devices=200), Size(receivers=32))
_RATE_HZ, _SECONDS = 20, 10.0


def measure(size: Size, folder: Path) -> dict[str, str]:
    simulation, macs, state = size.simulation(), size.macs, folder / "state"
    state.mkdir()
    size.write_site_file(state)
    heard = simulation.transmit([Transmitter(still((2, 2)), mac, rate_hz=_RATE_HZ) for mac in macs], 1.0)
    offered_hz = sum(len(packets.sent_by(macs)) for packets in heard.values())
    with Room(folder, state, simulation) as room:
        for name, router in room.routers.items():
            router.play(heard[name])
        capture = room.start_capture()
        with capture.reader() as reader:
            read_until(reader, lambda _: all(reader.link(name).state == "streaming" for name in heard), 120)
            pid, served = capture.process.pid, 0
            cpu_s, until_s = cpu_time_s(pid), time.monotonic() + _SECONDS
            while time.monotonic() < until_s:
                served += sum(len(packets.sent_by(macs)) for packets in reader.poll(0.05).values())
                time.sleep(0.02)
            core_share = (cpu_time_s(pid) - cpu_s) / _SECONDS
        room.start_locator()
        return {
            "Receivers, devices": f"{size.receivers}, {size.devices}",
            "Datagrams a second: served, of the nominal": f"{served / _SECONDS:,.0f} of {offered_hz:,}",
            "`edge capture`": f"{core_share:.0%} of a core, {memory_mb(pid, 'VmHWM'):.0f} MB",
            "`edge survey`, one point of 5 s": str(timed("edge", "survey", "--state", state, typed="2 2\nq\n")),
            "`edge doctor`, listening for 3 s": str(timed("edge", "doctor", "--state", state)),
            "`edge enrol`, listening for 3 s": str(timed("edge", "enrol", "--seconds", 3, "--state", state)),
        }


if __name__ == "__main__":
    rows = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(size, Path(scratch)))
    print(markdown([list(rows[0]), *(list(row.values()) for row in rows)]))
