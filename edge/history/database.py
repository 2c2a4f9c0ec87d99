"""The one SQLite file, so that a visit's end, its events and the next visit are written together or not at all."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edge.errors import UserError
from edge.history.visits import SLOT_S
from edge.site import Site, load_site
from edge.site.names import spelling_key

DATABASE_FILE = "visits.sqlite"
DAY_S = 86_400
_VERSION = 1
_BUSY_S = 60.0
# Rows lie in the order of time and have no index, so that a commit touches only the last page of a table.
_DEVICE = "device INTEGER NOT NULL REFERENCES devices ON DELETE CASCADE"
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS devices (id INTEGER PRIMARY KEY, name TEXT NOT NULL, mac INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS keeping (days REAL NOT NULL, since_s REAL NOT NULL);
CREATE TABLE IF NOT EXISTS ongoing ({_DEVICE} PRIMARY KEY, zone TEXT, floor TEXT, start_s REAL, end_s REAL);
CREATE TABLE IF NOT EXISTS visits ({_DEVICE}, zone TEXT, floor TEXT, start_s REAL, end_s REAL);
CREATE TABLE IF NOT EXISTS squares (
    slot INTEGER, {_DEVICE}, floor TEXT, x INTEGER, y INTEGER, milliseconds INTEGER,
    PRIMARY KEY (slot, device, floor, x, y)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS outbox (
    number INTEGER PRIMARY KEY, {_DEVICE}, event TEXT, zone TEXT, floor TEXT, time_s REAL, dwell_s REAL, id TEXT
);
PRAGMA user_version = {_VERSION};
"""


def connect(path: Path) -> sqlite3.Connection:
    """Open the file, or make it for its owner alone. Use it inside `explained`."""
    if not path.exists():  # closing a file that SQLite has open would release its locks
        path.touch(0o600)
    database = sqlite3.connect(path, timeout=_BUSY_S, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(
            "PRAGMA page_size = 1024; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL"
        )
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > _VERSION:
            raise UserError(path, "a newer release wrote this file", "Install that release again, or delete the file.")
        if version == 0:
            database.executescript(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {_SCHEMA} COMMIT")
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UserError(path, str(error), "Check the free space there, and the file's permissions.") from error
    except sqlite3.DatabaseError as error:
        fix = "Delete it. The history and the events that wait are then lost, and the history is off."
        raise UserError(path, f"this file is damaged ({error})", fix) from error


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    with explained(path), closing(connect(path)) as database:
        yield database


@contextmanager
def writing(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def keeping(database: sqlite3.Connection) -> tuple[float, float] | None:
    """For how many days the history is kept, and since when. None while it is off."""
    row: tuple[float, float] | None = database.execute("SELECT days, since_s FROM keeping").fetchone()
    return row


def oldest_kept_s(database: sqlite3.Connection, now_s: float) -> float | None:
    kept = keeping(database)
    return kept and max(now_s - kept[0] * DAY_S, kept[1])


def delete_expired(database: sqlite3.Connection, now_s: float) -> None:
    kept = keeping(database)
    oldest_s = now_s - kept[0] * DAY_S if kept else float("inf")
    database.execute("DELETE FROM visits WHERE end_s < ?", [oldest_s])
    database.execute("DELETE FROM squares WHERE slot < ?", [oldest_s / SLOT_S - 1])


def follow_site(database: sqlite3.Connection, folder: Path, likely: Site | None = None) -> tuple[dict[str, int], bool]:
    """Each device's number, and whether the past of a removed one was deleted. A new name or address is no removal.

    The folder's site.toml is read unless the database agrees with the `likely` site, which may be out of date.
    """
    stored = {number: (name, mac) for number, name, mac in database.execute("SELECT id, name, mac FROM devices")}
    if likely and set(stored.values()) == {(name, device.mac) for name, device in likely.devices.items()}:
        return {name: number for number, (name, _) in stored.items()}, False
    site = load_site(folder)
    by_name = {spelling_key(name): number for number, (name, _) in stored.items()}
    numbers = {name: by_name[key] for name in site.devices if (key := spelling_key(name)) in by_name}
    by_mac = {stored[number][1]: number for number in stored.keys() - numbers.values()}
    for name, device in site.devices.items():
        if name not in numbers:
            insert = "INSERT INTO devices (name, mac) VALUES (?, ?)"
            numbers[name] = by_mac.get(device.mac) or database.execute(insert, [name, device.mac]).lastrowid
        if stored.get(numbers[name]) != (name, device.mac):
            database.execute("UPDATE devices SET name = ?, mac = ? WHERE id = ?", [name, device.mac, numbers[name]])
    removed = stored.keys() - numbers.values()
    database.executemany("DELETE FROM devices WHERE id = ?", [[number] for number in removed])
    return numbers, bool(removed)


def wipe(database: sqlite3.Connection) -> None:
    """Leave nothing of deleted rows in the file or its log. On a full disk they are only overwritten with zeros."""
    with suppress(sqlite3.OperationalError):
        database.execute("VACUUM")
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def empty_log(database: sqlite3.Connection) -> None:
    """The log holds old versions of pages. While somebody reads, as for a backup, it is left for the next time."""
    database.execute("PRAGMA busy_timeout = 0")
    try:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        database.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_S:.0f}")
