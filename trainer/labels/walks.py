"""The labels of a site's strolls and days, which only a map can check or give."""

from dataclasses import replace

import numpy as np

from edge.calibration.record import phases_of
from edge.calibration.surveys import calibrate
from edge.fingerprint.samples import Samples
from edge.learning.days import label_day
from edge.learning.legs import with_true_legs
from edge.learning.maps import cross_evidence, likeliest_path
from edge.learning.walks import as_day
from edge.radio_map.patches import in_patches
from trainer.cells import floor_cells
from trainer.default.phases import aligned
from trainer.labels.sketch import sketch
from trainer.labels.unsurveyed import label_unsurveyed
from trainer.parallel import in_parallel
from trainer.rounds import Round, SiteData, places_of

_FOLDS = 4
_LEAST_STRETCHES = 12  # in a single lap, no leg has another nearby to vouch for it
_SKETCH_PATCH_M = 0.8


def with_true_strolls(data: SiteData) -> SiteData:
    """Each stroll is judged by itself, since other rounds may have had other furniture."""
    return replace(data, rounds=tuple(_true_stroll(data, each) if each.is_stroll else each for each in data.rounds))


def _true_stroll(data: SiteData, stroll: Round) -> Round:
    samples, view = stroll.samples, stroll.samples.best_view()
    if len(np.unique(samples.group)) < _LEAST_STRETCHES:
        return stroll
    cells = floor_cells(data.undrawn_site, *places_of(samples), walked=True, coarse=True)
    rough = sketch(data, in_patches(samples, 2 * _SKETCH_PATCH_M), stroll.anchors, view, cells)
    found = cross_evidence(rough, samples[:0].only_view(view), samples.only_view(view), _FOLDS, in_parallel)
    return with_true_legs(stroll, likeliest_path(rough.floor, found, samples.time_s))


def labelled_and_aligned(data: SiteData) -> SiteData:
    """All rounds in one set of antenna phases, and the days with their places."""
    days = [each for each in data.rounds if each.is_day]
    if len(days) == len(data.rounds):
        rounds = aligned(data).rounds
        joined = as_day(
            [each.samples[each.samples.mac == track] for each in rounds for track in np.unique(each.samples.mac)]
        )
        whole = label_unsurveyed(data, joined, rounds[-1].folder.parent)
        ends = np.cumsum([len(each.samples) for each in rounds]).tolist()
        parts = (whole[end - len(each.samples) : end] for each, end in zip(rounds, ends, strict=True))
        return replace(data, rounds=tuple(map(_with_samples, rounds, parts, strict=True)))
    surveyed = aligned(replace(data, rounds=tuple(each for each in data.rounds if not each.is_day)))
    done = {each.name: each for each in surveyed.rounds}
    done |= {each.name: _labelled_day(surveyed, each) for each in days if len(each.samples)}
    return replace(data, rounds=tuple(done[each.name] for each in data.rounds if each.name in done))


def _labelled_day(surveyed: SiteData, day: Round) -> Round:
    known, view = surveyed.samples, day.samples.best_view()
    cells = floor_cells(surveyed.site, *surveyed.places, walked=surveyed.has_walks, coarse=True)
    rough = sketch(surveyed, in_patches(known, _SKETCH_PATCH_M), surveyed.rounds[-1].anchors, view, cells)
    day = day.rotated(surveyed.extractor, phases_of(calibrate(rough, day.only_view(view))))
    latest = replace(day.samples, session=np.full(len(day.samples), len(surveyed.rounds)))
    return _with_samples(day, label_day(rough, view, known, latest, in_parallel))


def _with_samples(day: Round, samples: Samples) -> Round:
    return replace(day, samples=samples, windows=samples)
