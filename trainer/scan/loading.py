"""From a survey's folder to its scan, registered and checked against the site."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.site import Site
from edge.site.folders import named_file, visible_entries
from trainer.scan.cloud import Cloud
from trainer.scan.fresnel import Scan
from trainer.scan.index import PointIndex
from trainer.scan.reading import READERS, read_cloud
from trainer.scan.registration import Registration, register

log = logging.getLogger(__name__)

MARKERS_FILE = "markers.csv"
USUAL_DEVICE_HEIGHT_M = 1.0
ONE_MATERIAL = ("any",)
NEAR_M = 10.0  # indoors, something lies at least this near to some receiver
FLOOR_BAND_M = 0.5
# Fewer than this on average in the cells that hold any (about 80 on a square metre) leave gaps in walls.
FEW_POINTS_PER_CELL = 2


def find_scan(folder: Path) -> Path | None:
    """The file of a survey's scan, or None if it has none."""
    named = [Path(entry) for entry in visible_entries(folder) if Path(entry).stem.lower() == "scan" and entry.is_file()]
    readable = [path for path in named if path.suffix.lower() in READERS]
    if len(readable) > 1:
        cause = f"{readable[0].name} and {readable[1].name} are both scans of this survey"
        raise UserError(folder, cause, "Keep one of them there.")
    # One in another format is returned too, so that reading it says what is wrong.
    return next(iter(readable + named), None)


def load_scan(survey_folder: Path | str, site: Site) -> Scan | None:
    """The scan in a survey's folder, in the site's frame, or None if there is none."""
    folder = Path(survey_folder)
    path, markers = find_scan(folder), named_file(folder, MARKERS_FILE)
    if path is None:
        if markers.is_file():
            log.warning("%s: there are markers but no scan.ply, or scan in another format: going on without", folder)
        return None
    receivers_m = _receiver_positions(path, site)
    if not markers.is_file():
        fix = "A scan needs three or more markers there, in the columns marker,x,y,z,scan_x,scan_y,scan_z."
        raise UserError(markers, "there is no such file", fix)
    registration = register(markers)
    index = PointIndex(_in_site(path, registration, site.materials), receivers_m.mean(axis=0))
    _check_placed(path, index, receivers_m)
    log.info("%s: registered with a residual of %.3f m", path, registration.residual_m)
    if index.cell_sizes.mean() < FEW_POINTS_PER_CELL:
        log.warning("%s: the points are sparse, so obstacles will be missed. If it is a mesh, sample its faces", path)
    if (height_m := site.device_height_m) is None:
        height_m = USUAL_DEVICE_HEIGHT_M
        log.warning("%s: site.toml has no device_height_m, so links end %g m above the floor", path, height_m)
    materials = site.materials or ONE_MATERIAL
    return Scan(index, receivers_m, materials, height_m, site.channel.wavelength_m, registration.residual_m)


def _receiver_positions(path: Path, site: Site) -> Floats:
    if unplaced := [name for name, receiver in site.receivers.items() if len(receiver.position_m or ()) != 3]:
        cause = f"a scan needs every receiver's position and height, and site.toml lacks that of {', '.join(unplaced)}"
        raise UserError(path, cause, "Give each receiver position_m = [x, y, z], or move the scan out of the folder.")
    return np.array([receiver.position_m for receiver in site.receivers.values()])


def _in_site(path: Path, registration: Registration, materials: tuple[str, ...]) -> Iterator[Cloud]:
    """The points in the site's frame, with labels that are places in `materials`."""
    highest = 0
    for xyz, labels in read_cloud(path):
        highest = max(highest, 0 if labels is None else int(labels.max()))
        if highest >= len(materials) > 1:
            cause = f"a point has material {highest}, but site.toml names only materials 0 to {len(materials) - 1}"
            raise UserError(path, cause, "List a name for each number in `materials`, in order from 0.")
        yield Cloud(registration.apply(xyz), labels if len(materials) > 1 else None)
    if highest > 0 and len(materials) < 2:
        log.warning("%s: its labels count as one material, until site.toml lists their names in `materials`", path)
    elif highest == 0 and len(materials) > 1:
        log.warning("%s: it tells no materials apart, so all of it counts as %s", path, materials[0])


def _check_placed(path: Path, index: PointIndex, receivers_m: Floats) -> None:
    """Refuse a scan that its markers put where no link can meet it."""
    centres_m = index.cell_centres_m.T
    if not any((np.linalg.norm(centres_m - receiver_m, axis=1) < NEAR_M).any() for receiver_m in receivers_m):
        cause = f"once registered, no point lies within {NEAR_M:g} m of a receiver"
        raise UserError(path, cause, f"Pick the places in {MARKERS_FILE} in this very file, without a global shift.")
    # Markers in one plane cannot show a mirror image: they fit it by turning the scan over.
    if (centres_m[:, 2] < -FLOOR_BAND_M).sum() > 20 * (centres_m[:, 2] > FLOOR_BAND_M).sum():
        cause = "once registered, the scan lies upside down under the floor: the markers describe a mirror image"
        raise UserError(path, cause, f"In {MARKERS_FILE}, look for swapped axes: from above, y is to the left of x.")
