"""What a backup holds, and what makes a folder of these things a site that a box can run."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from edge.box import BOX_FILE, Box
from edge.errors import UserError
from edge.model.state import State
from edge.settings import Settings, parse_settings
from edge.site import Site, load_site
from edge.site.removed import REMOVED_FILE
from edge.site.settings import SITE_FILE
from edge.survey.planning import GRID_FILE
from edge.text import read_text

FORMAT = 1
MANIFEST, HISTORY, MODELS = "backup.json", "history.jsonl", "models.json"
SURVEY_FOLDERS = ("rounds", "support")
# Of the state folder. Tokens, keys and passwords are each box's own, and who is where now will not be true later.
FOLDERS = (*SURVEY_FOLDERS, "floor-plan", "floor-plans", "bundles", "adaptations")
FILES = (SITE_FILE, BOX_FILE, GRID_FILE, REMOVED_FILE, "alignment.npz", MODELS)


class Manifest(Settings):
    """`files` has the SHA-256 of every other member of the archive."""

    kind: Literal["envcoloc-backup"]
    format: int
    made: Annotated[str, Field(pattern=r"^[\d:T+-]{1,32}$")]
    files: dict[str, str]


def belongs(name: str) -> bool:
    """Whether a backup may have a member of this name. None that does leads out of the state folder."""
    top, *inner = name.split("/")
    plain = name.isprintable() and all(part and not part.startswith(".") and len(part.encode()) < 256 for part in inner)
    return plain and top in FOLDERS if inner else top in (*FILES, HISTORY)


def check_site(folder: Path, state_folder: Path) -> Site:
    """Raises UserError unless the settings and the active model in `folder` can be used from `state_folder`."""
    site, state = load_site(folder), State(folder)
    if (folder / BOX_FILE).exists():
        _check_settings(parse_settings(read_text(folder / BOX_FILE), Box, state_folder / BOX_FILE), state_folder)
    if state.history():
        state.model()
    return site


def named_paths(box: Box) -> list[Path]:
    """The keys, passwords and other files that edge.toml refers to."""
    tables = [box.mqtt, box.web, box.capture, *box.capture.sources]
    return [value for table in tables for _, value in table if isinstance(value, Path)]


def _check_settings(box: Box, state_folder: Path) -> None:
    """A secret would be given away with a backup. And an ssh configuration in one could run any command."""
    ours = [(state_folder / name).resolve() for name in (*FOLDERS, *FILES)]
    for path in named_paths(box):
        if os.path.abspath(path).lstrip("/").startswith("proc/") or any(map(path.resolve().is_relative_to, ours)):  # noqa: PTH100
            raise UserError(
                BOX_FILE, f"it names {path}, which is among the files that a backup holds", "Move that file."
            )
