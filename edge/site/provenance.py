"""Which recorded points a model has learned from, so that its error on them is never taken for its accuracy."""

import hashlib
from collections.abc import Iterable

from edge.nexmon.npz import is_npz
from edge.site.recording import Recording
from edge.site.survey import Survey

_HEAD_BYTES = 4096


def point_digests(surveys: Iterable[Survey | Recording]) -> tuple[str, ...]:
    """One for each point or whole recording, by what was recorded: the same in a copy, under any name."""
    digests = []
    for survey in surveys:
        parts = (
            [(each.captures, each.mac) for each in survey.points]
            if isinstance(survey, Survey)
            else [(survey.captures, 0)]
        )
        for captures, mac in parts:
            size, longest = max((path.stat().st_size, path) for path in captures.values())
            with longest.open("rb") as file:
                head = file.read(_HEAD_BYTES)
                if is_npz(head):  # archives may all start with the same times, but end with their arrays' checksums
                    file.seek(max(size - _HEAD_BYTES, 0))
                    head = file.read()
            digests.append(hashlib.sha256(head + f"{size} {mac}".encode()).hexdigest()[:12])
    return tuple(digests)
