"""MAC addresses as 48-bit integers, first byte highest."""

import re

_BARE = re.compile(r"[0-9a-f]{12}")
_GROUPED = re.compile(r"[0-9a-f]{4}(?:[.-][0-9a-f]{4}){2}")
# Some tools drop the leading zero of a byte.
_BYTES = re.compile(r"[0-9a-f]{1,2}(?:[:. -][0-9a-f]{1,2}){5}")


def parse_mac(text: str) -> int:
    """Read an address written with colons, dashes, dots or nothing, in any case."""
    plain = text.strip().lower()
    if not any(form.fullmatch(plain) for form in (_BARE, _GROUPED, _BYTES)):
        raise ValueError(f"{text!r} is not a MAC address: write six bytes, as 02:00:00:00:00:01")
    return int("".join(part.zfill(2) for part in re.split(r"[:. -]", plain)), 16)


def format_mac(mac: int) -> str:
    """The usual form: lower case with colons."""
    return int(mac).to_bytes(6, "big").hex(":")
