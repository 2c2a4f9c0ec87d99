"""Works out which point and receiver each file in a user's own folder of captures belongs to."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edge.errors import UserError
from edge.importing.sources import chip_of_log
from edge.site.folders import capture_stem, visible_entries
from edge.site.names import match_key

log = logging.getLogger(__name__)

ONLY_RECEIVER = "receiver"
_MAX_DEPTH = 4
_MAX_FIELDS = 8
_LOG_ENDINGS = (".dat", ".csv", ".txt", ".log")
_POINTS_TO_SHOW_A_SLIP = 10  # among so many, a receiver with one capture is a misspelt name


class Reading(NamedTuple):
    """What a file's path could spell."""

    point: str
    receiver: str
    device: str | None = None


@dataclass(frozen=True)
class Sorted:
    """`captures` is by point, then by receiver. `devices` is by point, where the files' names tell."""

    captures: dict[str, dict[str, Path]]
    devices: dict[str, str]


# From a file's path within the folder to its readings, likeliest first.
Layout = Callable[[Path], list[Reading]]


def _splits(stem: str) -> list[tuple[str, str]]:
    return [(stem[: gap.start()], stem[gap.end() :]) for gap in re.finditer(r"(?<=[^\W_])[-_. ]+(?=[^\W_])", stem)]


def _usual(pairs: Callable[[str, str], list[tuple[str, str]]]) -> Layout:
    """`pairs` gives the (point, receiver) that a file's folder and stem could spell."""
    return lambda path: [Reading(*pair) for pair in pairs(path.parent.name, capture_stem(path.name) or path.stem)]


LAYOUTS: dict[str, Layout] = {
    "{point}/{point}_{receiver}.pcap": _usual(lambda folder, stem: [p for p in _splits(stem) if p[0] == folder]),
    "{point}/{receiver}.pcap": _usual(lambda folder, stem: [(folder, stem)]),
    "{point}_{receiver}.pcap": _usual(lambda folder, stem: _splits(stem)[::-1]),
    "{receiver}_{point}.pcap": _usual(lambda folder, stem: [pair[::-1] for pair in _splits(stem)]),
    "{receiver}/{point}.pcap": _usual(lambda folder, stem: [(stem, folder or ONLY_RECEIVER)]),
}


def sort_captures(folder: Path, point_names: Iterable[str], pattern: str | None = None) -> Sorted:
    """By the pattern, or else by the usual layout that accounts for most points. Each point needs a capture."""
    layouts = [_layout_of(pattern)] if pattern else list(LAYOUTS.values())
    if not folder.is_dir():
        raise UserError(folder, "there is no such folder", "Name the folder that holds the captures.")
    points = {match_key(name): name for name in point_names}
    files = [path for path in _files_under(folder, _MAX_DEPTH) if pattern or _is_capture(path)]
    readings = [dict(_read(layout, folder, files, points)) for layout in layouts]
    best = max(readings, key=lambda reading: (len({each.point for each in reading.values()}), len(reading)))

    captures: dict[str, dict[str, Path]] = {name: {} for name in points.values()}
    spellings: dict[str, str] = {}
    counts = Counter(match_key(each.receiver) for each in best.values())
    for path, (point, written, device) in best.items():
        receiver = spellings.setdefault(match_key(written), written)
        if counts[match_key(written)] == 1 and max(counts.values()) >= _POINTS_TO_SHOW_A_SLIP:
            log.warning("%s: left out, as it is the only capture of a receiver %s", path, written)
        elif (other := captures[point].setdefault(receiver, path)) != path:
            cause = f"this and {other} are both captures of point {point} by {receiver}"
            each_device = "Give the table a column `device`, and a row for each device at each point."
            raise UserError(path, cause, each_device if device else "Name a folder that holds one survey.")
    if missing := [name for name, found in captures.items() if not found]:
        cause = f"{len(missing)} of the table's {len(captures)} points have no capture, such as {missing[0]}"
        fix = "Take them out of the table, or describe the files' names as in --pattern '{point}_{receiver}.pcap'."
        example = next((f" One file is {path.relative_to(folder)}." for path in files if path not in best), "")
        raise UserError(folder, cause, fix + example)
    if left := [path for path in files if path not in best and any(each(path.relative_to(folder)) for each in layouts)]:
        log.warning("%d of the captures belong to no point of the table, such as %s: left out", len(left), left[0])
    return Sorted(captures, {each.point: each.device for each in best.values() if each.device})


def _layout_of(pattern: str) -> Layout:
    """The pattern matches the end of a path. A name may hold the marks between fields, so two ways are tried."""
    parts = re.split(r"(\{[^{}]*\}|\*+)", unicodedata.normalize("NFC", pattern).removeprefix("./"))
    fields = [part for part in parts[1::2] if part[0] == "{"]
    fix = "Use {point}, and any of {receiver}, {device} and *, as in '{device}_CSI_{receiver}_{point}.pcap'."
    if unknown := [field for field in fields if field not in ("{point}", "{receiver}", "{device}")]:
        raise UserError("--pattern", f"there is no field {unknown[0]}", fix)
    if "{point}" not in fields or len(parts) // 2 > _MAX_FIELDS:
        raise UserError("--pattern", f"it needs {{point}}, and at most {_MAX_FIELDS} fields", fix)

    def expression(repeat: str) -> re.Pattern[str]:
        pieces = [re.escape(part) for part in parts]
        for index in range(1, len(parts), 2):
            name, again = parts[index][1:-1], parts[index] in parts[:index]
            pieces[index] = "[^/]*" if not name.strip("*") else f"(?P={name})" if again else f"(?P<{name}>[^/]{repeat})"
        return re.compile("(?:.*/)?" + "".join(pieces), re.IGNORECASE)

    expressions = expression("+?"), expression("+")

    def read(path: Path) -> list[Reading]:
        readings = []
        for match in filter(None, (each.fullmatch(unicodedata.normalize("NFC", str(path))) for each in expressions)):
            point, device = match["point"], match.groupdict().get("device")
            # Each device may count its points from 1, and the table then names them after both.
            names = [f"{device}{mark}{point}" for mark in "-_" if device] + [point]
            readings += [Reading(name, match.groupdict().get("receiver", ONLY_RECEIVER), device) for name in names]
        return readings

    return read


def _files_under(folder: Path, depth: int) -> Iterator[Path]:
    for entry in visible_entries(folder):
        if not entry.is_dir():
            yield Path(entry)
        elif depth:
            yield from _files_under(Path(entry), depth - 1)


def _is_capture(path: Path) -> bool:
    return bool(capture_stem(path.name) or (path.suffix.lower() in _LOG_ENDINGS and chip_of_log(path)))


def _read(layout: Layout, top: Path, files: list[Path], points: dict[str, str]) -> Iterator[tuple[Path, Reading]]:
    for path in files:
        for reading in layout(path.relative_to(top)):
            if match_key(reading.point) in points:
                yield path, reading._replace(point=points[match_key(reading.point)])
                break
