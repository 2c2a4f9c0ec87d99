"""From a trained model to the bundle for one deployment, with its bank of offsets."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from edge.arrays import Floats
from edge.errors import UserError
from edge.model.bundle import Bundle
from edge.site import read_points
from export.bundle import write_bundle
from trainer.model import TrainedModel, load_model
from trainer.recipes import RECIPES
from trainer.scan import Scan, load_scan
from trainer.support import spread_support, suggest_support

log = logging.getLogger(__name__)

_SPREAD_SETS = 6


def export(
    model: TrainedModel | Path | str,
    out: Path | str,
    scan: Path | str | None = None,
    support: Path | str | None = None,
    *,
    devices: bool = True,
) -> Bundle:
    """Write the bundle of a model, or of a model's folder.

    Args:
        scan: a folder with a scan of the room as it is now, and its markers.
        support: a table of the support points that will be recorded, if they are known.
        devices: whether it holds the devices' names and addresses, which a new box enrols.
    """
    model, out = model if isinstance(model, TrainedModel) else load_model(model), Path(out)
    if out.is_dir():
        raise UserError(out, "this is a folder", "Name the bundle's file, such as site.bundle.")
    support_m = None if support is None else np.array([point.xy_m for point in read_points(Path(support))])
    bundle = deploy(model, None if scan is None else _fresh_scan(model, Path(scan)), support_m)
    if not devices:
        site = bundle.spec.site.model_copy(update={"devices": {}})
        bundle = replace(bundle, spec=bundle.spec.model_copy(update={"site": site}))
    out.parent.mkdir(parents=True, exist_ok=True)
    apart_m = write_bundle(bundle, model.kept.example_features, model.kept.example_xy_m, out)
    log.info("ONNX agrees with torch to %.4f m", apart_m)
    return bundle


def deploy(model: TrainedModel, scan: Scan | None = None, support_m: Floats | None = None) -> Bundle:
    """The bundle without its graphs, which the torch runtime can already run.

    The generator needs the support points' descriptors, and the edge box never runs it. So the bundle holds an offset
    for each of several likely sets of points. Unconditioned, one offset is as good as another.
    """
    recipe, places_m = RECIPES[model.settings.recipe], model.kept.places_m
    site, floor = (
        model.spec.site,
        np.zeros(len(places_m), int) if model.kept.place_floor is None else model.kept.place_floor,
    )
    suggested, rng = suggest_support(site, places_m, floor), np.random.default_rng(model.settings.seed)
    arrays, sets_m = recipe.deployed_arrays(model, scan), [places_m[suggested]]
    if scan and model.generators[0]:
        sets_m += [] if support_m is None else [support_m]
        sets_m += [spread_support(places_m, rng) for _ in range(_SPREAD_SETS)]
    conditions = [torch.tensor(recipe.condition(model, arrays, scan, xy_m)) if scan else None for xy_m in sets_m]
    noise = torch.Generator().manual_seed(model.settings.seed)
    views = []
    for view, generator in zip(arrays.views, model.generators, strict=True):
        offsets = np.zeros((1, len(view.initial)), np.float32)
        if generator:
            with torch.no_grad():
                offsets = np.array([generator(condition, noise).cpu().numpy() for condition in conditions])
        views.append(replace(view, offsets=offsets))
    places = [tuple(map(tuple, xy_m.tolist())) for xy_m in sets_m]
    floors = tuple(filter(None, (site.floor_names[number] for number in floor[suggested])))
    spec = model.spec.model_copy(
        update={"suggested_m": places[0], "suggested_floors": floors, "offset_points_m": tuple(places)}
    )
    return Bundle(spec, replace(arrays, views=tuple(views)), {}, survey=model.survey)


def _fresh_scan(model: TrainedModel, folder: Path) -> Scan | None:
    if not folder.is_dir() or (scan := load_scan(folder, model.spec.site)) is None:
        raise UserError(folder, "there is no scan here", "Name a folder with scan.ply and markers.csv as --scan.")
    if not model.descriptor_size:
        log.warning("%s: not used, since the model was trained without a scan and has none to compare it with", folder)
        return None
    return scan
