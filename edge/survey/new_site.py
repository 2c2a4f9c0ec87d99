"""`edge init` on a box with no devices and no model."""

import re
import sys
from collections.abc import Sequence

from edge.capture.status import Transmitter
from edge.errors import UserError
from edge.files import write_atomically
from edge.model.state import State
from edge.nexmon.anchor_choice import choose_anchor
from edge.radio import format_mac
from edge.settings import validate_settings
from edge.site import Site, edit_site, load_site, site_toml
from edge.site.addresses import ANCHOR_NAME, UNNAMED_DEVICE
from edge.site.grid import grid_points, rectangle
from edge.site.settings import Corners
from edge.survey.choosing import ask_which, print_transmitters
from edge.survey.enrol import enrol
from edge.survey.listening import hear_everyone, listening
from edge.survey.planning import GRID_FILE, SPACING_M, write_grid


def write_site(state: State, name: str | None, channel: str | None, routers: Sequence[str], pis: Sequence[str]) -> None:
    """Write a first site.toml. Receivers are NAME=HOST; a Pi without a host is this box's own radio."""
    if state.site_file.exists() and not (name or channel or routers or pis):
        return
    if not channel or not (routers or pis):
        if state.site_file.exists():
            raise _already_there(state)
        fix = "Give its channel and receivers, as in: edge init --channel 157/80 --receiver hall=admin@192.168.1.21"
        raise UserError(state.site_file, "a new site needs more options", fix)
    receivers: dict[str, dict[str, str]] = {}
    for kind, option in [*(("router", each) for each in routers), *(("pi", each) for each in pis)]:
        receiver, _, host = option.partition("=")
        if receiver in receivers or not (host or (kind == "pi" and "@" not in receiver)):
            raise UserError(option, "each receiver needs a name of its own and a host", "Write it as NAME=USER@HOST.")
        receivers[receiver] = {"kind": kind} | ({"host": host} if host else {"interface": "wlan0"})
    site = validate_settings({"name": name or "home", "channel": channel, "receivers": receivers}, Site, "the options")
    with state.lock():
        if not state.site_file.exists():
            write_atomically(state.site_file, site_toml(site).encode())
            print(f"Wrote {state.site_file}.")
    own = load_site(state.site_file)
    if (own.name, own.channel, own.receivers) != (site.name, site.channel, site.receivers):
        raise _already_there(state)


def _already_there(state: State) -> UserError:
    fix = "Edit it, or leave out --name, --channel, --receiver and --pi to go on with it."
    return UserError(state.site_file, "a site is there already, and is never overwritten", fix)


def floor_of_size(size: str, spacing_m: float | None) -> Corners:
    """A rectangle from "7x5", in metres."""
    if not (match := re.fullmatch(r"\s*(\d+(?:[.,]\d+)?)\s*m?\s*[x\u00d7*]\s*(\d+(?:[.,]\d+)?)\s*m?\s*", size.lower())):
        raise UserError("--size", f"{size!r} is not a width and a depth", "Give them in metres, as 7x5.")
    outline_m = rectangle(*(float(length.replace(",", ".")) for length in match.groups()))
    grid_points(outline_m, SPACING_M if spacing_m is None else spacing_m)  # refuses before anything is written
    return outline_m


def lay_out_floor(state: State, outline_m: Corners | None, spacing_m: float | None) -> None:
    """Set the outline, and write the grid unless there is one that nothing here changes."""
    site = load_site(state.site_file)
    if outline_m and outline_m != site.outline_m:
        if site.outline_m:
            raise UserError(state.site_file, "the floor has another outline", "Edit it there, and leave out --size.")
        with state.lock():
            site = edit_site(state.site_file, lambda document: document.update(outline_m=list(map(list, outline_m))))
    if spacing_m is not None or (any(site.outlines_m) and not (state.folder / GRID_FILE).exists()):
        points = write_grid(state, SPACING_M if spacing_m is None else spacing_m)
        print(f"Wrote {len(points)} points to {state.folder / GRID_FILE}. Take out those where nobody can stand.")
    elif not any(site.outlines_m):
        print("For a grid of points, give --size WIDTHxDEPTH, or `outline_m` in site.toml, and run this again.")


def meet_transmitters(state: State, devices: dict[str, int], anchor: int | None, propose: bool, seconds: float) -> None:
    """Enrol those given, list who is heard, and enrol the anchor and a device if the site has none."""
    site = load_site(state.site_file)
    for name, mac in devices.items():
        site = enrol(state, name, mac)
    if anchor is not None:
        site = enrol(state, ANCHOR_NAME, anchor, anchor=True)
    if seconds:
        with listening(state, site) as reader:
            heard = hear_everyone(reader, seconds)
        print_transmitters(heard, site)
        if propose and not site.anchors and (own := _own_access_point(heard, site)) is not None:
            site = enrol(state, ANCHOR_NAME, own, anchor=True)
        asking = not site.devices and sys.stdin.isatty()
        if asking and (chosen := ask_which(heard, "Which is the device that you will carry?")) is not None:
            site = enrol(state, UNNAMED_DEVICE, chosen)
    print(f"anchor     {', '.join(format_mac(each.mac) for each in site.anchors.values()) or 'none'}")
    for name, device in site.devices.items():
        print(f"device     {name} {format_mac(device.mac)}")
    print(f"Next, run: edge {'survey' if site.devices else 'enrol phone'}")


def _own_access_point(heard: Sequence[Transmitter], site: Site) -> int | None:
    if (mac := choose_anchor(heard, site.macs)) is not None:
        print("Only one access point can be the site's own, so it is taken as the anchor.")
        return mac
    print("What was heard does not show which access point is yours. A phone shows its address as the BSSID.")
    if heard and sys.stdin.isatty():
        return ask_which(heard, "Which is your access point?")
    print(f"To name it, run: edge enrol {ANCHOR_NAME} ADDRESS --anchor")
    return None
