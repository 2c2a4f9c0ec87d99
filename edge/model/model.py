"""A bundle with its current parameters, ready to turn fingerprints into heat maps. Nothing here knows the recipe."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge.arrays import Array, Bools, Floats, Ints, batches, unfolded
from edge.fingerprint.anchor import Anchors
from edge.fingerprint.extractor import ANTENNAS
from edge.fingerprint.samples import heard_by
from edge.model.bundle import PARTS_GRAPH, STEP_POINTS, Bundle
from edge.model.floor import Estimates, Floor
from edge.model.near import Near, NearTables, alike, as_one_part, at_cells, is_stored_by_cell, stored_by_cell, telling
from edge.model.runtime import RuntimeName, open_runtime
from edge.model.silence import Silence
from edge.radio_map.arrays import BY_CELL, ONLY_PREPARED_FROM
from edge.site import Site

# One or two frames cannot outvote a burst of noise or a jump of phase, so they are trusted this much.
_TRUST_BY_FRAMES = np.array([[0.0], [0.7], [0.8], [1.0]], np.float32)
_MOST_WIDENING = 2.0
_LARGE = 30_000  # cells x receivers. Below that, cutting the tables down saves nothing
_UNSEARCHED_NATS = -1e6
_BATCH_VALUES = 60_000  # points x receivers x cells at a time, which keeps the work arrays in the processor's cache


@dataclass(frozen=True)
class Alignment:
    """What is stored of the receivers' calibrations.

    Attributes:
        phases_rad: (receivers, 4), to take out of what is heard.
        anchors: as last heard, with those phases taken out.
    """

    phases_rad: Floats
    anchors: Anchors


@dataclass(frozen=True)
class Evidence:
    """What fingerprints say.

    Attributes:
        log_likelihood: (n, cells).
        heard: (n, receivers).
        misfit: (n, receivers) of the direction at the likeliest cell: near 1 with the right phases. NaN if unknown.
        radius_scale: (n,).
    """

    log_likelihood: Floats
    heard: Bools
    misfit: Floats
    radius_scale: Floats

    def fit_nats(self, frames: Sequence[int]) -> Floats:
        """(n,) the likeliest cell's log-likelihood for each receiver, whatever the frames. NaN if none spoke."""
        weight = self.heard.sum(axis=1) * _TRUST_BY_FRAMES.take(frames, mode="clip")
        fit: Floats = self.log_likelihood.max(axis=1) / np.where(weight > 0, weight, np.nan)
        return fit

    def put(self, rows: list[int], other: Evidence) -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)


