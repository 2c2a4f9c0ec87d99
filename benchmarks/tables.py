"""The benchmarks' tables, as the docs hold them."""

from collections.abc import Sequence


def markdown(table: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    return "".join(f"| {' | '.join(row)} |\n" for row in (table[0], ["---"] * len(table[0]), *table[1:]))
