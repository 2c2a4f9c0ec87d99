"""A survey's folder: where each point is, which device was there, and which files hold its frames."""

import datetime
import logging
import math
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from edge.errors import UserError
from edge.files import write_atomically
from edge.radio import Channel, parse_mac
from edge.settings import Settings, read_settings
from edge.site.folders import LEFT_OUT_FILE, CaptureFinder, is_left_out, named_file, subfolders
from edge.site.limits import MAX_POINTS
from edge.site.names import match_key
from edge.site.points import FLOOR_FIX, POINTS_FILE, PointRow, check_places, read_points
from edge.site.settings import Anchor, ChannelSetting, Device, Name, Receiver, Site

log = logging.getLogger(__name__)

NOTES_FILE = "survey.toml"
_SAME_PLACE_M = 0.3  # less is a better measurement, and not a move


class SurveyNotes(Settings):
    """survey.toml: what was true when a survey was recorded. What it leaves out is taken from site.toml."""

    channel: ChannelSetting | None = None
    date: datetime.date | None = None
    floor: Name | None = None  # of the places that name none, as in a survey from before the site had floors
    devices: dict[Name, Device] | None = None
    anchors: dict[Name, Anchor] | None = None
    receivers: dict[Name, Receiver] | None = None

    @classmethod
    def today(cls, site: Site, device: str | None = None) -> SurveyNotes:
        """The notes of a survey that starts now, made with one of the site's devices or with any."""
        devices = {name: Device(mac=each.mac) for name, each in site.devices.items() if device in (None, name)}
        receivers = {
            name: Receiver(floor=each.floor, position_m=each.position_m, kind=each.kind)
            for name, each in site.receivers.items()
        }
        today = datetime.date.today()
        return cls(channel=site.channel, date=today, devices=devices, anchors=site.anchors, receivers=receivers)

    def changes_since(self, site: Site) -> list[str]:
        """In words, whatever keeps a survey's fingerprints from holding in the site as it now is."""
        changes = []
        if self.channel not in (None, site.channel):
            changes.append(f"it was recorded on channel {self.channel}, but the site's is {site.channel}")
        for name, then in (self.receivers or {}).items():
            now = site.receivers.get(name, Receiver())
            if then.position_m and now.position_m and _apart_m(then.position_m, now.position_m) > _SAME_PLACE_M:
                changes.append(f"{name} stood at {list(then.position_m)}, but now stands at {list(now.position_m)}")
            elif then.floor in site.floors and now.floor not in (None, then.floor):
                changes.append(f"{name} stood on the floor {then.floor}, but now stands on {now.floor}")
        return changes

    def anchor_macs(self, site: Site) -> dict[str, int]:
        return {name: anchor.mac for name, anchor in (site.anchors if self.anchors is None else self.anchors).items()}


def _apart_m(first_m: tuple[float, ...], second_m: tuple[float, ...]) -> float:
    """Either may lack its height."""
    return math.hypot(*(first - second for first, second in zip(first_m, second_m, strict=False)))


@dataclass(frozen=True, kw_only=True)
class Point(PointRow):
    """A surveyed point. `captures` is by receiver, without those that have no file."""

    floor_number: int = 0
    device: str
    mac: int
    captures: dict[str, Path]


@dataclass(frozen=True)
class Survey:
    """`channel` and `anchors` (name to address) are those of the day that it was recorded."""

    folder: Path
    channel: Channel
    anchors: dict[str, int]
    points: tuple[Point, ...]
    date: datetime.date | None = None


def list_rounds(site_folder: Path | str) -> dict[str, Path]:
    """The surveys in a site's rounds folder by name, oldest first, but for those that are left out."""
    folder = named_file(Path(site_folder), "rounds")
    rounds = subfolders(folder) if folder.is_dir() else []
    if not rounds:
        raise UserError(folder, "the site has no rounds", "Put a survey's folder there, such as rounds/round1.")
    if not (rounds := [path for path in rounds if not is_left_out(path)]):
        raise UserError(folder, "every round is left out", f"Record another, or delete the {LEFT_OUT_FILE} of one.")
    return {unicodedata.normalize("NFC", path.name): path for path in rounds}


def fitting_rounds(rounds: dict[str, Path], site: Site) -> dict[str, Path]:
    """Those that were taken on the site's channel and with its receivers' places. The log names the others."""
    changes = {name: "; ".join(read_notes(folder).changes_since(site)) for name, folder in rounds.items()}
    remeasured = f"If a receiver has not moved and was only measured anew, correct it in the round's {NOTES_FILE} too."
    if all(changes.values()):
        cause = "no round fits the site any more: " + ". ".join(f"{name}: {words}" for name, words in changes.items())
        raise UserError(next(iter(rounds.values())).parent, cause, f"Survey a new round. {remeasured}")
    for name, words in changes.items():
        if words:
            log.warning("Round %s is left out: %s.", name, words)
    return {name: folder for name, folder in rounds.items() if not changes[name]}


