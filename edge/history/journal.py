"""The running locator's side of the database: it writes changes down, and only then lets their events go."""

import math
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edge.errors import UserError
from edge.history import database as tables
from edge.history.outbox import MAX_WAITING, Outbox, Waiting
from edge.history.visits import Changes, Crossing, Visit
from edge.problems import Problem
from edge.site import Site

_REFRESH_S = 60.0  # of the time spent, and of when each device was last heard
_EXPIRE_S = 3600.0
_RETRY_S = 5.0
_MOST_UNWRITTEN = 100_000  # rows, while the disk is full


class Batch(NamedTuple):
    """Changes, and how things stand after them. Events are wanted only while `publishing`."""

    changes: Changes
    ongoing: dict[str, Visit]
    site: Site
    publishing: bool


class Journal:
    """For one thread at a time. With neither a broker nor the history, it makes no file.

    What cannot be written waits in memory, as a `problem`, and its events go out all the same.
    """

    def __init__(self, state_folder: Path, outbox: Outbox) -> None:
        self.problem: Problem | None = None
        self._folder, self._file, self._outbox = state_folder, state_folder / tables.DATABASE_FILE, outbox
        self._unwritten, self._unwritten_events = Changes(), list[Waiting]()
        self._database: sqlite3.Connection | None = None
        self._deleted_up_to = 0
        self._written_for: object = None
        self._refreshed_s = self._expired_s = self._failed_s = -math.inf

    def resume(self, site: Site) -> dict[str, Visit]:
        """The visits that the last run left going on. Its waiting events are put in the outbox."""
        if not self._file.exists():
            return {}
        try:
            with tables.opened(self._file) as database:
                with suppress(sqlite3.OperationalError), tables.writing(database):  # a full disk can still be read
                    tables.follow_site(database, self._folder, site)
                names = dict(database.execute("SELECT id, name FROM devices"))
                rows = database.execute("SELECT * FROM outbox ORDER BY number")
                self._outbox.add([Waiting(number, Crossing(names[key], *rest)) for number, key, *rest in rows])
                rows = database.execute("SELECT * FROM ongoing")
                return {names[key]: Visit(names[key], *rest) for key, *rest in rows}
        except (UserError, OSError) as error:
            self.problem = Problem.of("cannot_save", error)
            return {}

    def write(self, batch: Batch, now_s: float, *, last: bool = False) -> None:
        """Call this about once a second, and whenever a visit has begun or ended. `now_s` is Unix time."""
        if not batch.publishing:
            self._outbox.acknowledge(self._outbox.newest)
        events = self._outbox.numbered(batch.changes.crossings if batch.publishing else [])
        self._unwritten.add(replace(batch.changes, crossings=[]))
        self._unwritten_events = (self._unwritten_events + events)[-MAX_WAITING:]
        if last or abs(now_s - self._failed_s) >= _RETRY_S:
            self._try_to_write(batch, now_s, last)
        if len(self._unwritten.ended) + len(self._unwritten.seconds) > _MOST_UNWRITTEN:
            self._unwritten = Changes()
        self._outbox.add(events)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = self._written_for = None

    def _try_to_write(self, batch: Batch, now_s: float, last: bool) -> None:
        try:
            with tables.explained(self._file):
                if not (exists := self._file.exists()):
                    self.close()
                if exists or batch.publishing:
                    self._database = self._database or tables.connect(self._file)
                    self._write_what_is_due(self._database, batch, now_s, last)
                else:
                    self._unwritten = Changes()
            self.problem = None
        except (UserError, OSError) as error:
            self.problem, self._failed_s = Problem.of("cannot_save", error), now_s
            self.close()

    def _write_what_is_due(self, database: sqlite3.Connection, batch: Batch, now_s: float, last: bool) -> None:
        kept, done, ongoing = tables.keeping(database), self._outbox.done, batch.ongoing
        if not kept:
            self._unwritten.seconds.clear()
            if not batch.publishing:
                self._unwritten, ongoing = Changes(), {}
        everything = last or (batch.site, batch.publishing, kept) != self._written_for
        refresh = everything or abs(now_s - self._refreshed_s) >= _REFRESH_S
        expire = everything or abs(now_s - self._expired_s) >= _EXPIRE_S
        if not (refresh or self._unwritten.begun or done != self._deleted_up_to):
            return
        with tables.writing(database):
            numbers, removed = tables.follow_site(database, self._folder, batch.site)
            if refresh:
                database.execute("DELETE FROM ongoing")
            self._write_ongoing(database, numbers, ongoing if refresh else self._unwritten.begun)
            self._write_events(database, numbers, done)
            if kept := tables.keeping(database):  # again, now that nobody can switch it off
                self._write_history(database, numbers, kept[1], with_squares=refresh)
            if expire:
                tables.delete_expired(database, now_s)
        self._unwritten = Changes() if refresh else Changes(seconds=self._unwritten.seconds)
        self._unwritten_events, self._deleted_up_to = [], done
        self._written_for = batch.site, batch.publishing, kept
        self._refreshed_s = now_s if refresh else self._refreshed_s
        if removed:
            tables.wipe(database)
        elif expire:
            self._expired_s = now_s
            tables.empty_log(database)

    def _write_ongoing(
        self, database: sqlite3.Connection, numbers: dict[str, int], visits: Mapping[str, Visit | None]
    ) -> None:
        for device in visits.keys() & numbers.keys():
            if visit := visits[device]:
                database.execute("INSERT OR REPLACE INTO ongoing VALUES (?, ?, ?, ?, ?)", _row(visit, numbers))
            else:
                database.execute("DELETE FROM ongoing WHERE device = ?", [numbers[device]])

    def _write_events(self, database: sqlite3.Connection, numbers: dict[str, int], done: int) -> None:
        database.executemany(
            "INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (number, numbers[each.device], *each[1:])
                for number, each in self._unwritten_events
                if each.device in numbers
            ],
        )
        database.execute("DELETE FROM outbox WHERE number <= ?", [max(done, self._outbox.newest - MAX_WAITING)])

    def _write_history(
        self, database: sqlite3.Connection, numbers: dict[str, int], since_s: float, *, with_squares: bool
    ) -> None:
        database.executemany(
            "INSERT INTO visits VALUES (?, ?, ?, ?, ?)",
            [
                _row(replace(visit, start_s=max(visit.start_s, since_s)), numbers)
                for visit in self._unwritten.ended
                if visit.device in numbers and visit.end_s > since_s
            ],
        )
        database.executemany(
            "INSERT INTO squares VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (slot, device, floor, x, y) DO UPDATE"
            " SET milliseconds = milliseconds + excluded.milliseconds",
            [
                (square.slot, numbers[square.device], *square[2:], round(1000 * seconds))
                for square, seconds in self._unwritten.seconds.items()
                if with_squares and square.device in numbers
            ],
        )


def _row(visit: Visit, numbers: dict[str, int]) -> tuple[object, ...]:
    return numbers[visit.device], visit.zone, visit.floor, visit.start_s, visit.end_s
