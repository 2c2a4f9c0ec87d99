"""The history as its owner uses it: the switch, and what it holds. Any process may do so while the locator runs."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from edge.errors import UserError
from edge.history import database as tables
from edge.history.visits import SLOT_S, SQUARE_M, Visit
from edge.site import load_site
from edge.site.names import match_key

USUAL_KEEP_DAYS, MAX_KEEP_DAYS = 30, 366


class TimeSpent(NamedTuple):
    """In the square of side `SQUARE_M` whose middle is at x and y."""

    floor: str | None
    x_m: float
    y_m: float
    seconds: float


class History:
    """Of the box with this state folder. Its calls wait for the disk. Times are Unix seconds."""

    def __init__(self, state_folder: Path | str) -> None:
        self._folder = Path(state_folder)
        self.file = self._folder / tables.DATABASE_FILE

    @property
    def keep_days(self) -> float | None:
        """None while the history is off."""
        if not self.file.exists():
            return None
        with tables.opened(self.file) as database:
            kept = tables.keeping(database)
        return kept and kept[0]

    def switch_on(self, keep_days: float = USUAL_KEEP_DAYS) -> None:
        """Or change how long it is kept."""
        if not 1 <= keep_days <= MAX_KEEP_DAYS:
            cause = f"it is kept for 1 to {MAX_KEEP_DAYS} days, not for {keep_days:g}"
            raise UserError("the history", cause, f"Give a number of days, such as {USUAL_KEEP_DAYS}.")
        load_site(self._folder)
        with self._deleting() as database:
            if not database.execute("UPDATE keeping SET days = ?", [keep_days]).rowcount:
                database.execute("INSERT INTO keeping VALUES (?, ?)", [keep_days, time.time()])
            tables.delete_expired(database, time.time())

    def switch_off(self) -> None:
        """And delete all of it."""
        if self.file.exists():
            with self._deleting() as database:
                database.execute("DELETE FROM keeping")
                tables.delete_expired(database, time.time())

    def forget_removed(self) -> None:
        """Delete the past and the waiting events of every device that site.toml no longer has."""
        if self.file.exists():
            with self._deleting() as database:
                tables.follow_site(database, self._folder)

    def visits(self, device: str | None = None, from_s: float = 0, to_s: float = math.inf) -> list[Visit]:
        """In order of their start, and cut to the span. One that goes on ends when its device was last heard."""
        return list(self.each_visit(device, from_s, to_s))

    def each_visit(self, device: str | None, from_s: float, to_s: float) -> Iterator[Visit]:
        """`visits`, for more than fit into memory."""
        with self._reading(device) as (database, names, oldest_s):
            rows = database.execute(
                "SELECT device, zone, floor, max(start_s, :from) AS start, min(end_s, :to)"
                " FROM (SELECT * FROM visits UNION ALL SELECT * FROM ongoing)"
                f" WHERE end_s > :from AND start_s < :to AND device IN ({_listed(names)})"
                " ORDER BY start, device, end_s",
                {"from": max(from_s, oldest_s), "to": to_s},
            )
            yield from (Visit(names[number], *rest) for number, *rest in rows)

    def time_spent(self, device: str | None = None, from_s: float = 0, to_s: float = math.inf) -> list[TimeSpent]:
        """Summed over the devices, and over the quarters of an hour that the span touches."""
        with self._reading(device) as (database, names, oldest_s):
            rows = database.execute(
                "SELECT floor, x, y, sum(milliseconds) FROM squares"
                f" WHERE slot > ? AND slot < ? AND device IN ({_listed(names)}) GROUP BY floor, x, y",
                [max(from_s, oldest_s) / SLOT_S - 1, to_s / SLOT_S],
            )
            return [
                TimeSpent(floor or None, (x + 0.5) * SQUARE_M, (y + 0.5) * SQUARE_M, milliseconds / 1000)
                for floor, x, y, milliseconds in rows
            ]

    @contextmanager
    def _deleting(self) -> Iterator[sqlite3.Connection]:
        with tables.opened(self.file) as database:
            with tables.writing(database):
                yield database
            tables.wipe(database)

    @contextmanager
    def _reading(self, device: str | None) -> Iterator[tuple[sqlite3.Connection, dict[int, str], float]]:
        """With the wanted devices' names by number, and the oldest time that may be shown."""
        site = load_site(self._folder)
        off = UserError(self._folder, "the history is off", "Switch it on with `edge history --on`, or on the page.")
        wanted = [name for name in site.devices if device is None or match_key(name) == match_key(device)]
        if device is not None and not wanted:
            raise UserError(device, "no such device is enrolled", f"The devices are: {', '.join(site.devices)}.")
        if not self.file.exists():
            raise off
        with tables.opened(self.file) as database:
            if (oldest_s := tables.oldest_kept_s(database, time.time())) is None:
                raise off
            with tables.writing(database):  # site.toml may have been edited while the locator was stopped
                numbers, removed = tables.follow_site(database, self._folder, site)
            if removed:
                tables.wipe(database)
            yield database, {numbers[name]: name for name in wanted if name in numbers}, oldest_s


def _listed(names: dict[int, str]) -> str:
    return ", ".join(map(str, names))
