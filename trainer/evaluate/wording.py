"""An evaluation's results as sentences and tables, for the terminal and the report alike."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from edge.reports import Table, columns
from trainer.evaluate.results import STATISTICS, Results, Score

ABLATIONS = ("metaloc", "noenv", "noenv-bundle", "nodiff", "envcoloc", "envcoloc-bundle")
PAPER = "Environment-Conditioned Diffusion Meta-Learning for Data-Efficient WiFi Localization, arXiv:2605.10004"
_WEAKEST = 5
_THEORY = {
    "offset_variance": "Variance of the ideal offsets",
    "explained_variance": "R(Y): the part that the scan explains",
    "generator_bias": "ψ_b: squared error of the mean offset (ψ_det for NoDiff)",
    "generator_noise": "ψ_v + ψ: variance between draws",
    "step_times_smoothness": "Step size times L (Assumption 1 needs at most 1)",
    "contraction_bound": "r^K: bound on the squared distance left (Lemma 1)",
    "contraction": "Squared distance left, as measured",
}


def set_up(results: Results) -> str:
    """What was trained and tested on."""
    plan = results.plan
    text = f"Trained on {', '.join(plan.rounds)} and tested on {plan.target}"
    text = f"Cross-validated on {plan.target}" if plan.rounds == (plan.target,) else text
    if plan.seen_places:
        text += ", at places that were trained on too, which flatters every method."
    elif results.units == "stretches":
        held_out = f", in {plan.folds} parts: each stretch is tested by a model that saw none of it."
        text += held_out if plan.target in plan.rounds else ", another walk."
        text += " The truth is the route as tapped, and each sample is located alone, with no tracking."
    elif plan.folds == 1:
        text += ", at places that are no training round's points."
    else:
        text += f", in {plan.folds} parts: each place is tested by a model that saw it in no round."
    if plan.scan and not all(each.scan for each in results.data.rounds):
        text += " Not every round has a scan: where there is none, the generators run unconditioned."
    if plan.iterations is not None:
        text += f" Meta-learning ran for at most {plan.iterations} iterations."
    if len(plan.seeds) > 1:
        varied = "the training and the tasks" if plan.retrain else "the tasks, with one training"
        text += f" ± is the standard deviation over {len(plan.seeds)} seeds of {varied}."
    return text + " The site is simulated." * results.site.simulated


def case(results: Results) -> str:
    """The headline's method and conditions."""
    method, protocol, support = results.headline
    adapted = f"adapted on {support} point{'s' * (support > 1)}" if support else "not adapted"
    return f"{results.label(method)}, {adapted}{', within sub-regions' * (protocol == 'sub-region')}"


def comparison(results: Results, methods: Iterable[str], support: int) -> Table:
    """Tables I and II: mean, median and 80th percentile under each protocol."""
    protocols = results.plan.protocols
    floors = len(results.site.floors) > 1
    names = ["95% interval", "median", "80th", *["right floor"] * floors]
    table = [["Method", *(each for protocol in protocols for each in (f"{protocol}: mean", *names))]]

    def cells(score: Score | None) -> list[str]:
        mean, *others = (_cell(score, name) for name in STATISTICS)
        floor = f"{score.right_floor:.0%}" if score and score.right_floor is not None else "-"
        return [mean, _interval(score) if score else "-", *others, *[floor] * floors]

    for method in methods:
        if any(scores := [results.scores.get((method, protocol, support)) for protocol in protocols]):
            table.append([results.label(method), *(cell for score in scores for cell in cells(score))])
    return table


def by_support(results: Results, protocol: str) -> Table:
    """The mean error for each number of support points."""
    sizes = results.plan.support
    return [["Support points", *map(str, sizes)]] + [
        [results.label(method), *(_cell(results.scores.get((method, protocol, size)), "mean_m") for size in sizes)]
        for method in results.plan.methods
    ]


def weakest_points(results: Results) -> Table:
    rows = [
        [
            each["point"],
            f"{each['x']:.2f}, {each['y']:.2f}" + (f", {each['floor']}" if each["floor"] else ""),
            f"{each['error_m']:.2f}",
        ]
        for each in results.points()[:_WEAKEST]
    ]
    return [[f"Weakest {results.units}", "at", "error [m]"], *rows]


def zones(results: Results) -> Table:
    errors_m = defaultdict(list)
    for each in results.points():
        if each["zone"]:
            errors_m[each["zone"]].append(each["error_m"])
    rows = [[zone, str(len(values)), f"{np.mean(values):.2f}"] for zone, values in errors_m.items()]
    return [["Zone", results.units, "error [m]"], *rows]


def theory(results: Results) -> Table:
    """The terms of section IV, for each conditioned generator."""
    measured = {
        f"{results.label(method)}, {protocol}": terms
        for protocol in results.plan.protocols
        for method in ("envcoloc", "nodiff")
        if (terms := results.notes(method, protocol).get("theory"))
    }
    rows = [[label, *(f"{terms[name]:.3g}" for terms in measured.values())] for name, label in _THEORY.items()]
    return [["Term", *measured], *(rows if measured else [])]


def scan_verdicts(results: Results) -> list[str]:
    """Whether the scan pays for EnvCoLoc: by Corollary 1, and as measured against NoEnv."""
    verdicts = []
    for protocol in results.plan.protocols:
        if terms := results.notes("envcoloc", protocol).get("theory"):
            explained, noise = terms["explained_variance"], terms["generator_noise"]
            text = f"{protocol.capitalize()}: the scan explains {explained / terms['offset_variance']:.1%} of the "
            text += (
                f"variance of the ideal offsets. R(Y) = {explained:.2g} is {'above' if explained > noise else 'below'} "
            )
            text += f"the generator's noise of {noise:.2g}, so by Corollary 1 it "
            text += "can pay." if explained > noise else "does not pay."
            seen, blind = (results.scores.get((name, protocol, results.headline[2])) for name in ("envcoloc", "noenv"))
            if seen and blind:
                text += f" The mean error is {seen.mean_m:.2f} m with it and {blind.mean_m:.2f} m without."
            verdicts.append(text)
    return verdicts


def cautions(results: Results) -> list[str]:
    return [
        f"{results.label(score.method)} ({score.protocol}, {score.support} support points): {score.diverged} of "
        f"{score.predictions} answers were far off the floor, and count as twice its diagonal."
        for score in results.scores.values()
        if score.diverged
    ]


def in_words(results: Results) -> str:
    score, plan = results.scores[results.headline], results.plan
    parts = [
        f"{case(results)}: the mean error is {score.mean_m:.2f} m, and 80% are within {score.p80_m:.2f} m.\n"
        + certainty(results),
        set_up(results),
        *(f"Mean error [m], {each}:\n{columns(by_support(results, each))}" for each in plan.protocols),
        *(columns(table) for table in (weakest_points(results), zones(results)) if table[1:]),
    ]
    return "\n\n".join([*parts, *scan_verdicts(results), *cautions(results)]) + "\n"


def certainty(results: Results) -> str:
    """How sure the headline is."""
    score = results.scores[results.headline]
    floor = "" if score.right_floor is None else f" The floor is right in {score.right_floor:.0%} of the answers."
    return f"From {score.points} {results.units}, the mean's 95% interval is {_interval(score)} m.{floor}"


def _interval(score: Score) -> str:
    return "{:.2f} to {:.2f}".format(*score.interval_m["mean_m"])


def _cell(score: Score | None, statistic: str) -> str:
    if score is None:
        return "-"
    return f"{getattr(score, statistic):.2f}" + (f" ± {score.spread_m[statistic]:.2f}" if score.spread_m else "")
