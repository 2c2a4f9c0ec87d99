"""Where a survey stands, beyond its saved points."""

from pathlib import Path

from edge.files import write_atomically
from edge.settings import Settings, read_settings
from edge.site.folders import subfolders

BOOKMARK_FILE = "bookmark.toml"


class Bookmark(Settings):
    """Of the surveys in one folder, that with the highest `turn` was added to last. A box's clock could not tell."""

    turn: int = 0
    skipped: tuple[str, ...] = ()


def read_bookmark(survey: Path) -> Bookmark:
    return read_settings(survey / BOOKMARK_FILE, Bookmark) if (survey / BOOKMARK_FILE).exists() else Bookmark()


def write_bookmark(survey: Path, skipped: set[str]) -> None:
    """This makes it the latest survey. Writers must take turns."""
    import tomlkit

    turn = 1 + max((read_bookmark(other).turn for other in subfolders(survey.parent) if other != survey), default=0)
    if (bookmark := Bookmark(turn=turn, skipped=tuple(sorted(skipped)))) != read_bookmark(survey):
        write_atomically(survey / BOOKMARK_FILE, tomlkit.dumps(bookmark.model_dump()).encode())
