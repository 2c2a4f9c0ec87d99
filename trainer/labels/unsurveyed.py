"""Labels a day with no survey at all, from the receivers' positions and the outline."""

from dataclasses import dataclass, replace
from pathlib import Path as FilePath

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.fingerprint.anchor import Anchors
from edge.fingerprint.pooling import WINDOW_S
from edge.fingerprint.samples import Samples
from edge.learning.maps import cross_evidence, labelled, likeliest_path
from edge.learning.smoother import Path
from edge.model.floor import Floor
from edge.progress import progress
from edge.radio_map.patches import in_patches
from edge.radio_map.radios import radios_of
from trainer.cells import outline_cells
from trainer.labels.coverage import GO_EVERYWHERE, ONE_LAP, least_covered, spread_over
from trainer.labels.free_space import FreeSpace, even_gains_db
from trainer.labels.sketch import sketch
from trainer.parallel import in_parallel
from trainer.rounds import SiteData

# A day that keeps to one part of the floor has other gains than an even one, so several are tried.
_LOUDER_DB = (0.0, 3.0, 6.0)
_ROUNDS, _SEARCHING_ROUNDS = 7, 5
_RIVAL_NATS = 0.3  # of each window: a way that fits this much worse counts a third
_MOST_RIVALRY, _MOST_RIVALRY_M = 0.15, 0.9  # the first is of the floor's width, as if it were square
_MOMENTUM, _MOST_STEP_M = 1.0, 0.4
_EVENLY_COVERED = 0.42  # with less, the outline no longer holds the map in place
_COMMON_ERROR_M = 0.2  # that all starts share, as from an outline that people do not fill to its edge
_FOLDS, _PASSES_WITHOUT_BEARINGS = 4, 4
_FREE_SPACE_WEIGHT = 0.5  # what walls and furniture do to it is the same for many windows
_LEAST_WINDOWS, _WINDOWS_PER_M2 = 300, 1.0
_LEAST_RSSI_SPREAD_DB = 1.0


@dataclass(frozen=True)
class _Attempt:
    model: FreeSpace
    path: Path
    log_likelihood: Floats
    moved_m: Floats | float = 0.0  # from the attempt before

    @property
    def fit(self) -> float:
        return float(self.log_likelihood.max(axis=1).mean())


