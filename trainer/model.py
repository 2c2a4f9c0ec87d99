"""A trained model and its folder: settings, metrics and weights, with no pickle in it."""

import json
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat

from edge.arrays import Array, Floats, Ints, distances_m
from edge.errors import UserError
from edge.fingerprint.samples import Samples
from edge.model.arrays import ModelArrays
from edge.model.bundle import Spec, ViewSpec, check_format, stored_spec
from edge.model.survey import stored_survey, survey_arrays
from edge.settings import Settings
from trainer.cells import Cells
from trainer.generator import DiffusionGenerator, GeneratorSettings, MlpGenerator, OffsetGenerator
from trainer.meta import MetaSettings
from trainer.rounds import SiteData

FORMAT = 2
_EXAMPLES = 16
_WINDOWS_TO_A_NEIGHBOUR = 3  # a walker is then as far on as the next point of a grid


class TrainSettings(Settings):
    """Each recipe has its own defaults. `offsets` chooses the generator, and `scan` whether it may see the scans."""

    recipe: str
    rounds: tuple[str, ...] = ()
    seed: NonNegativeInt = 0
    scan: bool = True
    offsets: Literal["diffusion", "mlp", "none"] = "diffusion"
    inner_steps: NonNegativeInt = 5
    inner_rate: PositiveFloat = 0.008  # of the paper recipe: the default one learns its own
    meta: MetaSettings
    generator: GeneratorSettings = GeneratorSettings()


class ForExport(NamedTuple):
    """The surveyed places, some samples to check the graphs with, and what blocked the links in the scans."""

    places_m: Floats
    example_features: Floats
    example_xy_m: Floats
    blockage: Floats | None = None
    place_floor: Ints | None = None


@dataclass(frozen=True)
class TrainedModel:
    """
    Attributes:
        arrays: those of the bundle, but for the offsets.
        generators: one for each view, or None.
        descriptor_size: the width of the generators' Y, and 0 if no round had a scan.
        survey: what the radio map was fitted to, for the box to fit it again.
    """

    settings: TrainSettings
    spec: Spec
    arrays: ModelArrays
    generators: tuple[OffsetGenerator | None, ...]
    descriptor_size: int
    kept: ForExport
    metrics: dict[str, Any]
    survey: Samples | None = None

    @staticmethod
    def of(
        data: SiteData,
        settings: TrainSettings,
        spec: Spec,
        arrays: ModelArrays,
        generators: Sequence[OffsetGenerator | None],
        metrics: dict[str, Any],
        blockage: Floats | None = None,
    ) -> TrainedModel:
        """What a recipe learned, with what every model keeps of its data."""
        last = data.rounds[-1].samples
        examples = last[np.linspace(0, len(last) - 1, min(len(last), _EXAMPLES)).astype(int)]
        scanned = any(each.scan for each in data.rounds)
        return TrainedModel(
            settings.model_copy(update={"rounds": tuple(each.name for each in data.rounds)}),
            spec,
            ModelArrays.from_stored(arrays.stored(), len(spec.views)),
            tuple(generators),
            generators[0].descriptor_size if generators[0] and scanned else int(scanned),
            ForExport(data.places.xy_m, examples.features, examples.xy_m, blockage, data.places.floor),
            {"held_out_error_m": spec.held_out_error_m, "centre_error_m": spec.centre_error_m} | metrics,
        )


def site_arrays(data: SiteData, cells: Cells) -> ModelArrays:
    """The arrays that every bundle has, without any view."""
    samples = max((each.samples for each in data.rounds), key=len)
    if samples.on_foot.any():
        neighbour = np.roll(np.arange(len(samples)), _WINDOWS_TO_A_NEIGHBOUR)
    else:
        apart_m = distances_m(samples.place_m, samples.place_m)
        neighbour = (apart_m + np.diag(np.full(len(samples), np.inf))).argmin(axis=1)
    squares = (samples.features - samples.features[neighbour]) ** 2
    change = np.sqrt(np.nansum(squares, axis=(0, 2)) / np.maximum((squares > 0).sum(axis=(0, 2)), 1))
    signatures = data.rounds[-1].anchors.signatures
    change, cell_floor = np.where(change > 1e-9, change, np.nan), cells.floor if data.site.floors else None
    return ModelArrays(cells.xy_m, cells.log_prior, signatures, change, cell_floor=cell_floor)


