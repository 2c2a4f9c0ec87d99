"""Where a survey stands, beyond what it has saved."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from edge.files import write_atomically
from edge.settings import Settings, read_settings
from edge.site.folders import subfolders
from edge.site.limits import MAX_CORNERS
from edge.survey.places import Place

BOOKMARK_FILE = "bookmark.toml"


class Stretch(Settings):
    """Corners to walk in one go. From the last to the next stretch one goes as one likes, and nothing is recorded."""

    corners_m: Annotated[tuple[Place, ...], Field(min_length=2, max_length=MAX_CORNERS)]
    floor: str | None = None


class Bookmark(Settings):
    """
    Attributes:
        turn: of the surveys in one folder, that with the highest was added to last. A box's clock could not tell.
        skipped, frames: the points that were passed over, and the frames that each is to have.
        ahead: what is left of a stroll's route.
        heard_s: how long a stroll or a day is.
    """

    turn: int = 0
    skipped: tuple[str, ...] = ()
    frames: int | None = None
    ahead: tuple[Stretch, ...] = ()
    heard_s: float = 0.0


def read_bookmark(survey: Path) -> Bookmark:
    return read_settings(survey / BOOKMARK_FILE, Bookmark) if (survey / BOOKMARK_FILE).exists() else Bookmark()


def write_bookmark(survey: Path, **changes: object) -> None:
    """This makes it the latest survey. Writers must take turns."""
    import tomlkit

    turn = 1 + max((read_bookmark(other).turn for other in subfolders(survey.parent) if other != survey), default=0)
    old = read_bookmark(survey)
    if (new := Bookmark.model_validate(dict(old) | changes | {"turn": turn})) != old:
        write_atomically(survey / BOOKMARK_FILE, tomlkit.dumps(new.model_dump(exclude_defaults=True)).encode())
