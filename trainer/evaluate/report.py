"""The report: one HTML file, with its figures inside and no script."""

import base64
import io
import warnings
from collections.abc import Iterator
from html import escape
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from edge import reports
from edge.files import write_atomically
from trainer.evaluate import figures, site_figures, wording
from trainer.evaluate.methods import METHODS
from trainer.evaluate.results import Results

_STYLE = {
    "svg.hashsalt": "envcoloc",
    "text.parse_math": False,  # a dollar in a name is a dollar
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ad",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceef1",
    "legend.frameon": False,
}


def write_report(results: Results, path: Path) -> None:
    """A section appears if the site and the methods give it something to show."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = {
            wording.case(results): _headline(results),
            "Where it is weak": _weak_spots(results),
            "Methods compared": _comparison(results),
            "What the scan and the diffusion add": _ablation(results),
            "Learning": _learning(results),
            "The site's signals": _signals(results),
        }
        page = reports.page(f"Accuracy at {results.site.name}", wording.set_up(results), sections)
    write_atomically(path, page.encode())


def _headline(results: Results) -> Iterator[str]:
    score = results.scores[results.headline]
    tiles = {"Mean error": score.mean_m, "Half are within": score.median_m, "80% are within": score.p80_m}
    if centre := results.scores.get(("centre", score.protocol, score.support)):
        tiles["Always answering the centre"] = centre.mean_m
    yield '<dl class="tiles">'
    yield from (f"<div><dt>{name}</dt><dd>{value_m:.2f} m</dd></div>" for name, value_m in tiles.items())
    yield "</dl>"


def _weak_spots(results: Results) -> Iterator[str]:
    yield '<div class="beside">'
    untested = " Grey ones were never tested." if np.isnan(results.by_point(results.headline)).any() else ""
    yield _figure(figures.error_over_floor(results), f"The mean error at each surveyed point.{untested}")
    yield f"<div>{reports.table(wording.weakest_points(results))}{reports.table(wording.zones(results))}</div></div>"


def _comparison(results: Results) -> Iterator[str]:
    plan, (best, _, support) = results.plan, results.headline
    others = [name for name in plan.methods if name not in ("noenv", "nodiff")] or list(plan.methods)
    yield reports.table(
        wording.comparison(results, others, support), f"Table I. Error [m] with {support} support points."
    )
    if "sub-region" in plan.protocols:
        yield (
            "<p>In a sub-region, the support points give away roughly where the queries are, so judge a method against "
            "the support centroid. A deployed locator works on the whole room.</p>"
        )
    yield from (f"<p>{escape(text)}</p>" for text in wording.cautions(results))
    yield _figure(figures.method_cdfs(results, others), f"The errors' distribution with {support} support points.")
    if len(plan.support) > 1:
        for protocol in plan.protocols:
            yield reports.table(wording.by_support(results, protocol), f"Mean error [m] by support size, {protocol}.")
        method = "envcoloc" if "envcoloc" in plan.methods else best
        yield _figure(figures.support_cdfs(results, method), f"{METHODS[method].label}, by number of support points.")


def _ablation(results: Results) -> Iterator[str]:
    variants, support = [name for name in wording.ABLATIONS if name in results.plan.methods], results.headline[2]
    if len(variants) > 1:
        yield reports.table(
            wording.comparison(results, variants, support), f"Table II. Error [m] with {support} support points."
        )
        yield _figure(figures.method_cdfs(results, variants), "The variants' errors. Equal curves hide each other.")
    yield from (f"<p>{escape(text)}</p>" for text in wording.scan_verdicts(results))
    yield reports.table(wording.theory(results), "The paper's theory, measured on tasks of the target round.")


def _learning(results: Results) -> Iterator[str]:
    methods = results.plan.methods
    if method := next((name for name in ("envcoloc", "nodiff", "noenv", "metaloc") if name in methods), None):
        unit = "The loss is the mean squared error, in units of the survey's own variance."
        yield _figure(figures.convergence(results, method), f"Meta-training of {METHODS[method].label}. {unit}")
        shown = [method, *["ri"] * ("ri" in methods)]
        yield _figure(figures.adaptation(results, shown), "Adaptation to the target round, on up to 10 support points.")


def _signals(results: Results) -> Iterator[str]:
    site, target = results.site, results.target
    pair = site_figures.ambiguous_pair(target.scan, target.samples.xy_m) if target.scan else None
    for receiver, name in enumerate(site.receivers):
        amplitudes = site_figures.read_amplitudes(site, target, receiver)
        if np.isfinite(amplitudes.calibrated).any():  # not every receiver reports an RSSI
            caption = f"The power that {name} hears from each point. Its gain control hides the path loss"
            yield _figure(site_figures.calibration(site, target, amplitudes), f"{caption} until calibration.")
            break
    if target.scan and pair:
        amplitudes = site_figures.read_amplitudes(site, target, pair.receiver)
        name = list(site.receivers)[pair.receiver]
        caption = f"Two points about equally far from {name}, and what the scan finds on the way to each."
        yield _figure(site_figures.fresnel_zones(site, target, target.scan, pair, amplitudes), caption)


def _figure(figure: Figure, caption: str) -> str:
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    image = (
        f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}">'
    )
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
