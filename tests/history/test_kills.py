"""A few of the kills of `make kills`. kills.py holds the checks, in a process that is safe to fork."""

import json
import os
import subprocess
import sys
from pathlib import Path


def test_kills_during_events_history_and_restore_lose_nothing():
    line, environment = [sys.executable, "-m", "tests.history.kills", "15"], os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(line, capture_output=True, text=True, cwd=Path(__file__).parents[2], env=environment)
    assert result.returncode == 0, result.stderr
    events, restores = map(json.loads, result.stdout.splitlines())
    assert events["events"] > 0
    assert restores["unpacking"] and restores["moving in"]
