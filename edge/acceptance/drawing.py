"""One floor as SVG, with an arrow from each true place to its answer."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np

from edge.acceptance.trial import Answer
from edge.model.state import State
from edge.site import Site
from edge.web.plan import Placement, plan_folder, read_plan

MOST_ARROWS = 250
_SIZE, _MARGIN = 900, 45  # of the floor's longer side and around it, in the drawing's own units
_COLOURS = {"within": "#0072b2", "beyond": "#d55e00", "floor": "#a40e26"}
LEGEND = (
    "Each arrow runs from the true place, a dot, to the answer. It is blue if the truth lies within the answer's "
    "radius, and orange if not. A red ring marks an answer on another floor. Triangles are receivers."
)


def draw_floor(site: Site, floor: str | None, answers: Sequence[Answer], state: State) -> str:
    """`answers` are those whose true place is on this floor."""
    import shapely  # slow to import, and only a report needs it here

    outline_m = site.outlines_m[site.floor_number(floor)] or ()
    zones = {name: zone.polygon_m for name, zone in site.zones.items() if zone.floor == floor}
    receivers = {
        name: each.position_m[:2] for name, each in site.receivers.items() if each.position_m and each.floor == floor
    }
    ends_m = [place for each in answers for place in ((each.x, each.y), (each.true_x, each.true_y))]
    canvas = _Canvas([*outline_m, *(xy for polygon in zones.values() for xy in polygon), *receivers.values(), *ends_m])
    plan = read_plan(plan_folder(state, floor))
    parts = [canvas.picture(*plan)] if plan else []
    for name, polygon_m in zones.items():
        parts.append(
            canvas.polygon(polygon_m, 'fill="#dde1e6" fill-opacity=".35" stroke="#9aa3ad" stroke-dasharray="6 4"')
        )
        middle_m = shapely.Polygon(polygon_m).representative_point().coords[0]  # receivers hang on the walls
        parts.append(_label(*canvas.at(middle_m), name, "middle", "#59636e"))
    parts.append(canvas.polygon(outline_m, 'fill="none" stroke="#59636e" stroke-width="3"'))
    parts += (_arrow(canvas, each) for each in answers)
    for name, place_m in receivers.items():
        x, y = canvas.at(place_m)
        parts += f'<path d="M{x} {y - 9}l8 15h-16z" stroke="#fff"/>', _label(x, y - 14, name, "middle", "#1f2328")
    heads = "".join(
        f'<marker id="{kind}" refX="4" refY="2" markerWidth="4" markerHeight="4" orient="auto">'
        f'<path d="M0 0L4 2L0 4z" fill="{colour}"/></marker>'
        for kind, colour in _COLOURS.items()
    )
    return (
        f'<svg role="img" aria-label="The errors on the floor" viewBox="0 0 {canvas.width} {canvas.height}" '
        f'font-size="15">{heads}{"".join(parts)}{"".join(canvas.scale_bar())}</svg>'
    )


class _Canvas:
    """Fits places [m] into the drawing, whose y runs downwards."""

    def __init__(self, places_m: Sequence[Sequence[float]]) -> None:
        low_m, high_m = np.min(places_m, axis=0), np.max(places_m, axis=0)
        self._left_m, self._top_m = float(low_m[0]), float(high_m[1])
        self._per_m = _SIZE / max(float((high_m - low_m).max()), 1.0)
        self.width, self.height = (round(span_m * self._per_m) + 2 * _MARGIN for span_m in high_m - low_m)
        self.width = max(self.width, _SIZE // 3)  # for the scale bar

    def at(self, place_m: Sequence[float]) -> tuple[float, float]:
        right, down = (place_m[0] - self._left_m) * self._per_m, (self._top_m - place_m[1]) * self._per_m
        return round(_MARGIN + right, 1), round(_MARGIN + down, 1)

    def polygon(self, corners_m: Iterable[Sequence[float]], style: str) -> str:
        points = " ".join(f"{x},{y}" for x, y in map(self.at, corners_m))
        return f'<polygon points="{points}" {style}/>'

    def picture(self, jpeg: bytes, picture: Placement) -> str:
        x, y = self.at((picture.x_m, picture.y_m))
        width, height = picture.width_m * self._per_m, picture.height_m * self._per_m
        return (
            f'<image transform="translate({x} {y}) rotate({-picture.turn_deg})" y="{-height}" width="{width}" '
            f'height="{height}" preserveAspectRatio="none" opacity=".5" '
            f'href="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"/>'
        )

    def scale_bar(self) -> Iterator[str]:
        length_m = next((each for each in (20, 10, 5, 2, 1, 0.5) if each * self._per_m <= _SIZE / 5), 0.2)
        length, y = round(length_m * self._per_m, 1), self.height - 12
        yield f'<path d="M{_MARGIN} {y - 6}v6h{length}v-6" fill="none" stroke="#1f2328" stroke-width="1.5"/>'
        yield _label(_MARGIN + length + 8, y + 2, f"{length_m} m", "start", "#1f2328")


def _arrow(canvas: _Canvas, answer: Answer) -> str:
    kind = (
        "floor" if answer.floor != answer.true_floor else "beyond" if answer.error_m > answer.accuracy_m else "within"
    )
    (x, y), (to_x, to_y) = canvas.at((answer.true_x, answer.true_y)), canvas.at((answer.x, answer.y))
    ring = f'<circle cx="{x}" cy="{y}" r="9" fill="none"/>' * (kind == "floor")
    return (
        f'<g stroke="{_COLOURS[kind]}" stroke-width="1.8"><title>{escape(answer.name)}: {answer.error_m:.2f} m</title>'
        f'<path d="M{x} {y}L{to_x} {to_y}" marker-end="url(#{kind})"/>{ring}'
        f'<circle cx="{x}" cy="{y}" r="2.6" fill="#1f2328" stroke="none"/></g>'
    )


def _label(x: float, y: float, text: str, anchor: str, colour: str) -> str:
    halo = 'stroke="#fff" stroke-width="3" paint-order="stroke"'
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}" {halo}>{escape(text)}</text>'
