"""A bundle: one uncompressed zip of a manifest, ONNX graphs and raw arrays. See docs/models.md."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from edge.arrays import Array
from edge.errors import UserError
from edge.fingerprint.arrival import WINDOW_EDGES
from edge.fingerprint.extractor import Extractor, FeatureSettings
from edge.fingerprint.samples import Samples
from edge.fingerprint.survey import EXTRACTORS
from edge.model.arrays import ModelArrays
from edge.model.survey import SURVEY_PREFIX, stored_survey, survey_arrays
from edge.settings import Settings
from edge.site import PointRow, Site
from edge.site.settings import Address

FORMAT = 2
MANIFEST = "manifest.json"
GRAPHS = ("prepare", "locate", "step")
PARTS_GRAPH = "locate_parts"  # `locate` for several parts of a radio map at once. Without it, none is cut out
STEP_POINTS = 16  # the `step` graph takes this many support points at a time
MAX_BYTES = 1 << 30  # the largest site's bundle is under a quarter of this
_MAX_MANIFEST_BYTES = 16 << 20

Core = Annotated[int, Field(ge=0, le=3)]
Place = tuple[float, float]


class ViewSpec(Settings):
    """
    Attributes:
        usable: by receiver, whether the survey gave enough frames in this view.
        radius_scale: turns a heat map's spread into a radius that held 68% of the held-out points.
        typical_misfit: the median over those points of the directions' misfit, as the network gives it.
        usual_agreement: by receiver [nats], on those points. See `edge.calibration.drift`.
        drift_limit: what the drift statistic hardly ever exceeded on them. None if the network cannot tell drift.
        faint_dbm: by receiver, levels that few surveyed points fell short of on average. None where there is no RSSI.
        doubt_nats: odds of being off the floor that few held-out points exceeded. See `edge.model.quality`.
    """

    usable: tuple[bool, ...]
    radius_scale: Annotated[float, Field(gt=0, lt=1e6)] = 1.0
    typical_misfit: Annotated[float, Field(gt=1e-3, lt=1e3)] = 1.0
    usual_agreement: tuple[Annotated[float, Field(gt=-1e3, lt=1e3)], ...]
    drift_limit: Annotated[float, Field(gt=1e-3, lt=1e6)] | None = None
    faint_dbm: tuple[Annotated[float, Field(gt=-1e3, lt=1e3)] | None, ...] = ()
    doubt_nats: Annotated[float, Field(gt=-1e3, lt=1e3)] = 0.0


class Spec(Settings):
    """All that a model is, but for its arrays and graphs.

    Attributes:
        cores: by receiver, the cores that have an antenna.
        anchors: the addresses of the array `anchor_signatures`.
        inside_cells: how many of `cells_m` form the floor's grid. The rest lie around it, to notice a device outside.
        full_support: each support point weighs 1 / their number, or 1 / this if there are fewer.
        held_out_error_m, centre_error_m: of this model, and of always answering the middle of the survey.
        suggested_m: where to take the support points.
        offset_points_m: for each offset in the bank, the support points that it was conditioned on.
        unsurveyed: it learned from days alone, so its held-out error is an estimate.
        label_error_m: how far off the labels of its days are thought to be. It adds to the radius.
        day_session: the session of the bundle's survey that holds what the box has learned from days.
        suggested_floors: those of `suggested_m`, in a site with floors.
        trained_on: see `edge.site.provenance`.
    """

    site: Site
    recipe: str
    extractor: Literal["arrival", "amplitude"]
    features: FeatureSettings
    network: str
    cores: tuple[tuple[Core, ...], ...]
    anchors: tuple[Address, ...] = ()
    views: Annotated[tuple[ViewSpec, ...], Field(min_length=1)]
    cell_m: PositiveFloat
    inside_cells: PositiveInt
    inner_steps: Annotated[int, Field(ge=0, le=1000)]
    full_support: PositiveInt = 1
    held_out_error_m: float
    centre_error_m: float
    unsurveyed: bool = False
    label_error_m: Annotated[float, Field(ge=0, le=100)] = 0.0
    day_session: NonNegativeInt | None = None
    suggested_m: tuple[Place, ...] = ()
    suggested_floors: tuple[str, ...] = ()
    offset_points_m: tuple[Annotated[tuple[Place, ...], Field(min_length=1)], ...] = ()
    trained_on: tuple[str, ...] = ()

    def new_extractor(self) -> Extractor:
        return EXTRACTORS[self.extractor](self.site.channel, self.cores, self.features)

    @property
    def suggested_points(self) -> list[PointRow]:
        places = enumerate(zip_longest(self.suggested_m, self.suggested_floors), 1)
        return [PointRow(f"s{number:02}", xy_m, floor=floor) for number, (xy_m, floor) in places]

    @model_validator(mode="after")
    def _one_per_receiver(self) -> Self:
        lengths = {len(each) for view in self.views for each in (self.cores, view.usable, view.usual_agreement)}
        lengths |= {len(view.faint_dbm) for view in self.views if view.faint_dbm}
        if lengths | {len(self.features.tone_turns or self.cores)} != {len(self.site.receivers)}:
            raise ValueError("cores and views must list every receiver")
        return self


def stored_spec(table: dict[str, Any], stored_format: int) -> Spec:
    """The spec in a model or a bundle of any format so far."""
    if stored_format > 1:
        return Spec.model_validate(table)
    for view in table["views"]:
        # Its agreement was never measured, so it gets figures that few sites fall short of.
        view["drift_limit"] = 3.0 if view.pop("usual_misfit") else None
        view["usual_agreement"] = [1.0 if len(cores) > 1 else 0.2 for cores in table["cores"]]
    return Spec.model_validate(
        table | {"features": {"look_back_s": 200e-9, "copy_delay_s": 0, "narrow_edges": WINDOW_EDGES}}
    )


class _Manifest(Settings):
    format: int
    spec: Spec
    shapes: dict[str, tuple[NonNegativeInt, ...]]
    sha256: dict[str, str]


@dataclass(frozen=True)
class Bundle:
    """`graphs` is empty until it is exported: the torch runtime needs none. `survey` is read only on demand."""

    spec: Spec
    arrays: ModelArrays
    graphs: dict[str, bytes]
    name: str = "unexported"
    survey: Samples | None = None


def bundle_bytes(bundle: Bundle) -> bytes:
    """The file. The same bundle always gives the same bytes."""
    arrays = bundle.arrays.stored() | survey_arrays(bundle.survey)
    members = {f"{name}.onnx": graph for name, graph in bundle.graphs.items()}
    members |= {f"arrays/{name}": array.astype("<f4").tobytes() for name, array in arrays.items()}
    manifest = _Manifest(
        format=FORMAT,
        spec=bundle.spec,
        shapes={name: array.shape for name, array in arrays.items()},
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in members.items()},
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in ({MANIFEST: manifest.model_dump_json(indent=1).encode()} | members).items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def bundle_name(content: bytes) -> str:
    return _name(zipfile.ZipFile(io.BytesIO(content)).read(MANIFEST))


def _name(manifest: bytes) -> str:
    return hashlib.sha256(manifest).hexdigest()[:8]


def read_bundle(path: Path | str, content: bytes | None = None, *, with_survey: bool = False) -> Bundle:
    """Read a bundle, or its `content`, and verify the checksums. Its `name` is the start of its manifest's."""
    if not Path(path).is_file():
        raise UserError(path, "there is no such file", "Name the bundle that `trainer export` wrote.")
    if (size := Path(path).stat().st_size) > MAX_BYTES:
        cause = f"the file is past the limit of {MAX_BYTES >> 30} GB for a bundle"
        raise UserError(path, cause, "Name the bundle that `trainer export` wrote.")
    with Path(path).open("rb") if content is None else io.BytesIO(content) as file:
        try:
            return _unpack(_bounded(zipfile.ZipFile(file), size), path, with_survey)
        except (
            zipfile.BadZipFile,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            OSError,
            EOFError,
            RuntimeError,
        ) as error:
            raise damaged(path, error) from error


