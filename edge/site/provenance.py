"""Which recorded points a model has learned from, so that its error on them is never taken for its accuracy."""

import hashlib
from collections.abc import Iterable

from edge.site.survey import Survey

_HEAD_BYTES = 4096


def point_digests(surveys: Iterable[Survey]) -> tuple[str, ...]:
    """One for each point, by what was recorded there: the same in a copy, under any name."""
    digests = []
    for point in (point for survey in surveys for point in survey.points):
        size, longest = max((path.stat().st_size, path) for path in point.captures.values())
        with longest.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        digests.append(hashlib.sha256(head + f"{size} {point.mac}".encode()).hexdigest()[:12])
    return tuple(digests)