def read_notes(folder: Path) -> SurveyNotes:
    """A survey's own notes, which are empty unless it has a survey.toml."""
    return read_settings(folder / NOTES_FILE, SurveyNotes) if (folder / NOTES_FILE).is_file() else SurveyNotes()


def write_notes(folder: Path, notes: SurveyNotes) -> None:
    import tomlkit

    write_atomically(folder / NOTES_FILE, tomlkit.dumps(notes.model_dump(mode="json", exclude_none=True)).encode())


def load_survey(folder: Path | str, site: Site, *, need_coordinates: bool = True) -> Survey:
    """Find a survey's points and their captures, without reading any.

    Unless coordinates are needed, points.csv may lack them, or be absent: each folder of captures is then a point.
    """
    folder = Path(folder)
    captures = named_file(folder, "captures")
    if not captures.is_dir():
        missing = captures if folder.is_dir() else folder
        raise UserError(missing, "there is no such folder", "A survey holds captures/<point>/<receiver>.pcap.")
    table, point_folders = named_file(folder, POINTS_FILE), _point_folders(captures)
    if need_coordinates or table.exists():
        rows = read_points(table, need_coordinates=need_coordinates)
        check_places(f"{table} with the places in site.toml", [*(r.xy_m for r in rows if r.xy_m), *site.landmarks_m])
    else:
        rows = [PointRow(path.name, None) for path in point_folders.values()]
        if len(rows) > MAX_POINTS:
            raise UserError(captures, f"{len(rows)} points are past the limit of {MAX_POINTS}", "Split the survey.")

    if not site.floors and len(floors := {match_key(row.floor) for row in rows if row.floor}) > 1:
        cause = f"the points lie on {len(floors)} floors, and site.toml has none"
        raise UserError(table, cause, "Give each a [floors.NAME] there, with its `elevation_m`.")

    notes, finder, points = read_notes(folder), CaptureFinder(site.receivers), []
    devices = {match_key(name): (name, device.mac) for name, device in (notes.devices or {}).items()}
    for name, device in site.devices.items():
        devices.setdefault(match_key(name), (name, device.mac))
    for row in rows:
        path = point_folders.pop(match_key(row.name), captures / row.name)
        name, mac = _device(row, devices, table)
        files = finder.captures(path) if path.is_dir() else {}
        point = unicodedata.normalize("NFC", path.name)
        floor = _floor_number(row, notes, site, table)
        points.append(
            Point(
                point,
                row.xy_m,
                row.z_m,
                device=name,
                mac=mac,
                captures=files,
                floor=site.floor_names[floor] if row.xy_m else None,
                floor_number=floor,
            )
        )
    finder.report_unmatched()
    if unheard := next((point.name for point in points if not point.captures), None):
        cause = f"no receiver has a capture of point {unheard}"
        raise UserError(captures / unheard, cause, f"Record the point again, or take it out of {POINTS_FILE}.")
    if point_folders:
        names = [path.name for path in point_folders.values()]
        log.warning("%s: no row for %d of the folders in captures, such as %s: left out", table, len(names), names[0])
    return Survey(folder, notes.channel or site.channel, notes.anchor_macs(site), tuple(points), notes.date)


def _floor_number(row: PointRow, notes: SurveyNotes, site: Site, table: Path) -> int:
    """A site without floors has always taken a column `floor` for a remark, which is harmless while it names one."""
    try:
        return site.floor_number(row.floor or notes.floor) if row.xy_m and site.floors else 0
    except ValueError as error:
        raise UserError(table, f"for point {row.name}, {error}", FLOOR_FIX) from None


def _point_folders(captures: Path) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for path in subfolders(captures):
        if (other := folders.setdefault(match_key(path.name), path)) != path:
            raise UserError(captures, f"{other.name} and {path.name} name the same point", "Rename one of the folders.")
    if not folders:
        raise UserError(captures, "there are no points' folders", "A survey holds captures/<point>/<receiver>.pcap.")
    return folders


def _device(row: PointRow, devices: dict[str, tuple[str, int]], table: Path) -> tuple[str, int]:
    """The name and address of the device at a point. The table may give either."""
    if not devices:
        raise UserError(table.parent, "no device is named for this survey", "Add [devices.NAME] with mac to site.toml.")
    if row.device is None:
        return next(iter(devices.values()))
    if match_key(row.device) in devices:
        return devices[match_key(row.device)]
    try:
        return next(device for device in devices.values() if device[1] == parse_mac(row.device))
    except StopIteration, ValueError:
        raise UserError(
            table,
            f"point {row.name} names the device {row.device!r}, which is not in site.toml",
            f"Add it there, or use one of: {', '.join(name for name, _ in devices.values())}.",
        ) from None
