"""The recipes by name, and training with one."""

from pathlib import Path
from typing import Any, Protocol

from edge.arrays import Array, Floats
from edge.errors import UserError
from edge.settings import validate_settings
from trainer.default import recipe as default
from trainer.model import TrainedModel, TrainSettings, check_model_folder, save_model
from trainer.rounds import SiteData, read_site
from trainer.scan import Scan


class Recipe(Protocol):
    """A module that chooses the features, the network and the tasks."""

    EXTRACTOR: str
    SETTINGS: TrainSettings

    def fit(self, data: SiteData, settings: TrainSettings) -> TrainedModel: ...

    def deployed_arrays(self, model: TrainedModel, scan: Scan | None) -> dict[str, Array]:
        """The bundle's arrays, for a deployment with this scan."""

    def condition(self, model: TrainedModel, arrays: dict[str, Array], scan: Scan, xy_m: Floats) -> Floats:
        """The generator's Y (n, descriptor size) for support points (n, 2), given the deployed arrays."""


RECIPES: dict[str, Recipe] = {"default": default}


def recipe_settings(recipe: str = "default", **changes: Any) -> TrainSettings:
    """A recipe's settings, with some changed. A table is merged, as in `meta={"iterations": 300}`."""
    if recipe not in RECIPES:
        raise UserError("--recipe", f"there is no recipe {recipe!r}", f"Choose from {', '.join(RECIPES)}.")
    table = RECIPES[recipe].SETTINGS.model_dump()
    for key, value in changes.items():
        table[key] = table[key] | value if isinstance(value, dict) and key in table else value
    return validate_settings(table, TrainSettings, "the training settings")


def train(site: Path | str, out: Path | str, recipe: str = "default", **changes: Any) -> TrainedModel:
    """Train on a site's folder, and save the model in `out`. Any of `TrainSettings` may be changed by keyword."""
    settings = recipe_settings(recipe, **changes)
    check_model_folder(Path(out))
    data = read_site(site, RECIPES[recipe].EXTRACTOR, settings.rounds, scans=settings.scan)
    model = RECIPES[recipe].fit(data, settings)
    save_model(model, Path(out))
    return model
