"""Whole rounds whose coordinates cannot be right: swapped, mirrored, from another origin, or in another order."""

from dataclasses import replace

import numpy as np
import shapely

from edge.arrays import Floats, distances_m
from edge.calibration.record import phases_of
from edge.calibration.surveys import calibrate
from edge.errors import UserError
from edge.model.model import Model
from edge.radio_map.physics import receiver_positions
from edge.site import Site
from trainer.cells import spacing_m
from trainer.labels.likeness import neighbour_ranks
from trainer.labels.sketch import sketch
from trainer.rounds import Round, SiteData

_LEAST_MAPPED, _MOST_MAPPED, _LEAST_SHARED, _MOST_TRIED = 20, 150, 8, 48  # points
_PATCH_M = 0.7  # of a stroll stand for a point
_FAR_M = 0.9  # a round whose points are located nearer to their labels than this is not in doubt
_EXPLAINED = 0.45  # of its error is left once the round is turned, mirrored and shifted as a whole
_BY_CHANCE = 0.85  # of the error that its labels would give in any order
_BEYOND_OUTLINE_M, _BEYOND_OUTLINE_SHARE = 0.5, 0.1
_FADES_WITH_DISTANCE, _CLEARLY_MORE = 0.5, 0.4  # correlations
_RANDOM_RANK = 0.3

_SWAPPED = "x and y look swapped"
_FIX = "Correct its coordinates, which all rounds give from one origin. Or move the round out of the rounds folder."


def check_rounds(data: SiteData) -> None:
    """Refuse a round that contradicts site.toml, or the other rounds on its floor."""
    labelled = [each.in_patches(_PATCH_M) for each in data.rounds if not each.is_day]
    for floor in range(len(data.site.floor_names)):
        parts = [each.subset(rows) for each in labelled if len(rows := np.flatnonzero(each.samples.floor == floor))]
        if parts:
            _check_floor(replace(data, rounds=tuple(parts)))


def _check_floor(data: SiteData) -> None:
    for each in data.rounds:
        if reason := _swapped_by_the_site(each, data.site):
            raise UserError(each.labels_file, f"in round {each.name}, {_SWAPPED}: {reason}", _FIX)
    _check_in_order([each for each in data.rounds if len(each.samples) >= _LEAST_MAPPED])
    reference = max(reversed(data.rounds), key=lambda each: len(each.samples))
    others = [each for each in data.rounds if each is not reference and len(each.samples) >= _LEAST_SHARED]
    if not others or len(reference.samples) < _LEAST_MAPPED:
        return
    from_middle_m = np.linalg.norm(reference.samples.xy_m - np.median(reference.samples.xy_m, axis=0), axis=1)
    mapped = reference.samples[np.argsort(from_middle_m)[:_MOST_MAPPED]]
    model = sketch(data, mapped, reference.anchors, view := data.samples.best_view())
    tried = [(each, _contradiction(model, mapped.xy_m, each.only_view(view))) for each in others]
    if not (against := [(each, how) for each, how in tried if how]):
        return
    other, how = against[0]
    if len(against) < len(others):
        wrong, witnesses = other, [reference]
    elif len(against) > 1:
        wrong, witnesses = reference, others
    elif worse := _less_plausible(other, reference, data.site):
        wrong, witnesses = worse, [reference if worse is other else other]
    else:
        cause = f"the rounds {other.name} and {reference.name} contradict each other: in one of them, {how}"
        raise UserError(reference.folder.parent, cause, _FIX)
    cause = f"round {wrong.name} contradicts {', '.join(each.name for each in witnesses)}: {how}"
    raise UserError(wrong.labels_file, cause, _FIX)


def _check_in_order(rounds: list[Round]) -> None:
    """Refuse a round whose neighbours sound no more alike than any two points, where another's do."""
    ranks = [_typical_rank(each) for each in rounds] if len(rounds) > 1 else []
    if ranks and max(ranks) > max(_RANDOM_RANK, min(ranks) + _RANDOM_RANK):
        wrong = rounds[int(np.argmax(ranks))]
        cause = f"round {wrong.name} contradicts the rest: its neighbouring points sound no more alike than any two"
        raise UserError(wrong.labels_file, cause, "Check that each row has its own point's x and y.")


def _typical_rank(one: Round) -> float:
    return float(np.median(neighbour_ranks(one.samples)))


