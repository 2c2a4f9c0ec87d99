"""The largest site that the product is built for, and the check that lengths are in metres."""

from collections.abc import Sequence

MAX_RECEIVERS = 32
MAX_DEVICES = 200
MAX_FLOORS = 8
MAX_CORNERS = 5000  # of a stroll: more than one a second, for an hour
LEAST_POINTS = 4  # to train on
MAX_POINTS = 2000
MAX_AREA_M2 = 2000
# A floor of the largest area is this long only as a corridor, and any room in centimetres is longer.
MAX_SPAN_M = 200
MAX_HEIGHT_M = 20
# Positions are float32 in the network: a millimetre is lost at about this distance from the origin.
MAX_COORDINATE_M = 10_000


def check_metres(places: Sequence[Sequence[float]]) -> None:
    """Raise ValueError if these (x, y, ...) places cannot be on one floor, measured in metres."""
    for name, values in zip("xy", zip(*places, strict=False), strict=False):
        low, high = min(values), max(values)
        if high - low > MAX_SPAN_M:
            raise ValueError(
                f"{name} runs from {low:g} to {high:g}, past the limit of {MAX_SPAN_M} m across a site: "
                "these look like centimetres or millimetres, not metres"
            )
        if max(-low, high) > MAX_COORDINATE_M:
            raise ValueError(
                f"{name} reaches {max(low, high, key=abs):g}, past the limit of {MAX_COORDINATE_M} m from the origin: "
                "measure in metres from a corner of the floor"
            )


def check_height(height_m: float) -> float:
    """The height, or ValueError if it cannot be in metres above the floor."""
    if abs(height_m) > MAX_HEIGHT_M:
        raise ValueError(f"a height of {height_m:g} is past the limit of {MAX_HEIGHT_M} m: it looks like centimetres")
    return height_m