def label_unsurveyed(data: SiteData, day: Samples, folder: FilePath) -> Samples:
    """An aligned day with its places. Raises UserError where it cannot tell them."""
    _check_placed(data, folder)
    cells, view = outline_cells(data.site), day.best_view()
    floor = Floor(cells.xy_m, cells.log_prior, cells.inside, cells.size_m, data.site.outlines_m, cells.floor)
    heard, radios, rng = (
        _with_usable_power(day.view(view), folder),
        radios_of(data.site, data.extractor.cores),
        np.random.default_rng(0),
    )
    area_m2 = cells.inside * cells.size_m**2
    if len(day) < (least := max(_LEAST_WINDOWS, _WINDOWS_PER_M2 * area_m2)):
        moved_s, least_s = len(day) * WINDOW_S, least * WINDOW_S
        cause = f"the devices moved for {moved_s:.0f} s, and without a survey this site needs {least_s:.0f} s"
        raise UserError(folder, cause, f"Carry the phone about for longer. Or: {ONE_LAP}")

    def tried(model: FreeSpace) -> _Attempt:
        log_likelihood = model.log_likelihood()
        return _Attempt(model, likeliest_path(floor, _FREE_SPACE_WEIGHT * log_likelihood, day.time_s), log_likelihood)

    def improved(attempt: _Attempt, *, search: bool) -> _Attempt:
        # Labels and waves hold each other back, so the labels are taken further the way that they last moved.
        ahead = replace(attempt.path, xy_m=attempt.path.xy_m + search * _MOMENTUM * attempt.moved_m)
        if search:
            attempt.model.search_waves(ahead)
        attempt.model.refine(ahead, rng)
        after = tried(attempt.model)
        return replace(after, moved_m=(after.path.xy_m - attempt.path.xy_m).clip(-_MOST_STEP_M, _MOST_STEP_M))

    even_db = even_gains_db(heard, radios, cells)
    gains_db = [*(even_db + louder_db for louder_db in _LOUDER_DB), even_db * 0 + np.nanmean(even_db) + _LOUDER_DB[1]]
    attempts = [tried(FreeSpace(heard, radios, cells, each)) for each in gains_db]
    for number in progress(range(_ROUNDS), "Finding where the devices went"):
        attempts = [improved(each, search=number < _SEARCHING_ROUNDS) for each in attempts]
    best = max(attempts, key=lambda each: each.fit)
    path, rivalry_m = _consensus(attempts, best)
    day = labelled(day, path)
    width_m = np.sqrt(area_m2 / len(data.site.floor_names))
    sliding_m = width_m * max(_EVENLY_COVERED - least_covered(data.site, cells, day, folder), 0)
    if rivalry_m > max(_MOST_RIVALRY_M, _MOST_RIVALRY * width_m):
        cause = f"the day sounds as much like other ways, {rivalry_m:.1f} m apart, so without a survey it fixes no map"
        raise UserError(folder, cause, GO_EVERYWHERE)
    # Walls and furniture bend what free space predicts, which a map of the rest of the day knows.
    rough = sketch(data, in_patches(day, 1.0), Anchors((), np.zeros((len(radios), 0, 0))), view, cells)

    def relabelled(day: Samples, other_evidence: Floats | float) -> Samples:
        learned = cross_evidence(rough, day[:0].only_view(view), day.only_view(view), _FOLDS, in_parallel)
        return labelled(day, likeliest_path(floor, learned + other_evidence, day.time_s))

    if best.model.clear_bearings >= 2 * len(data.site.floor_names):
        day = relabelled(day, _FREE_SPACE_WEIGHT * best.log_likelihood)
    else:
        # Too few bearings meet, and power alone draws the labels together. Only the outline can give them their size.
        first_m, day = day.xy_m, spread_over(cells, day)
        for _ in range(_PASSES_WITHOUT_BEARINGS):
            day = spread_over(cells, relabelled(day, 0.0))
        sliding_m = np.hypot(sliding_m, np.linalg.norm(day.xy_m - first_m, axis=1).mean())
    return replace(day, label_error_m=np.sqrt(day.label_error_m**2 + _COMMON_ERROR_M**2 + rivalry_m**2 + sliding_m**2))


def _consensus(attempts: list[_Attempt], best: _Attempt) -> tuple[Path, float]:
    """The mean path of those that fit about as well as the best, and how far they lie from it."""
    weights = np.exp(np.array([each.fit - best.fit for each in attempts]) / _RIVAL_NATS)
    same_floor = np.array([each.path.floor == best.path.floor for each in attempts])
    own_m = np.array([each.path.xy_m for each in attempts])
    paths_m = np.where(same_floor[..., None], own_m, best.path.xy_m)
    apart_m = np.linalg.norm(paths_m - best.path.xy_m, axis=2).mean(axis=1)
    return replace(best.path, xy_m=np.average(paths_m, 0, weights)), float(np.sqrt(np.average(apart_m**2, 0, weights)))


def _check_placed(data: SiteData, folder: FilePath) -> None:
    site = data.site
    unplaced = [f"`position_m` for {name}" for name, each in site.receivers.items() if each.position_m is None]
    floors = zip(site.floor_names, site.outlines_m, strict=True)
    undrawn = [f"`outline_m` for {name or 'the floor'}" for name, outline_m in floors if outline_m is None]
    if missing := unplaced + undrawn:
        cause = f"to learn from days alone, site.toml needs {', '.join(missing)}"
        raise UserError(folder, cause, f"Add that there, or on the page. Or: {ONE_LAP}")


def _with_usable_power(day: Samples, folder: FilePath) -> Samples:
    """Without the RSSI of a receiver that always reports the same."""
    usable = np.ma.masked_invalid(day.features[..., -1]).std(axis=0).filled(0) > _LEAST_RSSI_SPREAD_DB
    if usable.sum() < 2:
        cause = f"without a survey, two receivers must report an RSSI that varies, and {usable.sum()} do"
        raise UserError(folder, cause, ONE_LAP)
    features = day.features.copy()
    features[:, ~usable, -1] = np.nan
    return replace(day, features=features)
