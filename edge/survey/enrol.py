"""Adds transmitters to a box's site.toml and removes them. The daemons follow, and no model needs retraining."""

from collections.abc import Callable, Mapping
from pathlib import Path

from edge.errors import UserError
from edge.history.store import History
from edge.model.state import State
from edge.nexmon.extraction import warn_if_filter_goes_off
from edge.radio import format_mac
from edge.site import Site, edit_site, load_site
from edge.site.addresses import as_address
from edge.site.device_table import read_devices
from edge.site.names import spelling_key
from edge.site.removed import note_enrolment
from edge.survey.traces import traces_in_words
from edge.toml_edit import Table


def enrol(state: State, name: str, mac: int, *, anchor: bool = False, ip: str | None = None) -> Site:
    """Add a device or an anchor, or give the one of this name a new address."""
    _check_free(load_site(state.site_file), name, mac, anchor=anchor)
    return _enrol(state, {name: (mac, ip)}, anchor)


def enrol_from_table(state: State, path: Path, *, anchor: bool = False) -> list[str]:
    """`enrol` for each row, or for none if one has a mistake. Returns their names. Those not in the table stay."""
    devices = read_devices(path)
    _enrol(state, {name: (device.mac, device.ip) for name, device in devices.items()}, anchor)
    return list(devices)


def _enrol(state: State, addresses: Mapping[str, tuple[int, str | None]], anchor: bool) -> Site:
    def change(document: Table) -> None:
        tables = subtable(document, "anchors" if anchor else "devices")
        for name, (mac, ip) in addresses.items():
            entry = subtable(tables, name)
            mac_key, ip_key = written_key(entry, "mac"), written_key(entry, "ip")
            if as_address(entry.get(mac_key, "")) != mac:
                entry[mac_key] = format_mac(mac)
                entry.pop(ip_key, None)  # the network gave that to the old address
            if ip:
                entry[ip_key] = ip

    with state.lock():
        addresses_before = len(load_site(state.site_file).macs)
        site = _edit_noting_removals(state, change)
    warn_if_filter_goes_off(addresses_before, len(site.macs))
    return site


def _check_free(site: Site, name: str, mac: int, *, anchor: bool) -> None:
    owners = [(other, False) for other, device in site.devices.items() if device.mac == mac]
    for other, is_anchor in owners + [(other, True) for other, entry in site.anchors.items() if entry.mac == mac]:
        if (spelling_key(other), is_anchor) != (spelling_key(name), anchor):
            cause = f"the same address, {format_mac(mac)}, is enrolled as {other}"
            raise UserError(name, cause, f"Check the address, or remove {other} first.")


def unenrol(state: State, name: str, *, anchor: bool = False) -> Site:
    """Remove a device or an anchor. Its frames are then a stranger's; the surveys made with it stay valid."""

    def change(document: Table) -> None:
        tables = subtable(document, kind := "anchors" if anchor else "devices")
        if written_key(tables, name) not in tables:
            raise UserError(state.site_file, f"{name!r} is none of the {kind}", f"They are: {', '.join(tables)}.")
        del tables[written_key(tables, name)]

    with state.lock():
        site = _edit_noting_removals(state, change)
    History(state.folder).forget_removed()
    return site


def _edit_noting_removals(state: State, change: Callable[[Table], None]) -> Site:
    note_enrolment(state.folder, load_site(state.site_file))
    note_enrolment(state.folder, site := edit_site(state.site_file, change))
    return site


def unenrol_in_words(state: State, name: str, *, anchor: bool = False) -> str:
    """`unenrol`, and what the user should know of it."""
    before, after = load_site(state.site_file), unenrol(state, name, anchor=anchor)
    gone = [
        traces_in_words(state, key, device.mac) for key, device in before.devices.items() if key not in after.devices
    ]
    return " ".join([f"Removed {name}.", *gone])


def written_key(table: Table, name: str) -> str:
    """The name as the file spells it, in whatever case."""
    return next((key for key in table if spelling_key(key) == spelling_key(name)), name)


def subtable(table: Table, name: str) -> Table:
    table.setdefault(key := written_key(table, name), {})
    entry: Table = table[key]
    return entry
