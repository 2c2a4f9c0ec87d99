"""Text files as people save them."""

from pathlib import Path

from edge.errors import UserError

MAX_SETTINGS_BYTES = 4 << 20  # several times the largest site that can be drawn on the page


def read_text(path: Path, max_bytes: int = MAX_SETTINGS_BYTES) -> str:
    """A file that a user saved. Bytes that are not UTF-8 matter only where they are used, as in a name."""
    if path.stat().st_size > max_bytes:
        raise UserError(path, f"the file is past the limit of {max_bytes >> 20} MB", "Check that it is the right one.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise UserError(
            path, "this is not UTF-8 text", 'Save it as plain text in UTF-8 (in a spreadsheet, "CSV UTF-8").'
        )
    return text
