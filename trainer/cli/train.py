"""`trainer train` and `trainer export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.extras import require_extra
from trainer.cli.options import DeviceOption, ScanOption, listed, without_unset

_OWN = "the recipe's"


def train(
    site: Annotated[Path, typer.Argument(help="A folder with site.toml and rounds/.")],
    out: Annotated[Path, typer.Option(help="The model's folder.")],
    rounds: Annotated[str, typer.Option(help="Names, separated by commas.", show_default="all")] = "",
    recipe: Annotated[str, typer.Option(help="default, or paper.")] = "default",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    scan: ScanOption = True,
    offsets: Annotated[
        Literal["diffusion", "mlp", "none"] | None, typer.Option(help="Their generator.", show_default=_OWN)
    ] = None,
    iterations: Annotated[int | None, typer.Option(min=0, help="Of the outer loop.", show_default=_OWN)] = None,
    tasks: Annotated[int | None, typer.Option(min=1, help="Per iteration.", show_default="one per process")] = None,
    fold: Annotated[
        int | None, typer.Option(min=1, max=4096, help="Of the generator; 1 is the paper's.", show_default=_OWN)
    ] = None,
    device: DeviceOption = "auto",
    resume: Annotated[bool, typer.Option(help="Go on from the checkpoint of an interrupted run.")] = True,
    bundle: Annotated[Path | None, typer.Option(help="Also export to this file, with the last round's scan.")] = None,
) -> None:
    """Learn a site from its rounds: strolls, surveys of points, and days.

    Example: trainer train my-site --out my-model

    On two GPUs: torchrun --nproc-per-node 2 --no-python trainer train my-site --out my-model
    """
    require_extra("trainer train", "trainer")
    from edge.site import list_rounds
    from trainer import api
    from trainer.meta.devices import launched
    from trainer.scan import find_scan

    changes = without_unset(
        rounds=listed(rounds), seed=seed, scan=scan, offsets=offsets, generator=without_unset(fold=fold)
    )
    meta = without_unset(iterations=iterations, tasks=tasks, device=device)
    model = api.train(site, out, recipe, resume=resume, meta=meta, **changes)
    if launched()[0] > 0:
        return
    spec, last = model.spec, list_rounds(site)[model.settings.rounds[-1]]
    how = "The model is unsurveyed: its estimated" if spec.unsurveyed else "On points or stretches held out, the"
    print(f"Wrote {out}. {how} mean error is {spec.held_out_error_m:.2f} m", end=" ")
    print(f"(always answering the centre: {spec.centre_error_m:.2f} m{'; simulated' if spec.site.simulated else ''}).")
    if bundle:
        api.export(out, bundle, last if scan and find_scan(last) else None)


def export(
    model: Annotated[Path, typer.Argument(help="A folder from `trainer train`.")],
    out: Annotated[Path, typer.Option(help="The bundle's file.")],
    scan: Annotated[Path | None, typer.Option(help="A folder with a scan of the room as it is now.")] = None,
    support: Annotated[Path | None, typer.Option(help="A points.csv of the support points, if known.")] = None,
    devices: Annotated[bool, typer.Option(help="Include the devices' names and addresses, for a new box.")] = True,
) -> None:
    """Make the bundle for an edge box, and suggest where to take its support points."""
    require_extra("trainer export", "trainer")
    import logging

    from edge.site import points_csv
    from trainer import api

    spec = api.export(model, out, scan, support, devices=devices).spec
    logging.getLogger(__name__).info("Wrote %s, with the support points that `edge survey --support` will offer.", out)
    print(points_csv(spec.suggested_points), end="")
