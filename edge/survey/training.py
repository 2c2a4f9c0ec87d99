"""From a box's own rounds to a running model. The trainer runs as a command, so that its memory is given back."""

import shutil
import subprocess
import sys
from pathlib import Path

from edge.errors import ChildError, UserError
from edge.extras import has_extra, missing_extra
from edge.model.state import State
from edge.site import list_rounds


def has_trainer() -> bool:
    return _trainer() is not None and has_extra("trainer")


def train_and_install(state: State) -> str:
    """Train on every round in the state folder, and activate the result. Returns the model's name."""
    if not has_trainer():
        raise missing_extra("edge train", "trainer")
    if not (state.folder / "rounds").is_dir():
        raise UserError(state.folder, "no round has been recorded", "Run `edge survey` first.")
    newest = list(list_rounds(state.folder).values())[-1]
    model, bundle = state.folder / "trained/model", state.folder / "trained/site.bundle"
    _run("train", state.folder, "--out", model)
    _run("export", model, "--out", bundle, *(["--scan", newest] if (newest / "markers.csv").exists() else []))
    return state.install(bundle)[0].name


def _trainer() -> str | None:
    return shutil.which("trainer", path=Path(sys.executable).parent) or shutil.which("trainer")


def _run(*arguments: object) -> None:
    """Its progress is passed on as it comes, and its refusal becomes ours."""
    # Positions come first.
    line = ["nice", str(_trainer()), *map(str, arguments)]
    output = sys.stderr if arguments[0] == "train" else subprocess.DEVNULL
    with ChildError() as error:
        error.check(f"trainer {arguments[0]}", subprocess.call(line, stdout=output, **error.options))
