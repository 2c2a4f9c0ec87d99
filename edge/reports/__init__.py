"""The parts of a report: one HTML file, with no script, that fetches nothing. They escape all text given to them."""

from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files

Table = list[list[str]]  # the first row is the heading

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
<header><h1>{title}</h1><p>{set_up}</p></header>
<main>{sections}</main>
</html>
"""


def page(title: str, set_up: str, sections: Mapping[str, Iterable[str]]) -> str:
    """`sections` has the HTML under each heading. An empty one is left out."""
    filled = {heading: "".join(parts) for heading, parts in sections.items()}
    return _PAGE.format(
        title=escape(title),
        style=files(__package__).joinpath("report.css").read_text(),
        set_up=escape(set_up),
        sections="\n".join(
            f"<section><h2>{escape(name)}</h2>{body}</section>" for name, body in filled.items() if body
        ),
    )


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def tiles(values: Mapping[str, str]) -> str:
    each = (f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in values.items())
    return f'<dl class="tiles">{"".join(each)}</dl>'


def table(cells: Table, caption: str = "") -> str:
    """Nothing, if there is only a heading."""
    heading, *rows = ([escape(cell) for cell in row] for row in cells)
    if not rows:
        return ""
    head = "".join(f'<th scope="col">{cell}</th>' for cell in heading)
    body = "".join(f'<tr><th scope="row">{row[0]}</th><td>{"</td><td>".join(row[1:])}</td></tr>' for row in rows)
    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    return f'<div class="table"><table>{title}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def figure(picture_html: str, caption: str) -> str:
    return f"<figure>{picture_html}<figcaption>{escape(caption)}</figcaption></figure>"


def columns(cells: Table) -> str:
    """A table as plain text, for a terminal."""
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("   ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)]) for row in cells)
