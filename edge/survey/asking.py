"""What the conversations in a terminal share: one line is asked on standard output, and one is read in answer."""

import re
import sys

from edge.survey.places import Place
from edge.survey.planning import Unfinished

_NUMBER = r"-?\d+(?:[.,]\d+)?"
_PLACE = re.compile(rf"({_NUMBER})(?:[,;]?\s+|;)({_NUMBER})")


def ask(question: str) -> str | None:
    """None to quit."""
    print(question, flush=True)
    line = sys.stdin.readline()
    return None if not line or line.strip().lower() in ("q", "quit") else line.strip()


def ask_or_quit(question: str) -> str:
    """In lower case."""
    if (answer := ask(question)) is None:
        raise KeyboardInterrupt
    return answer.lower()


def confirmed(doubt: str | None) -> bool:
    return not doubt or ask_or_quit(f"Are you sure? That is, {doubt}. y takes it, Enter drops it.") in ("y", "yes")


def wants_to_resume(begun: Unfinished, parts: str) -> bool:
    """For a survey of another day, only the installer knows whether the room is still the same."""
    when, left = (
        f"on {begun.date}" if begun.date else "earlier",
        f", and has {begun.left} {parts} left" * bool(begun.left),
    )
    return ask_or_quit(f"{begun.name} was begun {when}{left}. Enter starts anew, r resumes it.") in ("r", "resume")


def typed_place(text: str) -> Place | None:
    """From "1.5 2.4", or with decimal commas."""
    if not (match := _PLACE.fullmatch(text.strip())):
        return None
    return float(match[1].replace(",", ".")), float(match[2].replace(",", "."))


def place_in_words(xy_m: Place, floor: str | None = None) -> str:
    return "x={:.2f} y={:.2f}".format(*xy_m) + (f" on {floor}" if floor else "")
