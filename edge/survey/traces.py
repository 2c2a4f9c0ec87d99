"""What still holds a device's name, address or frames once it is removed."""

import json
import zipfile
from pathlib import Path

from edge.errors import UserError
from edge.model.bundle import MANIFEST
from edge.model.state import State
from edge.radio import format_mac
from edge.site import read_notes
from edge.site.names import spelling_key
from edge.survey.planning import all_surveys


def traces_in_words(state: State, name: str, mac: int) -> str:
    surveys = surveys_with(state, name, mac)
    bundles = [path for path in sorted(state.folder.glob("*/*.bundle")) if _is_listed_in(path, name, mac)]
    sentences = []
    if surveys:
        sentences.append(f"Its name, address and frames are still in the surveys {_listed(state, surveys)}.")
    if bundles:
        sentences.append(
            f"Its name and address are still in {_listed(state, bundles)}, and in the trained model that each came "
            "from. `trainer export --no-devices` makes a bundle without them."
        )
    sentences.append("Recordings, copies on a workstation, backups and Home Assistant's own history stay too.")
    return " ".join(sentences)


def surveys_with(state: State, name: str, mac: int) -> list[Path]:
    return [folder for folder in all_surveys(state) if _was_carried_in(folder, name, mac)]


def _was_carried_in(survey: Path, name: str, mac: int) -> bool:
    try:
        devices = read_notes(survey).devices
    except UserError:
        devices = None
    # A survey that does not say may have been made with any.
    return devices is None or any(spelling_key(key) == spelling_key(name) or devices[key].mac == mac for key in devices)


def _is_listed_in(bundle: Path, name: str, mac: int) -> bool:
    try:
        with zipfile.ZipFile(bundle) as archive:
            devices = json.loads(archive.read(MANIFEST))["spec"]["site"].get("devices", {})
    except zipfile.BadZipFile, LookupError, ValueError:
        return True  # damaged, so it cannot be ruled out
    return any(spelling_key(key) == spelling_key(name) or devices[key]["mac"] == format_mac(mac) for key in devices)


def _listed(state: State, paths: list[Path]) -> str:
    return ", ".join(str(path.relative_to(state.folder)) for path in paths)
