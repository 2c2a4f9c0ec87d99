"""What came of the box's last attempt to learn by itself."""

import datetime
from pathlib import Path

from edge.files import write_atomically
from edge.settings import Settings

LESSON_FILE = "learning.json"


class Lesson(Settings):
    """`model` is the one that was active afterwards."""

    date: datetime.date
    activated: bool
    model: str
    words: str


def last_lesson(state_folder: Path) -> Lesson | None:
    try:
        return Lesson.model_validate_json((state_folder / LESSON_FILE).read_bytes())
    except OSError, ValueError:
        return None


def note_lesson(state_folder: Path, lesson: Lesson) -> None:
    write_atomically(state_folder / LESSON_FILE, lesson.model_dump_json().encode())
