"""Changes a TOML text to hold other values, and leaves every other line as it was written.

tomlkit alone misplaces keys when the tables of one kind stand apart in a file, and deletes a table together with the
comment above the next. So it is given one section at a time.
"""

import re
import tomllib
from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

Keys = tuple[str, ...]
Table = MutableMapping[str, Any]

_DELETED = ("",)  # the keys of a section of which only loose comments are left
_HEADING = re.compile(r"""\[(?:"(?:\\.|[^"\\])*"|'[^']*'|[^]"'])*]""")
_LAST_COMMENTS = re.compile(r"(?m)(?:^[ \t]*#.*\n)*\Z")
_LAST_COMMENTS_AND_GAPS = re.compile(r"(?m)(?:^[ \t]*(?:#.*)?\n)*\Z")


@dataclass
class _Section:
    """A table's heading with the comments right `above` it, its keys, and the loose lines `below` them."""

    keys: Keys
    above: str
    text: str
    below: str = ""


def edited_toml(text: str, wanted: Table) -> str:
    """`text`, which must be valid, with the content `wanted`."""
    sections = _sections(text if text.endswith("\n") else f"{text}\n")
    _change_table(sections, (), tomllib.loads(text), wanted)
    return "".join(section.above + section.text + section.below for section in sections).rstrip("\n") + "\n"


def _sections(text: str) -> list[_Section]:
    sections = [_Section((), "", "")]
    for line in re.findall(r".*\n", text):
        last = sections[-1]
        # A row of a list may start with a bracket too, but then the text before it is not whole.
        if line.lstrip().startswith("[") and _is_whole(last.text):
            last.text, comments = _split_end(last.text, _LAST_COMMENTS)
            sections.append(_Section(_heading_keys(line), comments, line))
        else:
            last.text += line
    for section in sections:
        section.text, section.below = _split_end(section.text, _LAST_COMMENTS_AND_GAPS)
    return sections


def _split_end(text: str, ending: re.Pattern[str]) -> tuple[str, str]:
    start = next(ending.finditer(text)).start()
    return text[:start], text[start:]


def _is_whole(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _heading_keys(line: str) -> Keys:
    keys, table = [], tomllib.loads(line)
    while table:
        key, table = table.popitem()
        keys.append(key)
    return tuple(keys)


def _heading(keys: Keys) -> str:
    return f"[{'.'.join(tomlkit.key(key).as_string() for key in keys)}]"


def _change_table(sections: list[_Section], keys: Keys, old: Table, new: Table) -> None:
    gone, added = [key for key in old if key not in new], [key for key in new if key not in old]
    if len(gone) == len(added) == 1 and old[gone[0]] == new[added[0]] and _rename(sections, keys, *gone, *added):
        old, gone = {**old, added[0]: old[gone[0]]}, []
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            _change_table(sections, (*keys, key), old[key], value)
        elif key not in old or old[key] != value:
            _put(sections, (*keys, key), value)
    for key in gone:
        _delete(sections, (*keys, key))
    if gone and not new and len(keys) > 1:  # written with dotted keys, it has gone with the last of them
        _delete(sections, keys)
        _put(sections, keys, {})


def _rename(sections: list[_Section], parent: Keys, old_name: str, new_name: str) -> bool:
    """A table keeps its place and comments under a new name. False if it has no heading of its own."""
    old, new = (*parent, old_name), (*parent, new_name)
    section = next((each for each in sections if each.keys == old), None)
    if section is None or not parent:
        return False
    section.keys, section.text = new, _HEADING.sub(lambda _: _heading(new), section.text, count=1)
    return True


def _delete(sections: list[_Section], keys: Keys) -> None:
    for section in sections:
        if section.keys[: len(keys)] == keys:
            section.keys, section.above, section.text = _DELETED, "", ""
            section.below = section.below.lstrip("\n")
        elif keys[: len(section.keys)] == section.keys:
            document = tomlkit.parse(section.text)
            if (parent := _table_at(document, keys[:-1])) is not None and keys[-1] in parent:
                del parent[keys[-1]]
                section.text = tomlkit.dumps(document)


def _put(sections: list[_Section], keys: Keys, value: object) -> None:
    for section in reversed(sections):
        if keys[: len(section.keys)] == section.keys:
            document = tomlkit.parse(section.text)
            parent = _table_at(document, keys[:-1])
            if parent is not None and (isinstance(parent, InlineTable) or not isinstance(value, dict)):
                parent[keys[-1]] = value
                section.text = tomlkit.dumps(document)
                return
    assert isinstance(value, dict)
    _add_sections(sections, keys, value)


def _add_sections(sections: list[_Section], keys: Keys, table: Table) -> None:
    """After the last of its kind, or else at the end. A table that only holds tables needs no heading."""
    inner = {key: value for key, value in table.items() if isinstance(value, dict)}
    values = {key: value for key, value in table.items() if key not in inner}
    if values or (len(keys) > 1 and not inner):
        kin = [index for index, section in enumerate(sections) if section.keys[:1] == keys[:1]]
        index = kin[-1] if kin else len(sections) - 1
        before = sections[index]
        added = _Section(keys, "", f"{_heading(keys)}\n{tomlkit.dumps(values)}", "\n")
        before.below += "" if f"{before.text}{before.below}".endswith("\n\n") else "\n"
        sections.insert(index + 1, added)
    for key, value in inner.items():
        _add_sections(sections, (*keys, key), value)


def _table_at(table: Table, keys: Keys) -> Table | None:
    for key in keys:
        if key not in table:
            return None
        table = table[key]
    return table