def site_spec(
    data: SiteData, cells: Cells, recipe: str, views: Sequence[ViewSpec], *, inner_steps: int, error_m: float
) -> Spec:
    """What every model says of itself. `error_m` is on samples held out."""
    xy_m = data.places.xy_m if len(data.places.xy_m) else cells.xy_m
    return Spec(
        site=data.site,
        recipe=recipe,
        extractor="amplitude" if recipe == "paper" else "arrival",
        network="coordinates" if recipe == "paper" else "map_head",
        cores=data.cores,
        features=data.extractor.settings,
        anchors=data.rounds[-1].anchors.macs,
        views=tuple(views),
        cell_m=cells.size_m,
        inside_cells=cells.inside,
        inner_steps=inner_steps,
        held_out_error_m=round(error_m, 3),
        centre_error_m=round(float(np.linalg.norm(xy_m - xy_m.mean(axis=0), axis=1).mean()), 3),
        unsurveyed=all(each.is_day for each in data.rounds),
    )


def new_generator(settings: TrainSettings, parameter_count: int, descriptor_size: int) -> OffsetGenerator | None:
    """An untrained generator, the same for the same seed."""
    if settings.offsets == "none":
        return None
    kind = DiffusionGenerator if settings.offsets == "diffusion" else MlpGenerator
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        return kind(parameter_count, descriptor_size, settings.generator)


def check_model_folder(folder: Path) -> None:
    """Refuse to train into a folder that holds anything but an earlier model."""
    known = {"model.json", "settings.json", "metrics.json", "weights.npz"}
    if folder.exists() and (not folder.is_dir() or {path.name for path in folder.glob("[!.]*")} - known):
        raise UserError(folder, "this exists already, and is not a model", "Name a new folder as --out.")


def save_model(model: TrainedModel, folder: Path) -> None:
    """Write a model's folder. An earlier model there is replaced only once the new one is written whole."""
    check_model_folder(folder)
    partial = folder / ".partial"
    partial.mkdir(parents=True, exist_ok=True)
    weights = {f"arrays/{name}": array for name, array in model.arrays.stored().items()}
    weights |= {f"kept/{name}": array for name, array in model.kept._asdict().items() if array is not None}
    weights |= survey_arrays(model.survey)
    for view, generator in enumerate(model.generators):
        for name, tensor in generator.state_dict().items() if generator else ():
            weights[f"generator{view}/{name}"] = tensor.cpu().numpy()
    np.savez(partial / "weights.npz", allow_pickle=False, **weights)
    (partial / "settings.json").write_text(model.settings.model_dump_json(indent=1), encoding="utf-8")
    (partial / "metrics.json").write_text(json.dumps(model.metrics))
    described = {"format": FORMAT, "descriptor_size": model.descriptor_size, "spec": model.spec.model_dump(mode="json")}
    (partial / "model.json").write_text(json.dumps(described, indent=1))
    # Without model.json the folder is no model, so that goes first and comes back last.
    (folder / "model.json").unlink(missing_ok=True)
    for name in ("weights.npz", "settings.json", "metrics.json", "model.json"):
        (partial / name).replace(folder / name)
    shutil.rmtree(partial)


def load_model(folder: Path | str) -> TrainedModel:
    folder = Path(folder)
    if not (folder / "model.json").is_file():
        raise UserError(folder, "there is no model here", "Name the folder that `trainer train --out` wrote.")
    try:
        described = json.loads((folder / "model.json").read_bytes())
        check_format(folder, described["format"], FORMAT)
        spec, size = stored_spec(described["spec"], described["format"]), described["descriptor_size"]
        settings = TrainSettings.model_validate_json((folder / "settings.json").read_bytes())
        weights = dict(np.load(folder / "weights.npz", allow_pickle=False))

        def under(prefix: str) -> dict[str, Array]:
            return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}

        arrays, kept = ModelArrays.from_stored(under("arrays/"), len(spec.views)), ForExport(**under("kept/"))
        generators = [new_generator(settings, len(view.initial), size) for view in arrays.views]
        for view, generator in enumerate(generators):
            if generator:
                generator.load_state_dict({k: torch.tensor(v) for k, v in under(f"generator{view}/").items()})
        metrics = json.loads((folder / "metrics.json").read_bytes())
    except (ValueError, LookupError, TypeError, RuntimeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(folder, "this model is damaged", "Copy it again, or run `trainer train` again.") from error
    return TrainedModel(settings, spec, arrays, tuple(generators), size, kept, metrics, stored_survey(weights))
