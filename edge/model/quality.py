"""How far to trust a position."""

from collections.abc import Iterator
from itertools import compress
from typing import Literal

from edge.arrays import Bools
from edge.model.floor import Estimates
from edge.model.model import Model

Quality = Literal["ok", "few_receivers", "outside"]

# A router tells a distance and a direction, and a Pi only a distance. It takes three such facts to fix a place.
_FACTS_NEEDED = 3


class QualityJudge:
    """Says which receivers a position rests on, and how far to trust it."""

    def __init__(self, model: Model) -> None:
        self._receivers, self._facts = model.receivers, ((1 + model.has_phases) * model.usable.any(axis=0)).tolist()
        self._needed = min(_FACTS_NEEDED, sum(self._facts))

    def __call__(self, heard: Bools, estimates: Estimates) -> Iterator[tuple[Quality, tuple[str, ...]]]:
        """For each position, given the receivers (n, receivers) that heard it."""
        for marked, outside in zip(heard.tolist(), estimates.outside.tolist(), strict=True):
            fixed = sum(compress(self._facts, marked)) >= self._needed
            quality: Quality = "few_receivers" if not fixed else "outside" if outside else "ok"
            yield quality, tuple(compress(self._receivers, marked))
