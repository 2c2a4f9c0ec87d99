"""Names that users give, and what they become in folders and topics."""

import re
import unicodedata
from collections.abc import Callable, Iterable

MAX_NAME_LENGTH = 64


def clean_name(name: str, forbidden: str = "") -> str:
    """The name without outer spaces and with its accents composed, or ValueError if it is not plain text."""
    name = unicodedata.normalize("NFC", name).strip()
    if not name:
        raise ValueError("a name is empty")
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"the name {name[:20]!r}... is past the limit of {MAX_NAME_LENGTH} characters")
    for character in name:
        if character == "\N{REPLACEMENT CHARACTER}":
            raise ValueError(f"the name {name!r} is not UTF-8 text: save the file as UTF-8")
        if character in forbidden or unicodedata.category(character) in ("Cc", "Cs"):
            raise ValueError(f"the name {name!r} holds {character!r}, which would break a path or a topic")
    return name


def folder_name(name: str) -> str:
    """A clean name that stays inside its folder, and is not hidden there."""
    name = clean_name(name, forbidden="/\\")
    if name.startswith("."):
        raise ValueError(f"the name {name!r} starts with a dot, so its folder would be hidden or elsewhere")
    return name


def published_name(name: str) -> str:
    """A clean name that is also one level of an MQTT topic."""
    return clean_name(folder_name(name), forbidden="+#")


def topic_name(name: str) -> str:
    """The name in `a-z0-9_-`, for topics and ids: "Zoë's Phone" gives "zoe-s-phone".

    Letters and symbols with no Latin form become their code points, so that such names stay apart.
    """
    letters = (c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    spelt = "".join(c if c.isascii() or unicodedata.category(c)[0] in "PZC" else f"u{ord(c):x}" for c in letters)
    return re.sub(r"[^a-z0-9_-]+", "-", spelt.lower()).strip("-") or "-"


def spelling_key(name: str) -> str:
    """Equal for the spellings of one name: any case, and accents as macOS stores them."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def match_key(name: str) -> str:
    """As `spelling_key`, for names that may have been through a spreadsheet, which makes 7 of 007."""
    key = spelling_key(name)
    return key.lstrip("0") or "0" if key.isdecimal() else key


def natural_order(name: str) -> list[int | str]:
    """A sort key that puts round2 before round10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def check_distinct(names: Iterable[str], key: Callable[[str], str]) -> None:
    """Raise ValueError if two names become the same under `key`."""
    seen: dict[str, str] = {}
    for name in names:
        if key(name) in seen:
            raise ValueError(f"the names {seen[key(name)]!r} and {name!r} both become {key(name)!r}")
        seen[key(name)] = name