def _contradiction(model: Model, mapped_m: Floats, one: Round) -> str | None:
    """How a round's labels differ from where a map of another locates its points, if they clearly do."""
    reach_m = spacing_m(mapped_m)

    def located(xy_m: Floats) -> tuple[Floats, Floats] | None:
        """The labels and the positions of those points that these labels put on the map, if they are enough."""
        shared = np.flatnonzero(distances_m(xy_m, mapped_m).min(axis=1) <= reach_m)
        if len(shared) < _LEAST_SHARED:
            return None
        shared = np.random.default_rng(0).permutation(shared)[:_MOST_TRIED]
        part = one.subset(shared)
        features = model.extractor.rotated(part.samples.features, phases_of(calibrate(model, part)))
        return xy_m[shared], model.estimate(model.evidence(features)).xy_m

    given = located(one.samples.xy_m)
    if given and _error_m(*given) < _FAR_M:
        return None
    swapped = located(one.samples.xy_m[:, ::-1])
    if swapped and _error_m(*swapped) < _EXPLAINED * (_error_m(*given) if given else _chance_m(*swapped)):
        return _SWAPPED
    if given is None:
        return None  # it covers another part of the floor
    off = f"its points sound like places {_error_m(*given):.1f} m from their coordinates"
    if _error_m(_moved_onto(*given), given[1]) < _EXPLAINED * _error_m(*given):
        return f"{off}, as with another origin or other axes"
    return f"{off}, which is no better than chance" if _error_m(*given) > _BY_CHANCE * _chance_m(*given) else None


def _error_m(labels_m: Floats, found_m: Floats) -> float:
    return float(np.median(np.linalg.norm(labels_m - found_m, axis=1)))


def _chance_m(labels_m: Floats, found_m: Floats) -> float:
    return float(np.median(distances_m(labels_m, found_m)))


def _moved_onto(labels_m: Floats, found_m: Floats) -> Floats:
    """The labels (n, 2), turned, mirrored and shifted to fit best."""
    centred_m = labels_m - labels_m.mean(axis=0)
    left, _, right = np.linalg.svd(centred_m.T @ (found_m - found_m.mean(axis=0)))
    moved_m: Floats = centred_m @ left @ right + found_m.mean(axis=0)
    return moved_m


def _swapped_by_the_site(one: Round, site: Site) -> str | None:
    """What speaks for it, among the outline and the receivers' positions."""
    swapped = replace(one, samples=replace(one.samples, xy_m=one.samples.xy_m[:, ::-1]))
    fading, swapped_fading = _fading(one, site), _fading(swapped, site)
    if (share := _beyond_outline(one, site)) > _BEYOND_OUTLINE_SHARE and not _beyond_outline(swapped, site):
        reason = f"{share:.0%} of its points lie beyond the outline, and none would the other way round"
        return None if fading > swapped_fading + _CLEARLY_MORE else reason
    if swapped_fading > max(_FADES_WITH_DISTANCE, fading + _CLEARLY_MORE):
        return "only the other way round does the signal fade with the distance from the receivers' positions"
    return None


def _less_plausible(first: Round, second: Round, site: Site) -> Round | None:
    """Of two that contradict each other, if either is."""
    signs = [
        (_beyond_outline(first, site) - _beyond_outline(second, site)) / _BEYOND_OUTLINE_SHARE,
        (_fading(second, site) - _fading(first, site)) / _CLEARLY_MORE,
        (_typical_rank(first) - _typical_rank(second)) / _RANDOM_RANK,
    ]
    return None if abs(sum(signs)) < 1 else first if sum(signs) > 0 else second


def _beyond_outline(one: Round, site: Site) -> float:
    """The share of its points."""
    if (outline_m := site.outlines_m[one.samples.floor[0]]) is None:
        return 0.0
    beyond_m = shapely.distance(shapely.Polygon(outline_m), shapely.points(one.samples.xy_m))
    return float(np.mean(beyond_m > _BEYOND_OUTLINE_M))


def _fading(one: Round, site: Site) -> float:
    """The mean correlation of the RSSI with nearness to a receiver, or 0 if that is unknown."""
    found = []
    for position_m, by_view in zip(receiver_positions(site), one.samples.features[..., -1].T, strict=True):
        rssi_dbm = max(by_view, key=lambda levels: np.isfinite(levels).sum())
        heard = np.isfinite(rssi_dbm)
        if position_m is not None and heard.sum() >= _LEAST_MAPPED and rssi_dbm[heard].std() > 0:
            distance_m = np.linalg.norm(one.samples.xy_m[heard] - position_m[:2], axis=1)
            found.append(np.corrcoef(rssi_dbm[heard], -np.log(distance_m + 0.5))[0, 1])
    return float(np.mean(found)) if found else 0.0
