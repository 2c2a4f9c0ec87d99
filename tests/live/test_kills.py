"""`kill -9` in the middle of every kind of write. kills.py holds the checks, in a process that is safe to fork."""

import json
import os
import subprocess
import sys
from pathlib import Path


def outcomes(*arguments):
    line, environment = (
        [sys.executable, "-m", "tests.live.kills", *arguments],
        os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    result = subprocess.run(line, capture_output=True, text=True, cwd=Path(__file__).parents[2], env=environment)
    assert result.returncode == 0, result.stderr
    counts = json.loads(result.stdout)
    assert sum(counts.values()) == 100
    return {outcome for outcome, count in counts.items() if count}


def test_install_and_adapt_leave_the_old_or_the_new_model_whole(trained, state):
    assert outcomes("models", state, trained.bundle) == {"install: old", "install: new", "adapt: old", "adapt: new"}


def test_a_survey_keeps_its_finished_points_whole(state):
    assert outcomes("points", state) == {"add: old", "add: new", "redo: old", "redo: new"}
