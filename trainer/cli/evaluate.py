"""`trainer evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.cli.options import JsonOption
from edge.extras import require_extra
from trainer.cli.options import DeviceOption, ScanOption, listed, without_unset

_METHODS = (
    "all, or some of centre, centroid, ri, knn, knn-tuned, knn-phase, transloc, confi, metaloc, noenv, nodiff, "
    "envcoloc, envcoloc-bundle, default, and your own as FILE.py:FUNCTION."
)


def evaluate(
    site: Annotated[Path, typer.Argument(help="A folder with site.toml and rounds/.")],
    out: Annotated[Path, typer.Option(help="A folder for the report and the results.")],
    rounds: Annotated[str, typer.Option(help="To train on.", show_default="all but the target")] = "",
    target: Annotated[str, typer.Option(help="The round to adapt and test on.", show_default="the last")] = "",
    methods: Annotated[str, typer.Option(help=_METHODS)] = "default,centre",
    protocol: Annotated[
        Literal["whole-room", "sub-region", "both"], typer.Option(help="Where a task's points lie.")
    ] = "whole-room",
    support: Annotated[str, typer.Option(help="Numbers of support points.", show_default="0,10")] = "",
    queries: Annotated[
        int | None, typer.Option(min=1, help="Per task.", show_default="all; 20 of a sub-region")
    ] = None,
    seeds: Annotated[str, typer.Option(help="Each draws its own tasks.", show_default="0,1,2")] = "",
    draws: Annotated[int, typer.Option(min=1, help="Tasks for each seed and support size.")] = 10,
    retrain: Annotated[bool, typer.Option("--retrain", help="Train anew for each seed, not once.")] = False,
    folds: Annotated[
        int | None,
        typer.Option(min=1, help="Parts of the places, each held out in turn.", show_default="5 if places are shared"),
    ] = None,
    iterations: Annotated[
        int | None, typer.Option(min=0, help="Of the outer loop.", show_default="the recipe's")
    ] = None,
    scan: ScanOption = True,
    device: DeviceOption = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Keep the methods that an earlier run finished.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier report in --out.")] = False,
    predictions: Annotated[
        list[Path] | None, typer.Option(metavar="CSV", help="A table of your own answers; repeatable.")
    ] = None,
    export: Annotated[bool, typer.Option("--export", help="Also write the features and labels.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure how accurate a site is and where it is weak, or compare methods. Lists are separated by commas.

    Example: trainer evaluate my-site --out my-report

    The paper's: trainer evaluate my-site --out tables --methods all --protocol both --support 1,5,10,30 --folds 1
    """
    require_extra("trainer evaluate", "trainer")
    import json

    from trainer import api
    from trainer.evaluate.wording import in_words

    lists = {"rounds": rounds, "methods": methods, "support": support, "seeds": seeds}
    options = without_unset(
        target=target, queries=queries, draws=draws, retrain=retrain, folds=folds, iterations=iterations
    )
    options |= {name: listed(text) for name, text in lists.items()}
    protocols = ["whole-room", "sub-region"] if protocol == "both" else [protocol]
    options |= {"predictions": predictions or (), "export": export, "resume": resume, "overwrite": overwrite}
    results = api.evaluate(site, out, protocols=protocols, scan=scan, device=device, **options)
    print(json.dumps(results.as_json()) if as_json else f"{in_words(results)}\nThe report is {out / 'report.html'}")
