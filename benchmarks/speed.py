"""Every aim of speed in one run, as a ratio where there is a peer or a smaller size. See docs/speed.md.

    python -m benchmarks.speed --work FOLDER [--sizes usual]

The peer for decoding is csiread: `pip install csiread`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmarks import decode, live, locator, scale
from edge.model.state import State
from edge.nexmon import PCAP_HEADER

_CAPTURE_BYTES = 2e9
_MOST_GROWTH = 15
_LIVE_S = 10.0


class Figure(NamedTuple):
    """The aim is an upper bound, unless it is `at_least`."""

    job: str
    value: float
    unit: str
    aim: float
    at_least: bool = False

    def __str__(self) -> str:
        met = self.value >= self.aim if self.at_least else self.value <= self.aim
        value = f"{self.value:.{0 if self.value >= 20 else 1 if self.value >= 2 else 2}f} {self.unit}"
        aim = f"{'at least' if self.at_least else 'at most'} {self.aim:g}"
        return f"| {self.job} | {value} | {aim} | {'yes' if met else '**no**'} |"


def of_captures(work: Path) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        path = Path(scratch, "capture.pcap")
        for form, chip, cores, aim in (("int16", "43455c0", 1, 3), ("packed floats", "4366c0", 4, 2.5)):
            timing = decode.whole_file(path, chip, cores, 100_000)
            job = f"Decoding 100,000 datagrams at 80 MHz, {form}, in {1e3 * timing['seconds']:.0f} ms"
            yield Figure(job, timing["times_csiread"], "times csiread's rate", aim, at_least=True)
        with path.open("wb") as file:
            file.write(PCAP_HEADER)
            records = decode.records(2500, "4366c0", 4)
            while file.tell() < _CAPTURE_BYTES:
                file.write(records)
        cost = scale.timed("edge", "inspect", path)
    yield Figure(f"`edge inspect` of 2 GB, in {cost.seconds:.1f} s", cost.peak_mb, "MB", 200)


def of_the_usual_site(work: Path, usual: scale.Measured) -> Iterator[Figure]:
    state = State(work / "usual/state")
    features_us = locator.feature_us(state.model(), scale.SIZES["usual"].simulation())
    yield Figure("Features of a four-antenna 80 MHz frame, in batches", features_us, "µs", 60)
    yield Figure("One position, from the bytes of 4 frames on each of 3 receivers to JSON", usual.position_ms, "ms", 2)
    yield Figure("`edge --help`", min(scale.timed("edge", "--help").seconds for _ in range(5)), "s", 0.3)
    few, many = (live.under_load(state.folder, work / "usual/site/walk", devices, _LIVE_S) for devices in (5, 50))
    yield Figure("`edge run` is ready", few["ready_s"], "s", 2)
    growth = many["core_share"] / many["positions_hz_mean"] / (few["core_share"] / few["positions_hz_mean"])
    yield Figure("Ten times the devices, live at the same rate", growth, "times the processor time", _MOST_GROWTH)


def of_growth(sizes: dict[str, scale.Measured]) -> Iterator[Figure]:
    """For each tenfold size, the job whose time grew most."""
    usual = sizes["usual"]
    for name, larger in sizes.items():
        if name in scale.TENFOLD:
            growth = {f"`{job}`": cost.seconds / usual.commands[job].seconds for job, cost in larger.commands.items()}
            growth["one position"] = larger.position_ms / usual.position_ms
            job = max(growth, key=growth.__getitem__)
            yield Figure(f"Ten times the {name}: {job} grows most", growth[job], "times the time", _MOST_GROWTH)


def of_the_largest_site(work: Path, largest: scale.Measured) -> Iterator[Figure]:
    yield Figure("The largest site: `trainer train`", largest.commands["trainer train"].seconds / 60, "min", 30)
    yield Figure("The largest site: one position", largest.position_ms, "ms", 30)
    running = live.under_load(work / "largest/state", work / "largest/site/walk", 5, _LIVE_S)
    peak_mb = max(running["peak_mb"], *(largest.commands[job].peak_mb for job in ("edge locate", "edge run")))
    yield Figure("The largest site: the most that `edge locate` or `edge run`, live or not, takes", peak_mb, "MB", 500)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="keeps the simulated sites for the next run")
    parser.add_argument("--sizes", default=",".join(scale.SIZES), help="`usual` is always run")
    options = parser.parse_args()
    names = dict.fromkeys(["usual", *options.sizes.split(",")])
    if names.keys() - scale.BY_NAME.keys():
        parser.error(f"the sizes are: {', '.join(scale.BY_NAME)}")
    if not find_spec("csiread"):
        parser.error("decoding is measured against csiread: pip install csiread")
    sizes = {name: scale.measure(name, options.work) for name in names}
    figures = [*of_captures(options.work), *of_the_usual_site(options.work, sizes["usual"]), *of_growth(sizes)]
    figures += of_the_largest_site(options.work, sizes["largest"]) if "largest" in sizes else ()
    print("| Job | Measured | Aim | Met |", "| --- | --- | --- | --- |", *figures, "", scale.table(sizes), sep="\n")


if __name__ == "__main__":
    main()
