"""The history on its way through a backup, as lines of JSON: a database from elsewhere is never opened."""

import json
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from edge.errors import UserError
from edge.history import database as tables
from edge.history.store import MAX_KEEP_DAYS, History
from edge.site.settings import Label

_ROWS_A_LINE = 1000
_MAX_LINE_BYTES = 4 << 20

_Time = Annotated[float, Field(ge=0, le=2**33)]
_Whole = Annotated[int, Field(ge=-(2**40), le=2**40)]
_Line = (
    tuple[Literal["keeping"], list[tuple[Annotated[float, Field(ge=1, le=MAX_KEEP_DAYS)], _Time]]]
    | tuple[Literal["visits"], list[tuple[str, Label | None, Label | None, _Time, _Time]]]
    | tuple[Literal["squares"], list[tuple[str, _Whole, Annotated[str, Field(max_length=64)], _Whole, _Whole, _Whole]]]
)
_INSERTS = {
    "keeping": "INSERT INTO keeping VALUES (?, ?)",
    "visits": "INSERT INTO visits VALUES (?, ?, ?, ?, ?)",
    "squares": "INSERT INTO squares (device, slot, floor, x, y, milliseconds) VALUES (?, ?, ?, ?, ?, ?)",
}


def history_lines(history: History) -> Iterator[bytes]:
    """Each is a table's name and some of its rows. Visits that go on are ended where their devices were last heard."""
    named = "JOIN devices ON devices.id = device"
    with tables.opened(history.file) as database:
        database.execute("BEGIN")  # one moment's state, while the locator writes on
        for table, query in (
            ("keeping", "SELECT days, since_s FROM keeping"),
            ("visits", f"SELECT name, zone, floor, start_s, end_s FROM visits {named}"),
            ("visits", f"SELECT name, zone, floor, start_s, end_s FROM ongoing {named}"),
            ("squares", f"SELECT name, slot, floor, x, y, milliseconds FROM squares {named}"),
        ):
            for rows in iter(partial(database.execute(query).fetchmany, _ROWS_A_LINE), []):
                yield json.dumps([table, rows], separators=(",", ":")).encode() + b"\n"


def load_history(path: Path, history: History) -> None:
    """Into a new database, for the devices in the site.toml beside it."""
    lines = TypeAdapter[_Line](_Line, config=ConfigDict(allow_inf_nan=False))
    with path.open("rb") as file, tables.opened(history.file) as database, tables.writing(database):
        numbers, _ = tables.follow_site(database, history.file.parent)
        for line in iter(partial(file.readline, _MAX_LINE_BYTES), b""):
            try:
                table, rows = lines.validate_json(line)
                of_devices = [(numbers[row[0]], *row[1:]) for row in rows if row[0] in numbers]
                database.executemany(_INSERTS[table], rows if table == "keeping" else of_devices)
            except ValueError, sqlite3.IntegrityError:
                raise UserError(path, "a line is not as `edge backup` writes it", "Take another backup.") from None


def copy_history(source: History, target: History) -> None:
    """Replace the whole of the target in one step, also under a running locator."""
    with tables.opened(source.file) as read, tables.opened(target.file) as written:
        read.backup(written)
        tables.empty_log(written)
