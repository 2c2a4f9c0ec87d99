"""`edge locate`."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.cli.options import JsonOption, StateOption

if TYPE_CHECKING:
    from edge.tracking.points import Located

log = logging.getLogger(__name__)

LIMIT_MISSED_EXIT = 3


def _metres(text: str) -> float:
    if not 0 < (length_m := float(text.replace(",", ".").removesuffix("m"))) < math.inf:
        raise typer.BadParameter("give a length in metres, such as 0.5")
    return length_m


def _share(text: str) -> float:
    """95, 95% and 0.95 are the same: nobody asks for under one in a hundred."""
    if not 0 <= (number := float(text.replace(",", ".").removesuffix("%"))) <= 100:
        raise typer.BadParameter("give a percentage, such as 95")
    return round(number / 100, 10) if number > 1 or text.endswith("%") else number


def _at_most(what: str) -> Any:
    return typer.Option(parser=_metres, metavar="METRES", help=f"Fail if the {what} is larger.")


def _at_least(what: str) -> Any:
    return typer.Option(parser=_share, metavar="PERCENT", help=f"Fail if {what}.")


def locate(
    survey: Annotated[Path, typer.Argument(help="Points, a stroll, or a recording with truth.csv.")],
    state: StateOption,
    as_json: JsonOption = False,
    report: Annotated[Path | None, typer.Option(metavar="DIR", help="Write an acceptance report here.")] = None,
    max_mean: Annotated[float | None, _at_most("mean error")] = None,
    max_median: Annotated[float | None, _at_most("median error")] = None,
    max_p90: Annotated[float | None, _at_most("90th percentile")] = None,
    max_p95: Annotated[float | None, _at_most("95th percentile")] = None,
    min_floor: Annotated[float | None, _at_least("fewer name the right floor")] = None,
    min_zone: Annotated[float | None, _at_least("fewer name the right zone")] = None,
    min_coverage: Annotated[float | None, _at_least("fewer lie within their radius")] = None,
    min_located: Annotated[float | None, _at_least("less of a recording's time has positions")] = None,
) -> None:
    """Locate each point of a survey, and test the installed model where the truth is known.

    A missed limit gives the exit code 3.

    Example: edge locate check --report handover --max-p90 1.0 --min-zone 95
    """
    import json
    from dataclasses import asdict

    from edge import api
    from edge.acceptance.report import in_words
    from edge.acceptance.verdict import FIGURES
    from edge.site import is_recording

    given = max_mean, max_median, max_p90, max_p95, min_floor, min_zone, min_coverage, min_located
    limits = {name: limit for name, limit in zip(FIGURES, given, strict=True) if limit is not None}
    if not (report or limits or is_recording(survey)):
        _list(api.locate(survey, state), as_json)
        return
    verdict = api.accept(survey, state, report, limits)
    if verdict.trial.points:
        _list(verdict.trial.points, as_json, summary=False)
    elif as_json:
        for answer in verdict.trial.answers:
            print(json.dumps({"device" if key == "name" else key: value for key, value in asdict(answer).items()}))
    where = f"\nThe report is {report / 'report.html'}" if report else ""
    (log.info if as_json else print)(in_words(verdict) + where)
    if verdict.passed is False:
        raise typer.Exit(LIMIT_MISSED_EXIT)


def _list(located: Sequence[Located], as_json: bool, *, summary: bool = True) -> None:
    import json
    from statistics import mean, median

    width = max(5, *(len(each.point) for each in located))
    has_floors = any(each.floor for each in located)
    if not as_json:
        print(f"{'point':{width}}        x        y  accuracy_m  error_m  quality        {'floor, ' * has_floors}zone")
    for each in located:
        if as_json:
            print(
                json.dumps({key: value for key, value in vars(each).items() if key != "error_m" or value is not None})
            )
        else:
            error = "" if each.error_m is None else f"{each.error_m:.2f}"
            place = f"{each.x:8.2f} {each.y:8.2f} {each.accuracy_m:11.2f} {error:>8}"
            room = ", ".join(filter(None, (each.floor, each.zone)))
            print(f"{each.point:{width}} {place}  {each.quality:14} {room}".rstrip())
    if summary and (known := [(each.error_m, each.accuracy_m) for each in located if each.error_m is not None]):
        errors_m, held = [error_m for error_m, _ in known], mean(error_m <= radius_m for error_m, radius_m in known)
        text = f"Mean error {mean(errors_m):.2f} m, median {median(errors_m):.2f} m, over {len(known)} points"
        (log.info if as_json else print)(f"{text}; {held:.0%} lie within their accuracy_m.")
