"""The one CSV reader: tables as people type them and spreadsheets save them."""

import csv
import logging
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edge.errors import UserError
from edge.text import read_text

log = logging.getLogger(__name__)

_DELIMITERS = "\t;,| "
_MAX_TITLE_LINES = 50
_MAX_BYTES = 32 << 20  # a spreadsheet may add a million empty rows
_SYNONYMS = {"name": ("point", "marker"), "id": ("point", "marker"), "timestamp": ("time",), "t": ("time",)}
_SYNONYMS |= {
    "macaddress": ("mac",),
    "address": ("mac",),
    "ipaddress": ("ip",),
    "device": ("name",),
    "devicename": ("name",),
}
_OWN_UNITS = ("m", "metre", "metres", "meter", "meters", "s", "sec", "seconds")
_OTHER_UNITS = ("cm", "mm", "km", "ft", "feet", "in", "inch", "inches", "px", "ms", "us", "ns", "min")
_REMARK = re.compile(r"#(\s|$)|```")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([ .,'\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table. `cells` holds the text of the wanted columns that the file has."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, cause: str, fix: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}", cause, fix)

    def text(self, column: str) -> str:
        """The cell, without a spreadsheet's mark of text, or "" where it or its column is missing."""
        return unicodedata.normalize("NFC", self.cells.get(column, "")).removeprefix("'")

    def number(self, column: str) -> float:
        """The cell as a finite number. A lone comma or point is the decimal mark: no site is 1,234 m wide."""
        written = self.text(column)
        text = unicodedata.normalize("NFKC", written).replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
        text = text.removesuffix("s" if column == "time" else "m").strip()
        if not _PLAIN_NUMBER.fullmatch(text) and (grouped := _GROUPED_NUMBER.fullmatch(text)):
            text = text.replace(grouped[1], "")
        if _PLAIN_NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
            return value
        unit = "seconds on the captures' clock" if column == "time" else "metres"
        cause = f"{column} is {written[:40]!r}, which is not a number of {unit}" if written else f"{column} is empty"
        raise self.error(cause, "Write a number such as 1.25, or delete the row.")


def as_text(name: str) -> str:
    """A cell for a name: marked as text where a spreadsheet would run it, or `read_table` would skip it."""
    return f"'{name}" if name.startswith(tuple("=+-@#`'")) or _SUMMARY.fullmatch(name) else name


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), max_bytes: int = _MAX_BYTES
) -> Iterator[Row]:
    """The rows under the header, which is the first line that names every required column.

    The delimiter is the one that makes such a header. Titles, empty rows, remarks and other columns are left out.
    """
    columns = ",".join(required)
    if not path.is_file():
        raise UserError(path, "there is no such file", f"Write it as CSV with the columns {columns}.")
    text = read_text(path, max_bytes)
    wanted = [*required, *optional]
    for index, line in enumerate(islice(_lines(text), _MAX_TITLE_LINES)):
        headers = {delimiter: _header(line, delimiter, wanted) for delimiter in _DELIMITERS}
        # Where one column is enough, several delimiters may do: take the one that finds the most.
        delimiter = max(headers, key=lambda d: (len(set(wanted) & {name for name, _ in headers[d]}), d in line.strip()))
        if set(required) <= {name for name, _ in headers[delimiter]}:
            _check_header(f"{path}, line {index + 1}", headers[delimiter], wanted)
            names = [name for name, _ in headers[delimiter]]
            return _rows(path, text, index, delimiter, names, wanted)
    raise UserError(path, f"no line names the columns {', '.join(required)}", f"Start the table with: {columns}")


def _lines(text: str) -> Iterator[str]:
    """One at a time, so that a table with too many rows is refused before they are all split."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _header(line: str, delimiter: str, wanted: Sequence[str]) -> list[tuple[str, str]]:
    """The (name, unit) of each cell: "Scan X [m]" gives ("scan_x", "m")."""
    header = []
    for cell in next(csv.reader([line[:10_000].lstrip("# ")], delimiter=delimiter, skipinitialspace=True), []):
        words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", cell).casefold())
        unit = words.pop() if len(words) > 1 and words[-1] in _OWN_UNITS + _OTHER_UNITS else ""
        letters = "".join(words)
        header.append((next((name for name in wanted if name.replace("_", "") == letters), letters), unit))
    for synonym, meanings in _SYNONYMS.items():
        names = [name for name, _ in header]
        if synonym in names and (missing := [name for name in meanings if name in wanted and name not in names]):
            header[names.index(synonym)] = (missing[0], header[names.index(synonym)][1])
    # A column in another unit is just an extra column when the right one is there too.
    usable = {name for name, unit in header if unit not in _OTHER_UNITS}
    return [(name + unit, "") if unit in _OTHER_UNITS and name in usable else (name, unit) for name, unit in header]


def _check_header(where: str, header: list[tuple[str, str]], wanted: Sequence[str]) -> None:
    names = [name for name, _ in header]
    for name, unit in header:
        if name in wanted and names.count(name) > 1:
            raise UserError(where, f"two columns are named {name}", "Rename or delete one of them.")
        if name in wanted and unit in _OTHER_UNITS:
            raise UserError(where, f"column {name} is in {unit}", "Give lengths in metres and times in seconds.")


def _rows(
    path: Path, text: str, skipped: int, delimiter: str, names: list[str], wanted: Sequence[str]
) -> Iterator[Row]:
    reader = csv.reader(islice(_lines(text), skipped, None), delimiter=delimiter, skipinitialspace=True)
    quotes = text.count('"') - "".join(islice(_lines(text), skipped)).count('"')
    try:
        header = [cell.strip() for cell in next(reader)]
        for written in reader:
            cells = [cell.strip() for cell in written]
            if not any(cells) or cells == header or _REMARK.match(cells[0]):
                continue
            named = {name: cell for name, cell in zip(names, cells, strict=False) if name in wanted}
            row = Row(path, skipped + reader.line_num, named)
            if any(cells[len(names) :]):
                raise row.error(
                    f"this row has {len(cells)} cells, and the header {len(names)}",
                    "Name every column. With decimal commas, separate the cells by semicolons.",
                )
            if quotes % 2 and any("\n" in cell for cell in cells):
                raise row.error("a quotation mark before here is never closed", "Close or delete it.")
            if _SUMMARY.fullmatch(cells[0]):
                log.warning("%s, line %d: left out the row %r, as a spreadsheet's summary", path, row.line, cells[0])
            elif any(cell.strip("-") for cell in named.values()) and not _is_units(row):
                yield row
    except csv.Error as error:
        raise UserError(f"{path}, line {skipped + reader.line_num}", str(error), "Save the table as CSV.") from None


def _is_units(row: Row) -> bool:
    """Whether this is a row of units under the header. Other units than the product's are refused."""
    units = {name: cell.strip("()[]").casefold() for name, cell in row.cells.items()}
    if units.get("x") not in _OWN_UNITS + _OTHER_UNITS:
        return False
    _check_header(f"{row.path}, line {row.line}", list(units.items()), list(units))
    return True
