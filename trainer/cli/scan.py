"""`trainer scan`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import JsonOption


def scan(
    file: Annotated[Path, typer.Argument(help="A PLY, PCD, PTS, XYZ, PTX, E57, LAS or LAZ file.")],
    as_json: JsonOption = False,
) -> None:
    """Describe a point cloud: its valid points, their bounds in its own frame and units, and its material labels.

    Example: trainer scan my-site/support/scan.ply
    """
    from trainer.scan import describe_cloud

    summary = describe_cloud(file)
    if as_json:
        print(json.dumps(summary._asdict()))
        return
    print(f"points     {summary.points}")
    for name, corner in (("min", summary.min), ("max", summary.max)):
        print(f"{name:11}" + "  ".join(f"{value:.4f}" for value in corner))
    labels = ", ".join(f"{label}: {count} points" for label, count in summary.materials.items())
    print(f"materials  {labels or 'not labelled'}")
