"""The acceptance report: report.html for people, and report.json for programs."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from pathlib import Path

from edge import reports
from edge.acceptance.drawing import LEGEND, MOST_ARROWS, draw_floor
from edge.acceptance.trial import Answer, Trial
from edge.acceptance.verdict import FIGURES, Verdict, figures_of
from edge.files import write_atomically
from edge.model.state import State
from edge.reports import Table
from edge.version import version

_WORST = 5
_MOST_COLUMNS = 12  # of a confusion table. With more, only the mix-ups are listed
_DOUBTS = {
    "few_receivers": "too few receivers heard the device to be sure of its place, so it enters no zone.",
    "outside": "the device sounded as if it were beyond the surveyed floor, so it has no zone.",
    "conflicting": "its address was heard at two places at once, so it enters no zone.",
}
_RADIUS = "Each answer states a radius that should hold the true place about 68% of the time."
_TRUTHS = {
    "survey": "Each point was located once, from all of its frames.",
    "recording": "It was played through the locator, and each position is compared with truth.csv, lag included.",
    "stroll": "It was played through the locator, and each position is compared with the route as tapped, "
    "so the taps' own error is included.",
}


def write_report(verdict: Verdict, folder: Path, state: State) -> None:
    """An earlier report in the folder is kept, as report-1, report-2 and so on. `state` has the floor plans."""
    texts = {"html": _page(verdict, state), "json": json.dumps(verdict.as_json(), ensure_ascii=False) + "\n"}
    folder.mkdir(parents=True, exist_ok=True)
    number = next(number for number in count(1) if not any(folder.glob(f"report-{number}.*")))
    for ending, text in texts.items():
        if (path := folder / f"report.{ending}").exists():
            path.rename(folder / f"report-{number}.{ending}")
        write_atomically(path, text.encode(errors="replace"))


def in_words(verdict: Verdict) -> str:
    """For a terminal."""
    figures = [[FIGURES[name].label, FIGURES[name].shown(value)] for name, value in _measured(verdict).items()]
    parts = [reports.columns([[_counted(verdict.trial).capitalize(), str(len(verdict.trial.answers))], *figures])]
    parts.append(_RADIUS)
    if verdict.checks:
        parts += reports.columns(_checks(verdict)), _outcome(verdict)
    return "\n\n".join(parts)


def _page(verdict: Verdict, state: State) -> str:
    trial = verdict.trial
    set_up = (
        f"Model {trial.model}, tested on {verdict.date:%Y-%m-%d at %H:%M %Z} with EnvCoLoc {version()}, on the "
        f"{trial.kind} “{trial.folder.resolve().name}”. {_TRUTHS[trial.kind]}"
    )
    sections = {
        "Result": _result(verdict),
        "Errors on the floor plan": _floors(trial, state),
        "Floors": _places(verdict, "floor"),
        "Zones": _places(verdict, "zone"),
        "Details": _details(trial),
    }
    return reports.page(f"Acceptance test of {trial.site.name}", set_up, sections)


def _result(verdict: Verdict) -> Iterator[str]:
    trial = verdict.trial
    if verdict.checks:
        yield reports.paragraph(_outcome(verdict), f"verdict {'passed' if verdict.passed else 'failed'}")
    simulated = ["This site is simulated."] * trial.site.simulated
    yield from (reports.paragraph(text, "caution") for text in (*simulated, *trial.cautions))
    figures = {FIGURES[name].label: FIGURES[name].shown(value) for name, value in _measured(verdict).items()}
    yield reports.tiles({_counted(trial).capitalize(): str(len(trial.answers))} | figures)
    yield reports.table(_checks(verdict))
    yield reports.paragraph(
        f"Errors are horizontal, and every answer counts, whatever its quality. {_RADIUS}"
        + " Located is the share of the time in which positions came at most 2 s apart." * (trial.kind != "survey")
        + f" {_counted(trial).capitalize()} left out for want of a truth: {trial.unscored}." * bool(trial.unscored)
    )


def _floors(trial: Trial, state: State) -> Iterator[str]:
    yield reports.paragraph(LEGEND)
    by_floor = _grouped(trial, lambda each: each.true_floor)
    for floor in trial.site.floor_names:
        if answers := by_floor.get(floor):
            shown = answers if trial.kind == "survey" else answers[:: -(-len(answers) // MOST_ARROWS)]
            some = f", of which {len(shown)} are drawn, evenly chosen" * (len(shown) < len(answers))
            caption = f"{f'{floor}: ' if floor else ''}{len(answers)} {_counted(trial)}{some}."
            yield reports.figure(draw_floor(trial.site, floor, shown, state), caption)
        else:
            yield reports.paragraph(f"The floor {floor} was not tested.", "caution")


def _places(verdict: Verdict, column: str) -> Iterator[str]:
    """The figures of each floor or zone, and what it was taken for."""
    trial, confusion = verdict.trial, verdict.confusion(column)
    if not confusion:
        return
    groups = _grouped(trial, lambda each: getattr(each, f"true_{column}"))
    known = list(trial.site.floors if column == "floor" else trial.site.zones)
    yield reports.table(
        _breakdown(trial, column.capitalize(), {name: groups[name] for name in known if name in groups})
    )
    if column == "zone" and (untested := [name for name in known if name not in groups]):
        yield reports.paragraph(f"Not tested: {', '.join(untested)}.")
    names = [name for name in (*known, None) if any(name in pair for pair in confusion)]
    label = {name: name or f"(no {column})" for name in names}
    if len(names) <= _MOST_COLUMNS:
        rows = [
            [label[true], *(str(confusion[true, name] or "·") for name in names)] for true in names if true in groups
        ]
        yield reports.table([["True ↓, answered →", *label.values()], *rows], f"What each {column} was taken for.")
    else:
        rows = [[label[true], label[name], str(n)] for (true, name), n in confusion.most_common() if true != name]
        yield reports.table([["True", "Answered", _counted(trial).capitalize()], *rows], "Every mix-up.")


def _details(trial: Trial) -> Iterator[str]:
    if trial.kind != "survey":
        yield reports.table(_breakdown(trial, "Device", _grouped(trial, lambda each: each.name)))
    qualities = Counter(each.quality for each in trial.answers).most_common()
    yield reports.table([["Quality", _counted(trial).capitalize()], *([name, str(n)] for name, n in qualities)])
    yield from (reports.paragraph(f"{name}: {_DOUBTS[name]}") for name, _ in qualities if name in _DOUBTS)
    rows = [
        [
            each.name,
            _place(each.true_x, each.true_y, each.true_floor),
            _place(each.x, each.y, each.floor),
            f"{each.error_m:.2f} m",
        ]
        for each in sorted(trial.answers, key=lambda each: -each.error_m)[:_WORST]
    ]
    yield reports.table([["Largest errors", "True place [m]", "Answer [m]", "Error"], *rows])


def _breakdown(trial: Trial, heading: str, groups: Mapping[str | None, list[Answer]]) -> Table:
    names = [name for name, value in figures_of(trial.answers).items() if value is not None and name != "p95_m"]
    table = [[heading, _counted(trial).capitalize(), *(FIGURES[name].label for name in names)]]
    for group, answers in groups.items():
        figures = figures_of(answers)
        shown = ("-" if (value := figures[name]) is None else FIGURES[name].shown(value) for name in names)
        table.append([group or "", str(len(answers)), *shown])
    return table


def _checks(verdict: Verdict) -> Table:
    table = [["Limit", "Required", "Measured", "Result"]]
    for check in verdict.checks:
        figure, result = FIGURES[check.figure], "passed" if check.passed else "FAILED"
        limit, in_full = (f"{v:g} m" if figure.is_length else f"{100 * v:g}%" for v in (check.limit, check.measured))
        measured = figure.shown(check.measured) if check.passed else in_full  # a narrow miss must not read as a tie
        table.append([figure.label, f"at {'most' if figure.is_length else 'least'} {limit}", measured, result])
    return table


def _outcome(verdict: Verdict) -> str:
    missed = [FIGURES[check.figure].label.lower() for check in verdict.checks if not check.passed]
    return f"Failed: {', '.join(missed)}." if missed else "Passed: every limit is kept."


def _measured(verdict: Verdict) -> dict[str, float]:
    """A survey has a position for every point, or is refused."""
    shown = (name for name in FIGURES if name != "located" or verdict.trial.kind != "survey")
    return {name: value for name in shown if (value := verdict.figures[name]) is not None}


def _grouped(trial: Trial, key: Callable[[Answer], str | None]) -> dict[str | None, list[Answer]]:
    groups = defaultdict(list)
    for answer in trial.answers:
        groups[key(answer)].append(answer)
    return dict(groups)


def _counted(trial: Trial) -> str:
    return "points" if trial.kind == "survey" else "positions"


def _place(x: float, y: float, floor: str | None) -> str:
    return f"{x:.2f}, {y:.2f}" + (f", {floor}" if floor else "")
