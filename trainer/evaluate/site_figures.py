"""The figures of the site itself: what calibration does (fig. 3), and what a scan tells apart (fig. 5)."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from edge.arrays import Floats, distances_m
from edge.fingerprint.amplitude import calibrate
from edge.nexmon import read_frames
from edge.site import Site, load_survey
from trainer.evaluate.figures import floor_plan, heat_map, panels
from trainer.rounds import Round
from trainer.scan import Scan, first_zone

_FRAMES = 32
_MOST_POINTS = 300  # to search for a pair among
_MOST_DRAWN = 1500
_APART_M, _SAME_RANGE = 1.0, 0.05
_LINK_COLOURS = ("#1f2328", "#9aa3ad")  # the hues are for the materials


@dataclass(frozen=True)
class Amplitudes:
    """One receiver's, as (points, tones). NaN where it heard nothing, or reported no RSSI to calibrate with."""

    raw: Floats
    calibrated: Floats


@dataclass(frozen=True)
class Pair:
    """Two points, by their rows, that are about equally far from a receiver."""

    receiver: int
    rows: tuple[int, int]


def read_amplitudes(site: Site, target: Round, receiver: int) -> Amplitudes:
    survey, name = load_survey(target.folder, site), list(site.receivers)[receiver]
    raw, calibrated = np.full((2, len(survey.points), site.channel.tone_count), np.nan)
    for row, point in enumerate(survey.points):
        frames = (
            next(read_frames(point.captures[name], site.channel, [point.mac]), None) if name in point.captures else None
        )
        if frames and (frames := frames[frames.full_width][:_FRAMES]):
            amplitude = np.linalg.norm(frames.csi.astype(np.complex128), axis=1)
            raw[row] = np.median(amplitude, axis=0)
            if (known := np.isfinite(frames.rssi_dbm)).any():
                calibrated[row] = np.median(calibrate(amplitude[known], frames.rssi_dbm[known]), axis=0)
    return Amplitudes(raw, calibrated)


def calibration(site: Site, target: Round, amplitudes: Amplitudes) -> Figure:
    figure, all_axes = panels(2, 3.9)
    titles, units = ("As reported", "Calibrated by the RSSI"), ("dB", "dBm")
    for axes, values, title, unit in zip(all_axes, vars(amplitudes).values(), titles, units, strict=True):
        heat_map(axes, target.samples.xy_m, 10 * np.log10((values**2).sum(axis=1)), f"power [{unit}]", "viridis")
        floor_plan(axes, site, target.samples.xy_m)
        axes.set_title(title)
    return figure


def ambiguous_pair(scan: Scan, xy_m: Floats) -> Pair | None:
    """Of the points (n, 2) that range alone cannot tell apart, the two whose zones' materials differ most."""
    rows = np.arange(0, len(xy_m), len(xy_m) // _MOST_POINTS + 1)
    shares, ranges_m = scan.descriptors(xy_m[rows]), distances_m(xy_m[rows], scan.receivers_m[:, :2])
    filled = shares.sum(axis=2) > 0
    # Two zones that both hold something make the better picture.
    difference = np.abs(shares[:, None] - shares).sum(axis=3) * (1 + 10 * (filled[:, None] & filled))
    difference *= np.abs(ranges_m[:, None] - ranges_m) < _SAME_RANGE * ranges_m
    difference *= (distances_m(xy_m[rows], xy_m[rows]) > _APART_M)[..., None]
    first, second, receiver = np.unravel_index(difference.argmax(), difference.shape)
    return Pair(int(receiver), (int(rows[first]), int(rows[second]))) if difference.any() else None


def fresnel_zones(site: Site, target: Round, scan: Scan, pair: Pair, amplitudes: Amplitudes) -> Figure:
    figure, (plan, bars, tones) = panels(3, 3.7)
    xy_m, places = target.samples.xy_m[list(pair.rows)], np.arange(len(scan.materials))
    spectra = amplitudes.raw if np.isnan(amplitudes.calibrated[list(pair.rows)]).any() else amplitudes.calibrated
    lines = []
    for index, (row, colour) in enumerate(zip(pair.rows, _LINK_COLOURS, strict=True)):
        position_m = np.append(xy_m[index], scan.device_height_m)
        centre_m, axes, radii_m = first_zone(position_m, scan.receivers_m[pair.receiver], scan.wavelength_m)
        angle = math.degrees(math.atan2(axes[0, 1], axes[0, 0]))
        length_m = 2 * radii_m[0] * np.linalg.norm(axes[0, :2])
        plan.add_patch(Ellipse(tuple(centre_m[:2]), length_m, 2 * radii_m[1], angle=angle, fill=False, color=colour))
        points_m, labels = (
            each[:: len(each) // _MOST_DRAWN + 1] for each in scan.zone_points(position_m, pair.receiver)
        )
        plan.scatter(points_m[:, 0], points_m[:, 1], s=5, c=[f"C{label}" for label in labels] or None, linewidths=0)
        plan.plot(*xy_m[index], "o", color=colour)
        shares = scan.descriptors(xy_m[index : index + 1])[0, pair.receiver]
        bars.barh(places + 0.4 * index - 0.2, shares, 0.38, color=colour)
        spectrum = spectra[row]
        heard = np.where(spectrum > 0, spectrum, np.nan)
        lines += tones.plot(20 * np.log10(heard), color=colour, linewidth=1)
    name = list(site.receivers)[pair.receiver]
    floor_plan(plan, site.model_copy(update={"receivers": {name: site.receivers[name]}, "outline_m": None}), xy_m)
    plan.set(title="First Fresnel zones, from above", adjustable="datalim")
    bars.set_yticks(places, [f"{material} ●" for material in scan.materials])
    for place, label in enumerate(bars.get_yticklabels()):
        label.set_color(f"C{place}")
    bars.set(title="Materials in each zone", xlabel="share of the points", xlim=(0, 1))
    tones.set(title="Amplitudes", xlabel="tone", ylabel="dB")
    figure.legend(
        lines, [f"point {target.samples.group[row]}" for row in pair.rows], loc="outside lower center", ncols=2
    )
    return figure
