"""`edge survey` as a conversation: one line is asked on standard output, and one is read in answer."""

import contextlib
import logging
import re
import sys
import time
from collections.abc import Iterator

from edge.capture.reader import CaptureReader
from edge.errors import UserError
from edge.site import PointRow
from edge.survey.attempt import Progress
from edge.survey.planning import Unfinished
from edge.survey.surveyor import Surveyor

log = logging.getLogger(__name__)

_CHOICES = "r [POINT] redoes, X Y is another place, q quits."
_NUMBER = r"-?\d+(?:[.,]\d+)?"
_PLACE = re.compile(rf"({_NUMBER})(?:[,;]?\s+|;)({_NUMBER})")


def guide(surveyor: Surveyor, reader: CaptureReader) -> None:
    """Until the installer ends it. Ctrl-C loses only the point being recorded."""
    with contextlib.suppress(KeyboardInterrupt):
        while (answer := _ask(_question(surveyor))) is not None and (answer or surveyor.next_point()):
            try:
                if point := _chosen(surveyor, answer):
                    _record(surveyor, reader, point)
            except UserError as error:
                print(f"Not saved: {error.cause}. {error.fix}")


def wants_to_resume(begun: Unfinished) -> bool:
    """For a survey of another day, only the installer knows whether the room is still the same."""
    when = f"on {begun.date}" if begun.date else "earlier"
    answer = _ask(f"{begun.name} was begun {when}, and has {begun.left} points left. Enter starts anew, r resumes it.")
    if answer is None:
        raise KeyboardInterrupt
    return answer.lower() in ("r", "resume")


def _question(surveyor: Surveyor) -> str:
    if (point := surveyor.next_point()) is None or point.xy_m is None:
        return f"No point is left. Enter ends, {_CHOICES}"
    place, count = "x={:.2f} y={:.2f}".format(*point.xy_m), f"{surveyor.plan.index(point) + 1} of {len(surveyor.plan)}"
    return f"Next: {point.name} at {place} ({count}). Enter records, s skips, {_CHOICES}"


def _ask(question: str) -> str | None:
    """None to quit."""
    print(question, flush=True)
    line = sys.stdin.readline()
    return None if not line or line.strip().lower() in ("q", "quit") else line.strip()


def _chosen(surveyor: Surveyor, answer: str) -> PointRow | None:
    """The point to record now, if any."""
    word, _, name = answer.partition(" ")
    if not answer:
        return surveyor.next_point()
    if place := _PLACE.fullmatch(answer):
        return surveyor.add_point(*(float(number.replace(",", ".")) for number in place.groups()))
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
            print(progress.in_words() if progress.state == "missing" else f"Not saved: {progress.in_words()}")
            for receiver in progress.short:
                if (link := reader.link(receiver)).state == "down":
                    print(f"  {receiver}: {link.problem}")
        if progress.state == "missing":
            answer = _ask(f"Keep {point.name} as it is? Enter keeps, r records it again, n drops it.")
            if answer is None:
                raise KeyboardInterrupt
            if answer.lower() in ("r", "redo"):
                continue
            if answer.lower() not in ("", "y", "yes", "k", "keep"):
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
