"""`trainer train` and `trainer export`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import missing_extra


def require_trainer(command: str) -> None:
    if not all(find_spec(package) for package in ("torch", "onnx", "onnxscript")):
        raise missing_extra(command, "trainer")


def train(
    site: Annotated[Path, typer.Argument(help="A folder with site.toml and rounds/.")],
    out: Annotated[Path, typer.Option(help="The model's folder.")],
    rounds: Annotated[str, typer.Option(help="Names, separated by commas.", show_default="all")] = "",
    recipe: Annotated[str, typer.Option(help="default, or paper.")] = "default",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    scan: Annotated[bool, typer.Option(help="Use the rounds' scans.")] = True,
) -> None:
    """Learn a site from its rounds."""
    require_trainer("trainer train")
    from trainer import api

    names = [name.strip() for name in rounds.split(",") if name.strip()]
    spec = api.train(site, out, recipe, rounds=names, seed=seed, scan=scan).spec
    print(f"Wrote {out}. On points held out, the mean error is {spec.held_out_error_m:.2f} m", end=" ")
    print(f"(always answering the centre: {spec.centre_error_m:.2f} m{'; simulated' if spec.site.simulated else ''}).")


def export(
    model: Annotated[Path, typer.Argument(help="A folder from `trainer train`.")],
    out: Annotated[Path, typer.Option(help="The bundle's file.")],
    scan: Annotated[Path | None, typer.Option(help="A folder with a scan of the room as it is now.")] = None,
    support: Annotated[Path | None, typer.Option(help="A points.csv of the support points, if known.")] = None,
) -> None:
    """Make the bundle for an edge box, and suggest where to take its support points."""
    require_trainer("trainer export")
    import logging

    from edge.site import points_csv
    from trainer import api

    spec = api.export(model, out, scan, support).spec
    logging.getLogger(__name__).info("Wrote %s. `edge survey` will suggest these support points:", out)
    print(points_csv(spec.suggested_points), end="")
