"""From a box's own rounds to a running model. The trainer runs as a command, so that its memory is given back."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from edge.errors import UserError, missing_extra
from edge.model.state import State
from edge.site import list_rounds


def has_trainer() -> bool:
    return _trainer() is not None and all(find_spec(package) for package in ("torch", "onnx", "onnxscript"))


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
    refusal: list[str] = []
    result = sys.stderr if arguments[0] == "train" else subprocess.DEVNULL
    with subprocess.Popen(line, stdout=result, stderr=subprocess.PIPE, text=True) as process:
        for said in process.stderr or ():
            if refusal or said.startswith("error: "):
                refusal.append(said.removeprefix("error: ").strip())
            else:
                sys.stderr.write(said)
    if process.returncode:
        cause, *fix = refusal or [f"it ended with code {process.returncode}", "Check the free memory and disk space."]
        raise UserError(f"trainer {arguments[0]}", cause.rstrip("."), " ".join(fix))