class Model:
    """`parameters` has one vector for each view. `name` tells subscribers which bundle and adaptation this is."""

    def __init__(self, bundle: Bundle, runtime: RuntimeName = "onnx") -> None:
        self.bundle, self.spec, self.name = bundle, bundle.spec, bundle.name
        self.receivers = tuple(self.spec.site.receivers)
        self.extractor = self.spec.new_extractor()
        self.usable: Bools = np.array([view.usable for view in self.spec.views])
        self.floor = self._floor(self.spec.site)
        self.surveyed_anchors = Anchors(self.spec.anchors, bundle.arrays.anchor_signatures)
        self.alignment = Alignment(np.zeros((len(self.receivers), ANTENNAS)), self.surveyed_anchors)
        self.shadows_m: Floats = np.zeros((0, 4))  # that its adaptation found: see `known_shadows`
        self.is_adapted, self.tells_drift = False, any(view.drift_limit for view in self.spec.views)
        self._arrays = [bundle.arrays.inputs(view) for view in range(len(self.spec.views))]
        # The receivers whose features depend on their antennas' phases.
        self.has_phases: Bools = (
            (self.extractor.cores.sum(axis=1) > 1)
            & self.usable.any(axis=0)
            & (bundle.arrays.views[0].radio_map is not None)
        )
        self.parameters = self.start(0)
        self._runtime = open_runtime(bundle, runtime)
        can_be_cut = self._runtime.locates_parts and bundle.arrays.views[0].radio_map is not None
        # Whether it is worth looking at only a part of it: see `at`, and `near` in `evidence`.
        self.is_large = can_be_cut and len(self.floor.cells_m) * len(self.receivers) > _LARGE
        self._silence = _silence(bundle)
        self._prepared: dict[int, dict[str, Array]] = {}

    def start(self, offset: int) -> list[Floats]:
        """The parameters before adaptation, with one offset of the bank: eq. 12."""
        return [view.initial + view.offsets[offset] for view in self.bundle.arrays.views]

    def adapted(self, parameters: Sequence[Floats], alignment: Alignment | None = None, name: str = "") -> Model:
        """The same bundle with other parameters, and the alignment of the survey that they were tuned on."""
        model = copy.copy(self)
        model.parameters, model._prepared = list(parameters), {}
        model.name = name or self.name
        if alignment:
            model.is_adapted = True
            model.alignment, model.surveyed_anchors = alignment, alignment.anchors
        return model

    def within(self, site: Site) -> Model:
        """The same model within the outlines of a site that may have been drawn anew."""
        model = copy.copy(self)
        model.floor = self._floor(site)
        return model

    def at(self, cells: Ints) -> Model:
        """For evidence at only some of its cells, in their order. It must be one that `is_large`."""
        model = copy.copy(self)
        model.spec = self.spec.model_copy(update={"inside_cells": int((cells < self.spec.inside_cells).sum())})
        model.bundle = replace(self.bundle, spec=model.spec, arrays=self.bundle.arrays.at(cells))
        model.floor, model._silence = model._floor(self.spec.site), _silence(model.bundle)
        views = np.flatnonzero(self.usable.any(axis=1)).tolist()
        model._prepared = {view: at_cells(self._tables(view), cells) for view in views}
        model._arrays = []
        return model

    def for_tracking(self) -> Model:
        """With all prepared that would hold up positions.

        A large one cannot be adapted afterwards, since it is changed in place: two would not fit into the memory.
        """
        self.evidence(self.trial_features())
        if self.is_large and self._arrays:
            self.telling = telling(self.bundle)  # while the levels that it needs are still there
            self._arrays = []
            self.bundle = replace(self.bundle, arrays=replace(self.bundle.arrays, basis=None))
            for tables in self._prepared.values():
                tables.pop("basis", None)
            for view in self._prepared:
                self._store_by_cell(view)
            self.evidence(self.trial_features())  # by another graph now
        return self

    def _store_by_cell(self, view: int) -> None:
        tables, views = self._prepared[view], list(self.bundle.arrays.views)
        tables |= {name: tables[name][:, :0].copy() for name in ONLY_PREPARED_FROM}
        tables |= {name: stored_by_cell(tables[name], len(self.receivers)) for name in BY_CELL}
        views[view] = replace(views[view], network={name: tables[name] for name in views[view].network})
        self.bundle = replace(self.bundle, arrays=replace(self.bundle.arrays, views=tuple(views)))

    @cached_property
    def telling(self) -> Floats:
        return telling(self.bundle)

    def floor_names(self, site: Site) -> tuple[str | None, ...]:
        """Its floors by number, as a site names them: one that has gained floors since has this model's first."""
        return self.spec.site.floor_names if self.spec.site.floors else site.floor_names[:1]

    def trial_features(self) -> Floats:
        """Blank fingerprints (views, views, receivers, size), each heard in one view alone."""
        in_view = np.where(np.eye(len(self.usable)), np.float32(0), np.float32(np.nan))
        return np.tile(in_view[..., None, None], (len(self.receivers), self.extractor.size))

    def evidence(
        self,
        features: Floats,
        frames: Sequence[int] | Ints | None = None,
        weights: Floats | None = None,
        listening: Bools | None = None,
        near: Sequence[Near | None] | None = None,
    ) -> Evidence:
        """Of aligned features (n, views, receivers, size). Each receiver speaks in its best view.

        Args:
            frames: (n,) how many each was pooled from.
            weights: (receivers,) below 1 for those that are doubted. They count for less, and widen the radius.
            listening: (n, receivers) or (receivers,), known to have been at work. Only their silence counts.
            near: for each, the only cells and receivers to ask. The model must be one that `is_large`.
        """
        total = np.zeros((len(features), len(self.floor.cells_m)), np.float32)
        shape = len(features), len(self.receivers)
        weights = np.ones(shape[1], np.float32) if weights is None else weights
        silent, scale, misfit = np.ones(shape, np.bool_), np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        parts = {row: part for row, part in enumerate(near or ()) if part}
        for row, part in parts.items():
            total[row], silent[row] = _UNSEARCHED_NATS, False
            total[row, part.cells], silent[row, part.receivers] = 0, True
        asked = silent.copy()
        for view, spec in enumerate(self.spec.views):
            heard = np.isfinite(features[:, view]) & (self.usable[view] & silent)[..., None]
            speaks = heard.any(axis=2)
            whole = speaks.any(axis=1)
            for batch in alike({row: part for row, part in parts.items() if whole[row]}):
                tables = NearTables(self._tables(view), [parts[row] for row in batch])
                own = np.array(batch)[:, None], tables.receivers
                inputs = _inputs(features[:, view][own], heard[own], weights[tables.receivers, None])
                tables.given = {name: each[:, None] for name, each in inputs.items()}
                outputs = self._runtime.run(PARTS_GRAPH, tables)
                total[own[0], tables.cells] += outputs["log_likelihood"][:, 0]
                misfit[own] += outputs["misfit"][:, 0, :, 0] / spec.typical_misfit
                whole[batch] = False
            for rows in batches(whole, max(1, _BATCH_VALUES // total.shape[1] // shape[1])):
                inputs = _inputs(features[rows, view], heard[rows], weights[:, None])
                outputs = self._everywhere(view, inputs)
                total[rows] += outputs["log_likelihood"]
                misfit[rows] += outputs["misfit"][..., 0] / spec.typical_misfit
            scale[speaks] = spec.radius_scale
            silent ^= speaks
            if not np.count_nonzero(silent):
                break
        spoken = asked ^ silent
        if self._silence:
            missed = asked & ~heard_by(features) & self.usable.any(axis=0) & (False if listening is None else listening)
            total += self._silence.log_likelihood(spoken, missed, [0] * len(total) if frames is None else frames)
        if frames is not None:
            total *= _TRUST_BY_FRAMES.take(frames, 0, mode="clip")
        speakers = spoken.sum(axis=1)
        radius_scale = ((scale / np.sqrt(weights)).sum(axis=1) + (speakers == 0)) / np.maximum(speakers, 1)
        misfit = np.where(misfit > 0, misfit / weights, np.nan)
        return Evidence(total, spoken, misfit, radius_scale * widening(mean_misfit(misfit)))

    def estimate(self, evidence: Evidence) -> Estimates:
        """Positions from evidence alone."""
        return self.floor.estimate(self.floor.heat(evidence.log_likelihood)).widened(evidence.radius_scale)

    def descend(self, start: Sequence[Floats], features: Floats, xy_m: Floats, floor: Ints | int = 0) -> list[Floats]:
        """The parameters after the inner steps (eq. 13) on support points' aligned fingerprints, places and floors."""
        xy_m = unfolded(xy_m, floor)
        padded = np.resize(np.arange(len(xy_m)), -(-len(xy_m) // STEP_POINTS) * STEP_POINTS)
        weight = (np.arange(len(padded)) < len(xy_m)) / max(len(xy_m), self.spec.full_support)
        stepped = []
        for view, parameters in enumerate(start):
            heard = np.isfinite(features[padded, view]) & self.usable[view, :, None]
            support = _inputs(features[padded, view], heard)
            support |= {"xy_m": xy_m[padded].astype("f"), "weight": (weight * heard.any(axis=(1, 2))).astype("f")}
            parts = [
                self._arrays[view] | {name: values[first : first + STEP_POINTS] for name, values in support.items()}
                for first in range(0, len(padded), STEP_POINTS)
            ]
            for _ in range(self.spec.inner_steps):
                # The loss is a sum over points, so the steps on its parts add up.
                ends = [self._runtime.run("step", part | {"parameters": parameters})["stepped"] for part in parts]
                parameters = parameters + sum(end - parameters for end in ends)
            stepped.append(parameters)
        return stepped

    def _everywhere(self, view: int, inputs: dict[str, Array]) -> dict[str, Array]:
        tables = self._tables(view) | inputs
        if not (self.is_large and is_stored_by_cell(tables)):
            return self._runtime.run("locate", tables)
        outputs = self._runtime.run(PARTS_GRAPH, as_one_part(tables))
        return {name: each[0] for name, each in outputs.items()}

    def _tables(self, view: int) -> dict[str, Array]:
        if view not in self._prepared:
            tables = self._runtime.run("prepare", self._arrays[view] | {"parameters": self.parameters[view]})
            self._prepared[view] = self._arrays[view] | tables
        return self._prepared[view]

    def _floor(self, site: Site) -> Floor:
        arrays, spec, drawn_m = self.bundle.arrays, self.spec, dict(zip(site.floor_names, site.outlines_m, strict=True))
        pairs = zip(self.floor_names(site), spec.site.outlines_m, strict=True)
        outlines_m = [drawn_m.get(name) or trained_m for name, trained_m in pairs]
        return Floor(
            arrays.cells_m,
            arrays.log_prior,
            spec.inside_cells,
            spec.cell_m,
            outlines_m,
            arrays.floor_numbers,
            spec.label_error_m,
        )


def mean_misfit(misfit: Floats) -> Floats:
    """(n,) the geometric mean over the receivers (n, receivers) that tell a direction, or 1."""
    known = misfit > 0
    mean: Floats = np.exp(np.log(np.where(known, misfit, 1)).sum(axis=1) / np.maximum(known.sum(axis=1), 1))
    return mean


def widening(misfit: Floats) -> Floats:
    """Of the radius. A device that fits the map badly, as at another height, is further off than its heat map says."""
    return misfit.clip(1, _MOST_WIDENING)


def _silence(bundle: Bundle) -> Silence | None:
    return None if bundle.arrays.hearing is None else Silence(bundle.arrays.hearing, bundle.spec.inside_cells)


def _inputs(features: Floats, heard: Bools, weights: Floats | float = 1.0) -> dict[str, Array]:
    parts = {"features": np.where(heard, features, 0), "heard": heard * weights}
    return {name: part.astype(np.float32, copy=False) for name, part in parts.items()}
