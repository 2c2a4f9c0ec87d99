"""Visits as CSV for spreadsheets and as JSON lines for programs, and the spans of time that people ask for."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import chain, islice
from typing import TextIO

from edge.errors import UserError
from edge.history.visits import Visit
from edge.site.tables import as_text

Row = tuple[str | float | None, ...]

VISIT_COLUMNS = ("device", "zone", "floor", "start", "end", "dwell_s")
TOTAL_COLUMNS = ("device", "zone", "floor", "visits", "dwell_s")


def visit_rows(visits: Iterable[Visit]) -> Iterator[Row]:
    for visit in visits:
        yield visit.device, visit.zone, visit.floor, _iso(visit.start_s), _iso(visit.end_s), round(visit.dwell_s, 1)


def total_rows(visits: Iterable[Visit]) -> Iterator[Row]:
    """For each device and zone. A device's longest dwell comes first."""
    counts = Counter[tuple[str, str | None, str | None]]()
    dwell_s: dict[tuple[str, str | None, str | None], float] = {}
    for visit in visits:
        counts[key := (visit.device, visit.zone, visit.floor)] += 1
        dwell_s[key] = dwell_s.get(key, 0.0) + visit.dwell_s
    for key in sorted(counts, key=lambda key: (key[0], -dwell_s[key])):
        yield *key, counts[key], round(dwell_s[key], 1)


def write_rows(out: TextIO, columns: Sequence[str], rows: Iterator[Row], *, as_json: bool) -> None:
    if as_json:
        out.writelines(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
        return
    table = chain([columns], list(islice(rows, 1)), rows)  # so that an error comes before the header
    csv.writer(out, lineterminator="\n").writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in table
    )


def parse_time(option: str, text: str, *, day_s_end: bool = False) -> float:
    """Unix seconds of a date or a time, which is local unless it says otherwise. A date means its start or its end."""
    days_ago = {"today": 0, "yesterday": 1}.get(text := text.strip().lower())
    try:
        try:
            day = date.fromisoformat(text) if days_ago is None else date.today() - timedelta(days_ago)
        except ValueError:
            return datetime.fromisoformat(text.upper()).timestamp()
        return datetime.combine(day + timedelta(day_s_end), datetime.min.time()).timestamp()
    except ValueError, OverflowError:
        fix = "Write it as 2027-01-31, 2027-01-31T18:30, today or yesterday."
        raise UserError(option, f"{text[:40]!r} is not a date or a time", fix) from None


def _iso(time_s: float) -> str:
    return datetime.fromtimestamp(time_s).astimezone().isoformat(timespec="seconds")
