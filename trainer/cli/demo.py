"""`trainer demo`."""

from pathlib import Path
from typing import Annotated

import typer

from edge.extras import require_extra


def demo(
    site: Annotated[Path | None, typer.Argument(help="Your own site, instead of a simulated one.")] = None,
) -> None:
    """Train, export, adapt and replay through a broker on loopback, in a temporary folder."""
    require_extra("trainer demo", "demo")
    from tempfile import TemporaryDirectory

    from trainer.demo.tour import tour

    with TemporaryDirectory(prefix="envcoloc-demo-") as work:
        tour(Path(work), site)
