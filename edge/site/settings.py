"""site.toml: the channel, floors, receivers, devices, anchors and zones of a site."""

import ipaddress
import re
import tomllib
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from edge.errors import UserError
from edge.files import write_atomically
from edge.radio import Channel, format_mac, parse_mac
from edge.settings import Settings, parse_settings, read_settings
from edge.site.limits import MAX_AREA_M2, MAX_DEVICES, MAX_FLOORS, MAX_RECEIVERS, check_height, check_metres
from edge.site.names import check_distinct, clean_name, match_key, published_name, topic_name

SITE_FILE = "site.toml"
# An outline also holds the strip along the walls, which no survey reaches.
_OUTLINE_MARGIN = 1.25
_NOBODY_S_ADDRESSES = (0, (1 << 48) - 1)  # unset, and broadcast

Corners = tuple[tuple[float, float], ...]


def _address(value: object, info: ValidationInfo) -> int:
    if isinstance(value, str):
        return parse_mac(value.strip())
    # A number in a file is an address that lost its quotes, and would be read as decimal.
    if type(value) is int and 0 <= value < 1 << 48 and not (info.context or {}).get("typed"):
        return value
    raise ValueError('an address is text in quotes, such as "02:00:00:00:00:01"')


def _channel(value: object) -> Channel:
    return value if isinstance(value, Channel) else Channel.parse("".join(str(value).split()))


def _polygon(corners: Corners) -> Corners:
    if len(set(corners)) < 3:
        raise ValueError("a polygon needs at least three corners, as in [[0, 0], [4, 0], [4, 3]]")
    check_metres(corners)
    import shapely  # slow to import, and many sites draw nothing

    if not shapely.Polygon(corners).is_valid:
        raise ValueError("the polygon crosses itself or has no area: list its corners in order around the edge")
    return corners


def _outline(corners: Corners) -> Corners:
    import shapely

    if (area_m2 := shapely.Polygon(corners).area) > MAX_AREA_M2 * _OUTLINE_MARGIN:
        raise ValueError(f"the floor covers {area_m2:.0f} m², past the limit of {MAX_AREA_M2} m² of surveyed area")
    return corners


def _position(position: tuple[float, ...]) -> tuple[float, ...]:
    if len(position) not in (2, 3):
        raise ValueError("a position is [x, y] or [x, y, z], in metres with decimal points")
    if len(position) == 3:
        check_height(position[2])
    return position


def _command_word(word: str) -> str:
    """Hosts and interfaces go to ssh and to a router's shell, where they must stay one plain word."""
    if not re.fullmatch(r"[\w\[][\w.@:%/\[\]-]*", word.strip(), re.ASCII):
        raise ValueError(f"{word!r} is not the name of a host or an interface")
    return word.strip()


Address = Annotated[int, PlainValidator(_address), PlainSerializer(format_mac, when_used="json")]
ChannelSetting = Annotated[Channel, PlainValidator(_channel), PlainSerializer(str, when_used="json")]
Name = Annotated[str, AfterValidator(published_name)]
Label = Annotated[str, AfterValidator(clean_name)]
Polygon = Annotated[Corners, AfterValidator(_polygon)]
Outline = Annotated[Polygon, AfterValidator(_outline)]
CommandWord = Annotated[str, AfterValidator(_command_word)]


class Storey(Settings):
    """One floor of a building. All share x and y."""

    elevation_m: Annotated[float, Field(ge=-100, le=1000)]
    outline_m: Outline | None = None


class Receiver(Settings):
    """A Nexmon radio. `position_m` is (x, y) or (x, y, z), where z is the height above its own floor."""

    floor: Name | None = None
    position_m: Annotated[tuple[float, ...], AfterValidator(_position)] | None = None
    host: CommandWord | None = None
    kind: Annotated[Literal["router", "pi"], BeforeValidator(lambda kind: str(kind).strip().lower())] = "router"
    interface: CommandWord | None = None


class Device(Settings):
    """A transmitter to locate. With an `ip`, the box can ping it to keep it transmitting."""

    mac: Address
    ip: Annotated[str, AfterValidator(lambda text: str(ipaddress.ip_address(text.strip())))] | None = None


class Anchor(Settings):
    """A transmitter that never moves, by which a receiver's antenna phases are kept aligned."""

    mac: Address


class Zone(Settings):
    """A named part of a floor."""

    floor: Name | None = None
    polygon_m: Polygon


