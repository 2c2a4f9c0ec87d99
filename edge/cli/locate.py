"""`edge locate`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import JsonOption, StateOption

log = logging.getLogger(__name__)


def locate(
    survey: Annotated[Path, typer.Argument(help="A survey. Its points need no coordinates.")],
    state: StateOption,
    as_json: JsonOption = False,
) -> None:
    """Give one position for each point of a survey, and the error where it has coordinates."""
    import json
    from statistics import mean, median

    from edge import api

    located = api.locate(survey, state)
    width = max(5, *(len(each.point) for each in located))
    if not as_json:
        print(f"{'point':{width}}        x        y  accuracy_m  error_m  quality        zone")
    for each in located:
        if as_json:
            print(
                json.dumps({key: value for key, value in vars(each).items() if key != "error_m" or value is not None})
            )
        else:
            error = "" if each.error_m is None else f"{each.error_m:.2f}"
            place = f"{each.x:8.2f} {each.y:8.2f} {each.accuracy_m:11.2f} {error:>8}"
            print(f"{each.point:{width}} {place}  {each.quality:14} {each.zone or ''}".rstrip())
    if known := [(each.error_m, each.accuracy_m) for each in located if each.error_m is not None]:
        errors_m, held = [error_m for error_m, _ in known], mean(error_m <= radius_m for error_m, radius_m in known)
        summary = f"Mean error {mean(errors_m):.2f} m, median {median(errors_m):.2f} m, over {len(known)} points"
        (log.info if as_json else print)(f"{summary}; {held:.0%} lie within their accuracy_m.")
