"""From a box's own rounds to a running model. The trainer runs as a command, so that its memory is given back."""

import shutil
import subprocess
import sys
from pathlib import Path

from edge.errors import ChildError, UserError
from edge.extras import has_extra, missing_extra
from edge.model.bundle import read_bundle
from edge.model.state import State
from edge.site import SurveyNotes

_CLEARLY_WORSE, _CHANCE_M = 1.5, 0.15
_MUCH_LARGER = 2.0


def has_trainer() -> bool:
    return _trainer() is not None and has_extra("trainer")


def train_and_install(state: State) -> str:
    """Train on every round in the state folder, and activate the result. Returns the model's name."""
    if not has_trainer():
        raise missing_extra("edge train", "trainer")
    if not (state.folder / "rounds").is_dir():
        raise UserError(state.folder, "no round has been recorded", "Run `edge survey` first.")
    model, bundle = state.folder / "trained/model", state.folder / "trained/site.bundle"
    _train(state.folder, "--out", model, "--bundle", bundle)
    check_not_worse(state, bundle)
    return state.install(bundle)[0].name


def check_not_worse(state: State, bundle: Path) -> None:
    """Refuse a bundle that is clearly worse than the active one, as long as that still fits the site."""
    try:
        active = state.base_model(state.active()).spec
    except UserError:
        return  # there is none, or it is damaged
    new = read_bundle(bundle).spec
    outdated = (
        SurveyNotes.today(active.site).changes_since(new.site) or active.site.receivers.keys() - new.site.receivers
    )
    new_m2, active_m2 = (spec.inside_cells * spec.cell_m**2 for spec in (new, active))
    if outdated or new_m2 > _MUCH_LARGER * active_m2:  # a larger floor has larger errors
        return
    if new.held_out_error_m > _CLEARLY_WORSE * active.held_out_error_m + _CHANCE_M:
        how = f"is {new.held_out_error_m:.2f} m off on points held out, against {active.held_out_error_m:.2f} m"
    elif _MUCH_LARGER * new_m2 < active_m2:
        how = f"covers {new_m2:.0f} m², against {active_m2:.0f} m²"
    else:
        return
    cause = f"the new model is clearly worse, so the active one stays: it {how}"
    fix = f"Check the latest round, or survey more points. To use it all the same, run `edge install {bundle}`."
    raise UserError(state.folder / "rounds", cause, fix)


def _trainer() -> str | None:
    return shutil.which("trainer", path=Path(sys.executable).parent) or shutil.which("trainer")


def _train(*arguments: object) -> None:
    """Its progress is passed on as it comes, and its refusal becomes ours."""
    # Positions come first, and it must not outlive a command that is killed.
    line = ["setpriv", "--pdeathsig", "KILL", "nice", str(_trainer()), "train", *map(str, arguments)]
    with ChildError() as error:
        error.check("trainer train", subprocess.call(line, stdout=sys.stderr, **error.options))
