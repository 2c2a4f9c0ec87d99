"""A trial's figures, and whether they keep the user's limits."""

import datetime
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from edge.acceptance.trial import Answer, Trial
from edge.errors import UserError
from edge.version import version

FORMAT = 1


class Figure(NamedTuple):
    """A length is limited from above, and a share from below."""

    label: str
    option: str
    needs: str = ""

    @property
    def is_length(self) -> bool:
        return self.option.startswith("--max")

    def shown(self, value: float) -> str:
        return f"{value:.2f} m" if self.is_length else f"{value:.1%}".replace(".0%", "%")


FIGURES = {
    "mean_m": Figure("Mean error", "--max-mean"),
    "median_m": Figure("Median error", "--max-median"),
    "p90_m": Figure("90th percentile", "--max-p90"),
    "p95_m": Figure("95th percentile", "--max-p95"),
    "right_floor": Figure("Right floor", "--min-floor", "the site has no floors"),
    "right_zone": Figure("Right zone", "--min-zone", "no true place lies in a zone"),
    "within_radius": Figure("Within the radius", "--min-coverage"),
    "located": Figure("Located", "--min-located"),
}


@dataclass(frozen=True)
class Check:
    figure: str
    limit: float
    measured: float
    passed: bool


@dataclass(frozen=True)
class Verdict:
    """`limits` is by the names of `FIGURES`, in metres or as shares of 1."""

    trial: Trial
    limits: Mapping[str, float]
    date: datetime.datetime = field(default_factory=lambda: datetime.datetime.now().astimezone())

    def __post_init__(self) -> None:
        for name in self.limits:
            if name not in FIGURES:
                raise UserError("the limits", f"there is no figure {name!r}", f"Choose from {', '.join(FIGURES)}.")
            if self.figures[name] is None:
                raise UserError(
                    FIGURES[name].option, f"this cannot be checked, as {FIGURES[name].needs}", "Leave it out."
                )

    @cached_property
    def figures(self) -> dict[str, float | None]:
        return figures_of(self.trial.answers) | {"located": round(float(self.trial.located), 6)}

    @cached_property
    def checks(self) -> list[Check]:
        return [
            Check(name, limit, value, value <= limit if FIGURES[name].is_length else value >= limit)
            for name, value in self.figures.items()
            if (limit := self.limits.get(name)) is not None and value is not None
        ]

    @property
    def passed(self) -> bool | None:
        """None without limits."""
        return all(check.passed for check in self.checks) if self.checks else None

    def confusion(self, column: str) -> Counter[tuple[str | None, str | None]]:
        """How often each true "floor" or "zone" got each answer. Empty if the site has none."""
        pairs = Counter((getattr(each, f"true_{column}"), getattr(each, column)) for each in self.trial.answers)
        return pairs if any(map(any, pairs)) else Counter()

    def as_json(self) -> dict[str, Any]:
        trial = self.trial
        return {
            "format": FORMAT,
            "version": version(),
            "date": self.date.isoformat(timespec="seconds"),
            "site": trial.site.name,
            "simulated": trial.site.simulated,
            "model": trial.model,
            "source": trial.folder.resolve().name,
            "kind": trial.kind,
            "count": len(trial.answers),
            "unscored": trial.unscored,
            "quality": Counter(each.quality for each in trial.answers),
            **self.figures,
            "passed": self.passed,
            "checks": [asdict(check) for check in self.checks],
            "cautions": trial.cautions,
            **{
                f"{column}_confusion": [
                    {"true": true, "answered": answered, "count": count}
                    for (true, answered), count in self.confusion(column).items()
                ]
                for column in ("floor", "zone")
            },
            "answers": [asdict(each) for each in trial.answers],
        }


def figures_of(answers: Sequence[Answer]) -> dict[str, float | None]:
    """Of at least one answer. Every answer counts, whatever its quality."""
    errors_m = np.array([each.error_m for each in answers])
    lengths_m = np.round([errors_m.mean(), *np.percentile(errors_m, [50, 90, 95])], 3).tolist()
    return dict(zip(FIGURES, lengths_m, strict=False)) | {
        "right_floor": _share(each.floor == each.true_floor for each in answers if each.true_floor),
        "right_zone": _share(each.zone == each.true_zone for each in answers if each.true_zone),
        "within_radius": _share(each.error_m <= each.accuracy_m and each.floor == each.true_floor for each in answers),
    }


def _share(outcomes: Iterable[bool]) -> float | None:
    counts = Counter(outcomes)
    return round(counts[True] / counts.total(), 6) if counts else None
