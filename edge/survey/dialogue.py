"""`edge survey` as a conversation, one point at a time."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator

from edge.capture.reader import CaptureReader
from edge.errors import UserError
from edge.model.state import State
from edge.site import PointRow, load_site
from edge.site.limits import LEAST_POINTS
from edge.survey.asking import ask, ask_or_quit, confirmed, place_in_words, typed_place
from edge.survey.attempt import Progress
from edge.survey.listening import listening
from edge.survey.planning import Kind
from edge.survey.surveyor import Surveyor

log = logging.getLogger(__name__)

_CHOICES = "r [POINT] redoes, X Y is another place, q quits."


def survey_points(state: State, surveyor: Surveyor, kind: Kind, floor: str | None) -> bool:
    """The whole conversation. Returns whether the survey has enough to be used."""
    with listening(state, load_site(state.site_file), surveyor.device) as reader:
        resumed = f"Resuming {surveyor.folder.name}, of which {len(surveyor.done)} points are saved. "
        print(
            f"{resumed if surveyor.done else ''}Hold {surveyor.device} still at each point, and keep it transmitting."
        )
        if surveyor.skipped:
            print(f"Skipped before: {', '.join(sorted(surveyor.skipped))}. r POINT records one.")
        _guide(surveyor, reader, floor)
    if not surveyor.done:
        print("No point was recorded.")
        return False
    print(f"Survey: {surveyor.folder} has {len(surveyor.done)} of {len(surveyor.plan)} points.", end=" ")
    if not (enough := kind == "support" or len(surveyor.done) >= LEAST_POINTS):
        print(f"Record at least {LEAST_POINTS} before you train.")
    return enough


def _guide(surveyor: Surveyor, reader: CaptureReader, floor: str | None) -> None:
    """Until the installer ends it. Ctrl-C loses only the point being recorded.

    A typed place is on `floor`, or else on that of the next or the last point.
    """
    with contextlib.suppress(KeyboardInterrupt):
        while (answer := ask(_question(surveyor))) is not None and (answer or surveyor.next_point()):
            try:
                if point := _chosen(surveyor, answer, floor):
                    _record(surveyor, reader, point)
            except UserError as error:
                print(f"Not saved: {error.cause}. {error.fix}")


def _question(surveyor: Surveyor) -> str:
    if (point := surveyor.next_point()) is None or point.xy_m is None:
        return f"No point is left. Enter ends, {_CHOICES}"
    place, count = place_in_words(point.xy_m, point.floor), f"{surveyor.plan.index(point) + 1} of {len(surveyor.plan)}"
    return f"Next: {point.name} at {place} ({count}). Enter records, s skips, {_CHOICES}"


def _chosen(surveyor: Surveyor, answer: str, floor: str | None) -> PointRow | None:
    """The point to record now, if any."""
    word, _, name = answer.partition(" ")
    if not answer:
        return surveyor.next_point()
    if xy_m := typed_place(answer):
        near = surveyor.next_point() or next(reversed(surveyor.done.values()), None)
        floor = floor or (near.floor if near else None)
        return surveyor.add_point(*xy_m, floor) if confirmed(surveyor.doubt_about(xy_m, floor)) else None
    if answer.lower() in ("s", "skip") and (point := surveyor.next_point()):
        surveyor.skip(point.name)
        return None
    if word.lower() in ("r", "redo") and (name or surveyor.attempt or surveyor.done):
        last = surveyor.attempt.point.name if surveyor.attempt else next(reversed(surveyor.done), "")
        return surveyor.point(name or last)
    raise UserError("the answer", f"{answer!r} is none of the choices", "Give a place as 1.5 2.4, in metres.")


def _record(surveyor: Surveyor, reader: CaptureReader, point: PointRow) -> None:
    while True:
        *_, progress = _shown(surveyor.record(point, reader.poll))
        if progress.state != "done":
            down = {name: link.problem for name in progress.short if (link := reader.link(name)).state == "down"}
            words = "no receiver can be read." if len(down) == len(progress.frames) else progress.in_words()
            print(words if progress.state == "missing" else f"Not saved: {words}")
            for receiver, problem in down.items():
                print(f"  {receiver}: {problem}")
        if progress.state == "missing":
            answer = ask_or_quit(f"Keep {point.name} as it is? Enter keeps, r records it again, n drops it.")
            if answer in ("r", "redo"):
                continue
            if answer not in ("", "y", "yes", "k", "keep"):
                print("Not saved.")
                return
            surveyor.keep()
        if progress.state in ("done", "missing"):
            bell = "\a" if sys.stdout.isatty() else ""  # the installer is across the room
            print(f"Saved {point.name}: {_counts(progress)} frames.{bell} {progress.remark}".rstrip())
        return


def _shown(steps: Iterator[Progress]) -> Iterator[Progress]:
    """Yields the last, and shows the others: as bars in a terminal, else as a line a second."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
    from rich.progress import Progress as Bars

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Bars(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bars:
        log_at_s = time.monotonic() + 1
        for progress in steps:
            tasks = bars.task_ids or [bars.add_task(name, total=progress.needed) for name in progress.frames]
            for task, count in zip(tasks, progress.frames.values(), strict=True):
                bars.update(task, completed=count)
            if progress.state != "recording":
                yield progress
            elif bars.disable and time.monotonic() >= log_at_s:
                log_at_s += 1
                log.info("%s of %d frames", _counts(progress), progress.needed)


def _counts(progress: Progress) -> str:
    return ", ".join(f"{receiver} {count}" for receiver, count in progress.frames.items())
