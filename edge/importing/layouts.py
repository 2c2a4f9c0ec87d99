"""Works out which point and receiver each file in a user's own folder of captures belongs to."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from edge.errors import UserError
from edge.site.folders import capture_stem, visible_entries
from edge.site.names import match_key

log = logging.getLogger(__name__)

ONLY_RECEIVER = "receiver"
_MAX_DEPTH = 4

# From a capture's folder and stem to the (point, receiver) pairs that they could spell, likeliest first.
Layout = Callable[[str, str], list[tuple[str, str]]]


def _splits(stem: str) -> list[tuple[str, str]]:
    return [(stem[: gap.start()], stem[gap.end() :]) for gap in re.finditer(r"(?<=[^\W_])[-_. ]+(?=[^\W_])", stem)]


LAYOUTS: dict[str, Layout] = {
    "<point>/<point>_<receiver>.pcap": lambda folder, stem: [p for p in _splits(stem) if p[0] == folder],
    "<point>/<receiver>.pcap": lambda folder, stem: [(folder, stem)],
    "<point>_<receiver>.pcap": lambda folder, stem: _splits(stem)[::-1],
    "<receiver>_<point>.pcap": lambda folder, stem: [pair[::-1] for pair in _splits(stem)],
    "<receiver>/<point>.pcap": lambda folder, stem: [(stem, folder or ONLY_RECEIVER)],
}


def sort_captures(folder: Path, point_names: Iterable[str]) -> dict[str, dict[str, Path]]:
    """The captures by point, then by receiver, in the layout that accounts for most points. Each point needs one."""
    if not folder.is_dir():
        raise UserError(folder, "there is no such folder", "Name the folder that holds the captures.")
    points = {match_key(name): name for name in point_names}
    files = list(_captures_under(folder, _MAX_DEPTH))
    readings = [dict(_read(layout, folder, files, points)) for layout in LAYOUTS.values()]
    best = max(readings, key=lambda reading: (len({point for point, _ in reading.values()}), len(reading)))

    captures: dict[str, dict[str, Path]] = {name: {} for name in points.values()}
    spellings: dict[str, str] = {}
    for path, (point, written) in best.items():
        receiver = spellings.setdefault(match_key(written), written)
        if (other := captures[point].setdefault(receiver, path)) != path:
            cause = f"this and {other} are both captures of point {point} by {receiver}"
            raise UserError(path, cause, "Name a folder that holds one survey.")
    if missing := [name for name, found in captures.items() if not found]:
        cause = f"{len(missing)} of the table's {len(captures)} points have no capture, such as {missing[0]}"
        raise UserError(
            folder, cause, f"Take them out of the table, or name the files as one of: {', '.join(LAYOUTS)}."
        )
    if left := [path for path, _ in files if path not in best]:
        log.warning("%d of the captures belong to no point of the table, such as %s: left out", len(left), left[0])
    return captures


def _captures_under(folder: Path, depth: int) -> Iterator[tuple[Path, str]]:
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from _captures_under(Path(entry), depth - 1) if depth else ()
        elif stem := capture_stem(entry.name):
            yield Path(entry), stem


def _read(
    layout: Layout, top: Path, files: list[tuple[Path, str]], points: dict[str, str]
) -> Iterator[tuple[Path, tuple[str, str]]]:
    for path, stem in files:
        for point, receiver in layout("" if path.parent == top else path.parent.name, stem):
            if match_key(point) in points:
                yield path, (points[match_key(point)], receiver)
                break
