"""Runs the installed commands as a user would."""

import subprocess
import sys
from pathlib import Path


def command_line(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def run(name, *arguments):
    """Standard output of a command that must succeed."""
    result = subprocess.run(command_line(name, *arguments), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(name, *arguments):
    """The message of a command that must fail cleanly."""
    result = subprocess.run(command_line(name, *arguments), capture_output=True, text=True)
    assert result.returncode != 0, result.stdout
    assert "Traceback" not in result.stderr, result.stderr
    return result.stderr
