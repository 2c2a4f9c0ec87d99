"""The box learns from its diary, in a process of its own: `python -m edge.learning.unattended STATE MODEL < DAY`."""

import datetime
import io
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.errors import UserError
from edge.fingerprint.samples import Samples
from edge.learning.log import Lesson, note_lesson
from edge.learning.refit import refit_to_day
from edge.model.state import State


def day_bytes(day: Samples) -> bytes:
    np.savez(file := io.BytesIO(), allow_pickle=False, **vars(day))
    return file.getvalue()


def learn(state: State, model_name: str, day: Samples) -> Lesson:
    """From a day that was aligned to the model of this name. A better model is activated, and the outcome noted."""
    entry, activated = state.active(), False
    try:
        if entry.name != model_name:
            raise UserError(state.folder, "another model was activated meanwhile", "The box starts over with that.")
        known, active = state.surveyed(entry), state.model(entry)
        refit = refit_to_day(active, known, replace(day, features=day.features.astype(np.float32)), active.alignment)
        if refit.better:
            entry, activated = state.save_refit(refit.model, entry, automatic=True), True
        words = refit.words
    except UserError as error:
        words = f"Nothing was learned: {error.cause}. {error.fix}"
    lesson = Lesson(date=datetime.date.today(), activated=activated, model=entry.name, words=words)
    note_lesson(state.folder, lesson)
    return lesson


def main() -> None:
    os.nice(19)
    with suppress(OSError):  # if memory runs out, this is to go before the locator
        Path("/proc/self/oom_score_adj").write_text("1000")
    day = Samples(**np.load(io.BytesIO(sys.stdin.buffer.read()), allow_pickle=False))
    print(learn(State(sys.argv[1]), sys.argv[2], day).words)


if __name__ == "__main__":
    main()
