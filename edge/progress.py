"""Progress bars, on standard error and only in a terminal."""

import sys
from collections.abc import Iterable, Sequence


def progress[Item](items: Sequence[Item], description: str) -> Iterable[Item]:
    """The items, with a bar that vanishes when they are done."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(description), console=Console(stderr=True), transient=True)
