"""The recipes by name, and training with one."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from edge.arrays import Floats
from edge.errors import UserError
from edge.importing.clocks import load_round
from edge.model.arrays import ModelArrays
from edge.settings import validate_settings
from edge.site.provenance import point_digests
from trainer.default import recipe as default
from trainer.labels import vetted
from trainer.meta.devices import choose_device, launched, process_group
from trainer.model import TrainedModel, TrainSettings, check_model_folder, save_model
from trainer.paper import recipe as paper
from trainer.rounds import SiteData, read_site
from trainer.scan import Scan

log = logging.getLogger(__name__)

CHECKPOINTS = ".checkpoints"
_ENOUGH_TO_JUDGE = 30  # places


class Recipe(Protocol):
    """A module that chooses the features, the network and the tasks."""

    EXTRACTOR: str
    SETTINGS: TrainSettings

    def fit(self, data: SiteData, settings: TrainSettings) -> TrainedModel: ...

    def deployed_arrays(self, model: TrainedModel, scan: Scan | None) -> ModelArrays:
        """The bundle's arrays, for a deployment with this scan."""

    def condition(self, model: TrainedModel, arrays: ModelArrays, scan: Scan, xy_m: Floats) -> Floats:
        """The generator's Y (n, descriptor size) for support points (n, 2), given the deployed arrays."""


RECIPES: dict[str, Recipe] = {"default": default, "paper": paper}


def recipe_settings(recipe: str = "default", **changes: Any) -> TrainSettings:
    """A recipe's settings, with some changed. A table is merged, as in `meta={"iterations": 300}`."""
    if recipe not in RECIPES:
        raise UserError("--recipe", f"there is no recipe {recipe!r}", f"Choose from {', '.join(RECIPES)}.")
    table = RECIPES[recipe].SETTINGS.model_dump()
    for key, value in changes.items():
        table[key] = table[key] | value if isinstance(value, dict) and key in table else value
    return validate_settings(table, TrainSettings, "the training settings")


def train(
    site: Path | str, out: Path | str, recipe: str = "default", *, resume: bool = True, **changes: Any
) -> TrainedModel:
    """Train on a site's folder, and save the model in `out`. Any of `TrainSettings` may be changed by keyword.

    A run that was interrupted goes on from its checkpoint in `out`, if the data and the settings are the same.
    Under torchrun, the processes share each iteration's tasks, and the first one saves.
    """
    (rank, processes), out = launched(), Path(out)
    if processes > 1:
        changes["meta"] = {"tasks": processes} | changes.get("meta", {})
    settings = recipe_settings(recipe, **changes)
    device = choose_device(settings.meta.device)
    check_model_folder(out)
    data = read_site(site, RECIPES[recipe].EXTRACTOR, settings.rounds, scans=settings.scan)
    judged = data if recipe == "default" else read_site(site, default.EXTRACTOR, _names(data), scans=False)
    data = vetted(data, judged)
    checkpoints = out / CHECKPOINTS / data.digest(settings.model_dump_json())
    if rank == 0:
        if not resume:
            shutil.rmtree(checkpoints, ignore_errors=True)
        elif checkpoints.parent.exists() and not checkpoints.exists():
            log.warning("%s: its checkpoint is of other data, settings or code, so training starts anew", out)
        checkpoints.mkdir(parents=True, exist_ok=True)
    meta = settings.meta.model_copy(update={"checkpoints": checkpoints})
    with process_group(device):
        model = RECIPES[recipe].fit(data, settings.model_copy(update={"meta": meta}))
    trained_on = point_digests(load_round(each.folder, data.site) for each in data.rounds)
    model = replace(model, spec=model.spec.model_copy(update={"trained_on": trained_on}))
    if rank == 0:
        if recipe == "default":  # the paper's is a baseline, whose failures are results too
            _check_better_than_guessing(model, Path(site))
        save_model(model, out)
        shutil.rmtree(out / CHECKPOINTS)
    return model


def _names(data: SiteData) -> list[str]:
    return [each.name for each in data.rounds]


def _check_better_than_guessing(model: TrainedModel, site: Path) -> None:
    error_m, centre_m = model.spec.held_out_error_m, model.spec.centre_error_m
    if error_m >= centre_m and len(model.kept.places_m) >= _ENOUGH_TO_JUDGE:
        cause = (
            f"the model of {', '.join(model.settings.rounds)} is {error_m:.2f} m off on points held out, "
            f"which is no better than always answering the centre ({centre_m:.2f} m)"
        )
        fix = (
            "Check that each row of points.csv or route.csv has its own x and y, and that the device was carried there."
        )
        raise UserError(site / "rounds", cause, fix)
