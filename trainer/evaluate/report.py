"""The report: one HTML file, with its figures inside and no script."""

import base64
import io
import shutil
import warnings
from collections.abc import Iterator
from html import escape
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from edge import reports
from edge.files import write_atomically
from edge.version import version
from trainer.evaluate import figures, site_figures, wording
from trainer.evaluate.results import Results
from trainer.evaluate.saving import FIGURES, REPORT_FILE, TABLES, as_csv

_STYLE = {
    "svg.hashsalt": "envcoloc",
    "text.parse_math": False,  # a dollar in a name is a dollar
    "pdf.fonttype": 42,  # publishers refuse the default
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


def write_report(results: Results, folder: Path) -> None:
    """The page, and its figures and tables as files. A section with nothing to show is left out."""
    exhibits, scanned = _Exhibits(), results.plan.scan
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = {
            wording.case(results): _headline(results),
            "Where it is weak": _weak_spots(results, exhibits),
            "Methods compared": _comparison(results, exhibits),
            "What the scan and the diffusion add" if scanned else "What the diffusion adds": _ablation(
                results, exhibits
            ),
            "Learning": _learning(results, exhibits),
            "The site's signals": _signals(results, exhibits),
            "Source": [reports.paragraph(f"Made by EnvCoLoc {version()}, after the paper {wording.PAPER}.")],
        }
        page = reports.page(f"Accuracy at {results.site.name}", wording.set_up(results), sections)
    for name, files in ((FIGURES, exhibits.figures), (TABLES, exhibits.tables)):
        shutil.rmtree(folder / name, ignore_errors=True)  # an earlier report may have had more
        (folder / name).mkdir()
        for file, content in files.items():
            write_atomically(folder / name / file, content)
    write_atomically(folder / REPORT_FILE, page.encode())


class _Exhibits:
    """Gives the HTML of each figure and table, and keeps its files by name."""

    def __init__(self) -> None:
        self.figures: dict[str, bytes] = {}
        self.tables: dict[str, bytes] = {}

    def figure(self, name: str, figure: Figure, caption: str) -> str:
        for ending, undated in (("svg", "Date"), ("pdf", "CreationDate")):
            figure.savefig(file := io.BytesIO(), format=ending, metadata={undated: None})
            figure.set_layout_engine("none")  # it is laid out now, which takes most of the time
            self.figures[f"{name}.{ending}"] = file.getvalue()
        source = base64.b64encode(self.figures[f"{name}.svg"]).decode()
        return reports.figure(f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{source}">', caption)

    def table(self, name: str, cells: reports.Table, caption: str = "") -> str:
        if cells[1:]:
            self.tables[f"{name}.csv"] = as_csv(cells)
        return reports.table(cells, caption)


def _headline(results: Results) -> Iterator[str]:
    score = results.scores[results.headline]
    tiles = {"Mean error": score.mean_m, "Half are within": score.median_m, "80% are within": score.p80_m}
    if centre := results.scores.get(("centre", score.protocol, score.support)):
        tiles["Always answering the centre"] = centre.mean_m
    yield reports.tiles({name: f"{value_m:.2f} m" for name, value_m in tiles.items()})
    yield reports.paragraph(wording.certainty(results))


def _weak_spots(results: Results, exhibits: _Exhibits) -> Iterator[str]:
    untested = " Grey ones were never tested." if np.isnan(results.by_point(results.headline)).any() else ""
    caption = f"The mean error at each surveyed place.{untested}"
    yield '<div class="beside">'
    for floor in np.unique(results.target.samples.floor).tolist():
        yield exhibits.figure(f"floor-{floor}", figures.error_over_floor(results, floor), caption)
    weakest, zones = wording.weakest_points(results), wording.zones(results)
    yield f"<div>{exhibits.table('weakest', weakest)}{exhibits.table('zones', zones)}</div></div>"


def _comparison(results: Results, exhibits: _Exhibits) -> Iterator[str]:
    plan, (best, _, support) = results.plan, results.headline
    ablated = ("noenv", "nodiff") if "envcoloc" in plan.methods else ()
    others, given = [name for name in plan.methods if name not in ablated], f"{support} support points"
    yield exhibits.table("methods", wording.comparison(results, others, support), f"Table I. Error [m] with {given}.")
    if "sub-region" in plan.protocols:
        yield reports.paragraph(
            "In a sub-region, the support points give away roughly where the queries are, so judge a method against "
            "the support centroid. A deployed locator works on the whole room."
        )
    yield from map(reports.paragraph, wording.cautions(results))
    yield exhibits.figure("methods", figures.method_cdfs(results, others), f"The errors' distribution with {given}.")
    if len(plan.support) > 1:
        for protocol in plan.protocols:
            caption = f"Mean error [m] by support size, {protocol}."
            yield exhibits.table(f"support-{protocol}", wording.by_support(results, protocol), caption)
        method = "envcoloc" if "envcoloc" in plan.methods else best
        caption = f"{results.label(method)}, by number of support points."
        yield exhibits.figure("support", figures.support_cdfs(results, method), caption)


def _ablation(results: Results, exhibits: _Exhibits) -> Iterator[str]:
    variants, support = [name for name in wording.ABLATIONS if name in results.plan.methods], results.headline[2]
    if len(variants) > 1:
        caption = f"Table II. Error [m] with {support} support points."
        yield exhibits.table("ablation", wording.comparison(results, variants, support), caption)
        caption = "The variants' errors. Equal curves hide each other."
        yield exhibits.figure("ablation", figures.method_cdfs(results, variants), caption)
    yield from map(reports.paragraph, wording.scan_verdicts(results))
    yield exhibits.table("theory", wording.theory(results), "The paper's theory, measured on the target round's tasks.")


def _learning(results: Results, exhibits: _Exhibits) -> Iterator[str]:
    methods = results.plan.methods
    if method := next((name for name in ("envcoloc", "nodiff", "noenv", "metaloc") if name in methods), None):
        unit = "The loss is the mean squared error, in units of the survey's own variance."
        caption = f"Meta-training of {results.label(method)}. {unit}"
        yield exhibits.figure("convergence", figures.convergence(results, method), caption)
        shown, caption = [method, *["ri"] * ("ri" in methods)], "Adaptation to the target, on up to 10 support points."
        yield exhibits.figure("adaptation", figures.adaptation(results, shown), caption)


def _signals(results: Results, exhibits: _Exhibits) -> Iterator[str]:
    """The paper's figures of a survey of points on one floor."""
    site, target = results.site, results.target
    if results.units != "points" or len(site.floors) > 1:
        return
    pair = site_figures.ambiguous_pair(target.scan, target.samples.xy_m) if target.scan else None
    for receiver, name in enumerate(site.receivers):
        amplitudes = site_figures.read_amplitudes(site, target, receiver)
        if np.isfinite(amplitudes.calibrated).any():  # not every receiver reports an RSSI
            caption = f"The power that {name} hears from each point. Its gain control hides the path loss"
            figure = site_figures.calibration(site, target, amplitudes)
            yield exhibits.figure("calibration", figure, f"{caption} until calibration.")
            break
    if target.scan and pair:
        amplitudes = site_figures.read_amplitudes(site, target, pair.receiver)
        name = list(site.receivers)[pair.receiver]
        caption = f"Two points about equally far from {name}, and what the scan finds on the way to each."
        yield exhibits.figure(
            "fresnel", site_figures.fresnel_zones(site, target, target.scan, pair, amplitudes), caption
        )
