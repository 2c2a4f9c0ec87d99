"""Picking one's own device and access point among the transmitters heard, in a terminal."""

import sys
from collections.abc import Sequence

from edge.capture.status import Transmitter
from edge.errors import UserError
from edge.radio import format_mac
from edge.site import Site
from edge.site.addresses import parse_address


def print_transmitters(heard: Sequence[Transmitter], site: Site) -> None:
    names = {each.mac: name for table in (site.devices, site.anchors) for name, each in table.items()}
    print(f"{'':3} {'transmitter':17} {'frames/s':>9} {'dBm':>5}" if heard else "No transmitter was heard.")
    for number, each in enumerate(heard, 1):
        level = "-" if each.rssi_dbm is None else f"{each.rssi_dbm:.0f}"
        remarks = ["an access point"] * each.access_point + [f"enrolled as {names.get(each.mac)}"] * (each.mac in names)
        print(f"{number:3} {format_mac(each.mac)} {each.rate_hz:9.1f} {level:>5}  {', '.join(remarks)}".rstrip())


def ask_which(heard: Sequence[Transmitter], question: str) -> int | None:
    """An address, by its number in the list or typed out. None for no answer."""
    print(f"{question} Type its number or its address, or nothing to leave it.", flush=True)
    answer = sys.stdin.readline().strip()
    if not (answer.isdecimal() and len(answer) < 5):
        return parse_address("the answer", answer) if answer else None
    if not 1 <= int(answer) <= len(heard):
        raise UserError("the answer", f"the list has no number {answer}", "Run the command again.")
    return heard[int(answer) - 1].mac