class Site(Settings):
    """The content of site.toml. Its tables keep the order of the file."""

    name: Name
    channel: ChannelSetting
    simulated: bool = False
    device_height_m: Annotated[float, AfterValidator(check_height)] | None = None
    materials: tuple[Label, ...] = ()
    outline_m: Outline | None = None
    floors: dict[Name, Storey] = {}  # noqa: RUF012 (pydantic copies defaults)
    receivers: dict[Name, Receiver]
    devices: dict[Name, Device] = {}  # noqa: RUF012
    anchors: dict[Name, Anchor] = {}  # noqa: RUF012
    zones: dict[Label, Zone] = {}  # noqa: RUF012

    @property
    def macs(self) -> frozenset[int]:
        """The addresses of the site's own transmitters. Every other one is a stranger's."""
        return frozenset([*(d.mac for d in self.devices.values()), *(a.mac for a in self.anchors.values())])

    @property
    def landmarks_m(self) -> list[tuple[float, ...]]:
        """The (x, y, ...) of every place that the file names."""
        receivers = [receiver.position_m for receiver in self.receivers.values() if receiver.position_m]
        polygons = [*filter(None, self.outlines_m), *(zone.polygon_m for zone in self.zones.values())]
        return [*receivers, *(xy for polygon in polygons for xy in polygon)]

    @property
    def floor_names(self) -> tuple[str | None, ...]:
        """By the number that a floor has in arrays. A site without floors has one, with no name."""
        return tuple(self.floors) or (None,)

    @property
    def outlines_m(self) -> tuple[Corners | None, ...]:
        """By floor number."""
        return tuple(floor.outline_m for floor in self.floors.values()) or (self.outline_m,)

    def floor_number(self, name: str | None) -> int:
        """Of a floor's name in any spelling. Raises ValueError if the site has no such floor."""
        keys = [each and match_key(each) for each in self.floor_names]
        if (key := name and match_key(name)) in keys:
            return keys.index(key)
        if not self.floors:
            raise ValueError(f"it names the floor {name!r}, but site.toml has no [floors.NAME]")
        given = f"there is no floor {name!r}" if name else "no `floor` is given"
        raise ValueError(f"{given}, and the site has {', '.join(self.floors)}")

    @field_validator("floors", "receivers", "devices", "anchors", "zones", mode="before")
    @classmethod
    def _few_and_distinct(cls, tables: Any, info: ValidationInfo) -> Any:
        if not isinstance(tables, dict):
            raise ValueError(f"each needs a table of its own, headed [{info.field_name}.NAME]")
        limit = {"receivers": MAX_RECEIVERS, "floors": MAX_FLOORS}.get(str(info.field_name), MAX_DEVICES)
        if len(tables) > limit:
            raise ValueError(f"there are {len(tables)}, past the limit of {limit} {info.field_name}")
        if not tables and info.field_name == "receivers":
            raise ValueError("a site needs at least one, headed [receivers.NAME]")
        for key in (topic_name, match_key):
            check_distinct(map(str, tables), key)
        return tables

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        check_metres(self.landmarks_m)
        self._check_floors()
        owners: dict[int, str] = {}
        named = [(f"devices.{name}", device.mac) for name, device in self.devices.items()]
        for name, mac in named + [(f"anchors.{name}", anchor.mac) for name, anchor in self.anchors.items()]:
            if mac in _NOBODY_S_ADDRESSES and (info.context or {}).get("typed"):
                raise ValueError(f"`{name}` has {format_mac(mac)}, which is no transmitter's own address")
            if owners.setdefault(mac, name) != name:
                raise ValueError(f"`{owners[mac]}` and `{name}` have the same address, {format_mac(mac)}")
        return self

    def _check_floors(self) -> None:
        if self.floors and self.outline_m:
            raise ValueError("in a site with floors, `outline_m` belongs under its floor's [floors.NAME]")
        if len({floor.elevation_m for floor in self.floors.values()}) < len(self.floors):
            raise ValueError("two floors have the same `elevation_m`")
        placed = {
            f"receivers.{name}": each.floor for name, each in self.receivers.items() if each.position_m or each.floor
        }
        for table, floor in (placed | {f"zones.{name}": zone.floor for name, zone in self.zones.items()}).items():
            if floor not in self.floor_names:
                known = f"one of {', '.join(self.floors)}" if self.floors else "left out, as there is no [floors.NAME]"
                raise ValueError(f"`floor` in `{table}` must be {known}")


def load_site(path: Path | str) -> Site:
    """Read a site.toml, or the one in a site's folder."""
    return read_settings(_site_file(Path(path)), Site)


def site_toml(site: Site) -> str:
    """The text of a site.toml, without the keys that have their default."""
    import tomlkit

    return tomlkit.dumps(site.model_dump(mode="json", exclude_defaults=True))


def edit_site(path: Path | str, change: Callable[[MutableMapping[str, Any]], object]) -> Site:
    """Let `change` edit the file's tables in place, and save them if they are still valid. All other lines stay.

    Editors of one file must take turns, as under the state's lock. To enrol a device:

        edit_site(path, lambda document: document.setdefault("devices", {}).update(tag={"mac": "02:00:00:00:00:07"}))
    """
    from edge.toml_edit import edited_toml  # tomlkit is slow to import

    load_site(file := _site_file(Path(path)))
    # A comment in another encoding keeps its bytes.
    before = file.read_text(encoding="utf-8-sig", errors="surrogateescape")
    change(document := tomllib.loads(before))
    after = edited_toml(before, document)
    site = parse_settings(after, Site, f"{file} as changed")
    write_atomically(file, after.encode(errors="surrogateescape"))
    return site


def _site_file(path: Path) -> Path:
    file = path / SITE_FILE if path.is_dir() else path
    if not file.is_file():
        raise UserError(file, "there is no such file", "Name a folder that holds site.toml; `edge init` drafts one.")
    return file