def damaged(path: Path | str, error: Exception) -> UserError:
    """The error for a bundle that cannot be read or run."""
    cause = f"this is not a bundle, or it is damaged ({str(error).partition(chr(10))[0][:120]})"
    return UserError(path, cause, "Copy it again, or make a new one with `trainer export`.")


def check_format(path: Path | str, found: object, known: int) -> None:
    """Refuse a stored file that a later release wrote."""
    if isinstance(found, int) and found > known:
        cause = f"it has format {found}, and this release of envcoloc reads formats up to {known}"
        raise UserError(path, cause, "Upgrade envcoloc here to the release that wrote it.")


def _unpack(archive: zipfile.ZipFile, path: Path | str, with_survey: bool) -> Bundle:
    text = archive.read(MANIFEST)
    table = json.loads(text)
    check_format(path, table["format"], FORMAT)
    manifest = _Manifest.model_validate(table | {"spec": stored_spec(table["spec"], table["format"])})

    def verified(name: str) -> bytes:
        if hashlib.sha256(content := archive.read(name)).hexdigest() != manifest.sha256[name]:
            raise ValueError(f"the checksum of {name} is wrong")
        return content

    def array(name: str) -> Array:
        return np.frombuffer(bytearray(verified(f"arrays/{name}")), "<f4").reshape(manifest.shapes[name])

    names = (*GRAPHS, PARTS_GRAPH) if f"{PARTS_GRAPH}.onnx" in manifest.sha256 else GRAPHS
    graphs = {name: verified(f"{name}.onnx") for name in names}
    stored = {name: array(name) for name in manifest.shapes if with_survey or not name.startswith(SURVEY_PREFIX)}
    arrays = ModelArrays.from_stored(stored, len(manifest.spec.views))
    return Bundle(manifest.spec, arrays, graphs, _name(text), stored_survey(stored))


def _bounded(archive: zipfile.ZipFile, file_bytes: int) -> zipfile.ZipFile:
    """The archive, if all its members together take no more memory than the file is long."""
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it is compressed")
    if sum(max(member.file_size, member.compress_size) for member in members) > file_bytes:
        raise ValueError("its members are longer than the file")
    if archive.getinfo(MANIFEST).file_size > _MAX_MANIFEST_BYTES:
        raise ValueError(f"its manifest is past the limit of {_MAX_MANIFEST_BYTES >> 20} MB")
    return archive
