"""Devices and anchors as they are given on a command line, and the names of those given none."""

from collections.abc import Sequence

from edge.errors import UserError
from edge.radio import parse_mac

ANCHOR_NAME = "access-point"
UNNAMED_DEVICE = "phone"


def parse_transmitter_options(devices: Sequence[str], anchor: str | None) -> tuple[dict[str, int], int | None]:
    """The addresses in --device and --anchor."""
    named = anchor is not None and anchor.lower() != "none"
    return _parse_device_options(devices), parse_address("--anchor", anchor or "") if named else None


def _parse_device_options(options: Sequence[str]) -> dict[str, int]:
    """The addresses by name in `--device` options."""
    named_macs = {}
    for number, option in enumerate(options, 1):
        name, _, address = option.rpartition("=")
        named_macs[name.strip() or device_name(number, len(options))] = parse_address("--device", address)
    if len(named_macs) < len(options):
        raise UserError("--device", "two devices have the same name", "Name each, as in --device tag=ADDRESS.")
    return named_macs


def device_name(number: int, count: int) -> str:
    return UNNAMED_DEVICE if count == 1 and number == 1 else f"{UNNAMED_DEVICE}{number}"


def as_address(text: str) -> int | None:
    try:
        return parse_mac(text.strip())
    except ValueError:
        return None


def parse_address(option: str, text: str) -> int:
    if (mac := as_address(text)) is None:
        raise UserError(option, f"{text!r} is not an address", "Write it as 02:00:00:00:00:01.")
    return mac
