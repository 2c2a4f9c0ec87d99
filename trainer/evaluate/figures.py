"""The figures of the results: errors over the floor and their distributions, and the curves of the two loops."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from edge.arrays import Floats, distances_m
from edge.site import Site
from edge.site.limits import MAX_SPAN_M
from trainer.evaluate.results import Key, Results
from trainer.paper.learner import VALIDATE_EVERY

# A method has one colour in all figures. Those that learn nothing are grey, and near relatives differ by their dashes.
_LINES = {
    "centre": ("#9aa3ad", ":"),
    "centroid": ("#59636e", "-"),
    "ri": ("#8c6d31", "--"),
    "knn": ("#c3c9d0", "--"),
    "knn-tuned": ("#e69f00", "-"),
    "knn-phase": ("#b35900", "--"),
    "transloc": ("#cc79a7", "-"),
    "confi": ("#56b4e9", "-"),
    "metaloc": ("#0072b2", "-"),
    "noenv": ("#7b52ab", "--"),
    "noenv-bundle": ("#3d2560", ":"),
    "nodiff": ("#e69f00", "-."),
    "envcoloc": ("#d53e00", "-"),
    "envcoloc-bundle": ("#6e2000", ":"),
    "default": ("#009e73", "-"),
}
_OWN_DASHES = ("-", "--", "-.", ":")  # a user's own methods are black
_WIDTH_IN = 10.0
_LABEL_BOX = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}


def panels(count: int, height_in: float = 3.5) -> tuple[Figure, list[Axes]]:
    figure = Figure((_WIDTH_IN if count > 1 else 0.68 * _WIDTH_IN, height_in), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def floor_plan(axes: Axes, site: Site, xy_m: Floats, floor: int = 0) -> None:
    """The outline and the receivers, with the view set around them and the points (n, 2)."""
    if outline_m := site.outlines_m[floor]:
        axes.add_patch(Polygon(outline_m, fill=False, color="#59636e", linewidth=1.5))
    for name, receiver in site.receivers.items():
        if receiver.position_m and receiver.floor == site.floor_names[floor]:
            x, y = receiver.position_m[:2]
            axes.plot(x, y, "^", color="#1f2328", markeredgecolor="white", markersize=9)
            axes.annotate(name, (x, y), (0, 8), textcoords="offset points", ha="center", bbox=_LABEL_BOX)
    axes.update_datalim(xy_m)
    axes.margins(0.09)
    axes.set(aspect="equal", xlabel="x [m]", ylabel="y [m]")
    axes.grid(False)


def heat_map(
    axes: Axes, xy_m: Floats, values: Floats, label: str, colours: str, limits: tuple[float, float] | None = None
) -> None:
    """One tile for each point (n, 2), grey where the value is NaN."""
    nearest_m = np.sort(distances_m(xy_m[:: len(xy_m) // 500 + 1], xy_m), axis=1)[:, :2].max(axis=1)
    corners_m = 0.46 * max(float(np.quantile(nearest_m, 0.25)), 0.15) * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    tiles = PolyCollection(list(xy_m[:, None] + corners_m), array=values, edgecolors="#0000001a", linewidths=0.5)
    tiles.set_cmap(colormaps[colours].with_extremes(bad="#e6e8eb"))
    tiles.set_clim(*limits or ())
    axes.add_collection(tiles)
    axes.figure.colorbar(tiles, ax=axes, label=label, shrink=0.8)


def error_over_floor(results: Results, floor: int) -> Figure:
    """All floors share one scale."""
    figure, (axes,) = panels(1, 4.6)
    samples, errors_m = results.target.samples, results.by_point(results.headline)
    # A walk has so many samples that a few are always far off.
    most_m = np.nanquantile(np.r_[errors_m, 0], 0.95 if results.units == "stretches" else 1)
    xy_m, errors_m = samples.xy_m[samples.floor == floor], errors_m[samples.floor == floor]
    heat_map(axes, xy_m, errors_m, "mean error [m]", "YlOrRd", (0, float(most_m)))
    floor_plan(axes, results.site, xy_m, floor)
    axes.set_title(results.site.floor_names[floor] or "")
    return figure


def method_cdfs(results: Results, methods: Sequence[str]) -> Figure:
    """Fig. 13 and 15."""
    figure, all_axes = panels(len(results.plan.protocols))
    own = [method for method in methods if method not in _LINES]
    lines: dict[str, tuple[str, str]] = _LINES | {
        method: ("#1f2328", dashes) for method, dashes in zip(own, cycle(_OWN_DASHES))
    }
    for axes, protocol in zip(all_axes, results.plan.protocols, strict=True):
        keys = [(method, protocol, results.headline[2]) for method in methods]
        _cdfs(axes, results, {key: (results.label(key[0]), *lines[key[0]]) for key in keys if key in results.errors})
    _legend(figure)
    return figure


def support_cdfs(results: Results, method: str) -> Figure:
    """Fig. 14."""
    figure, all_axes = panels(len(results.plan.protocols))
    sizes = [size for size in results.plan.support if size >= results.methods[method].least_support]
    colours = [tuple(each) for each in colormaps["viridis"](np.linspace(0.85, 0, len(sizes)))]
    for axes, protocol in zip(all_axes, results.plan.protocols, strict=True):
        lines = zip(sizes, colours, strict=True)
        _cdfs(axes, results, {(method, protocol, size): (f"{size} support", colour, "-") for size, colour in lines})
    _legend(figure)
    return figure


def convergence(results: Results, method: str) -> Figure:
    """Fig. 11."""
    figure, all_axes = panels(len(results.plan.protocols))
    for axes, protocol in zip(all_axes, results.plan.protocols, strict=True):
        notes = results.notes(method, protocol)
        losses, validation = np.array(notes["training_loss"]), notes["validation_loss"]
        checked = VALIDATE_EVERY * np.arange(1, len(validation) + 1)
        means = losses[: VALIDATE_EVERY * len(validation)].reshape(-1, VALIDATE_EVERY).mean(axis=1)
        axes.plot(np.arange(1, len(losses) + 1), losses, color="#d53e00", alpha=0.25, linewidth=0.6, label="each task")
        axes.plot(checked, means, ".-", color="#d53e00", label="training")
        axes.plot(checked, validation, ".-", color="#0072b2", label="held-out places")
        axes.set(title=protocol, xlabel="iteration", ylabel="query loss", ylim=(0, None))
    _legend(figure)
    return figure


def adaptation(results: Results, methods: Sequence[str]) -> Figure:
    """Fig. 12."""
    figure, all_axes = panels(len(results.plan.protocols))
    for axes, protocol in zip(all_axes, results.plan.protocols, strict=True):
        for method in methods:
            for part, dashes in (("support", "--"), ("query", "-")):
                losses, label = results.notes(method, protocol)["adaptation"][part], f"{results.label(method)}, {part}"
                axes.plot(losses, dashes, color=_LINES[method][0], label=label)
        axes.set(title=protocol, xlabel="inner step", ylabel="loss", ylim=(0, None), xticks=range(0, len(losses), 5))
    _legend(figure)
    return figure


def _cdfs(axes: Axes, results: Results, lines: dict[Key, tuple[str, object, str]]) -> None:
    shares, longest_m = np.linspace(0, 1, 201), 0.1
    for key, (label, colour, dashes) in lines.items():
        errors_m = np.quantile(np.fmin(results.errors[key].error_m, MAX_SPAN_M), shares)
        axes.plot(errors_m, shares, dashes, color=colour, label=label)
        longest_m = max(longest_m, errors_m[-3])
        axes.set_title(key[1])
    axes.set(xlabel="error [m]", ylabel="share of answers", xlim=(0, longest_m), ylim=(0, 1))


def _legend(figure: Figure) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
