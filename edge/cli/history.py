"""`edge history`."""

import math
import signal
import sys
from typing import Annotated

import typer

from edge.cli.options import JsonOption, StateOption
from edge.errors import UserError


def history(
    state: StateOption,
    device: Annotated[str | None, typer.Argument(help="An enrolled device.", show_default="all")] = None,
    since: Annotated[str | None, typer.Option(help="A date, a time such as 2027-01-31T18:30, or today.")] = None,
    until: Annotated[str | None, typer.Option(help="The same. A date counts in full.")] = None,
    totals: Annotated[bool, typer.Option("--totals", help="Sum the visits for each device and zone.")] = False,
    as_json: JsonOption = False,
    on: Annotated[bool, typer.Option("--on", help="Start keeping a history.")] = False,
    keep_days: Annotated[float | None, typer.Option(help="With --on: for how long.", show_default="30")] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop, and delete all of it.")] = False,
) -> None:
    """Print who was in which zone and for how long, as CSV. The history is off until it is switched on.

    For example: edge history phone --since yesterday --totals
    """
    from edge.history import export
    from edge.history.store import USUAL_KEEP_DAYS, History

    kept = History(state)
    if (on or off) and (on == off or device or since or until or totals):
        raise UserError("--off" if off else "--on", "this is for the whole history", "Give it alone.")
    if keep_days is not None and not on:
        raise UserError("--keep-days", "this goes with --on", f"Run: edge history --on --keep-days {keep_days:g}")
    if off:
        kept.switch_off()
        print("The history is off, and deleted.")
    elif on:
        kept.switch_on((kept.keep_days or USUAL_KEEP_DAYS) if keep_days is None else keep_days)
        print(f"The history is on, and is kept for {kept.keep_days:g} days. Tell those whose devices are enrolled.")
    else:
        from_s = export.parse_time("--since", since) if since else 0
        to_s = export.parse_time("--until", until, day_s_end=True) if until else math.inf
        if to_s <= from_s:
            raise UserError("--until", "this is not after --since", "Swap the two.")
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as for `| head`
        visits = kept.each_visit(device, from_s, to_s)
        rows = export.total_rows(visits) if totals else export.visit_rows(visits)
        export.write_rows(sys.stdout, export.TOTAL_COLUMNS if totals else export.VISIT_COLUMNS, rows, as_json=as_json)
