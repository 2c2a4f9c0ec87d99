"""TOML files read into pydantic models, with a user's mistake told by file, line and key."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from edge.errors import UserError
from edge.text import read_text

_TOML_FIX = (
    'Put text, and a name with a space or an accent, in straight quotes: channel = "157/80", [zones."Küche"]. '
    "Retype a word processor's curly quotes and no-break spaces. Use decimal points, and start a remark with #."
)


def _beside_its_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


# A path in a settings file. A relative one starts at that file's folder, wherever the command is run.
SettingsPath = Annotated[Path, AfterValidator(_beside_its_file)]


class Settings(BaseModel):
    """A table of a settings file. Its keys may be in any case, and an unknown one is an error."""

    # Schemas are built on first use, so that a command pays only for the files that it reads.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = {}
        for written, value in table.items():
            key = str(written).strip().lower()
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key, cls.model_fields, n=1)
                hint = f"Did you mean `{close[0]}`? " if close else ""
                raise _KeyMistake(written, "unknown key", f"{hint}The keys here are: {', '.join(cls.model_fields)}.")
            if key in known:
                raise _KeyMistake(written, "this key is given in two spellings", "Write it in lower case throughout.")
            known[key] = value
        return known


class _KeyMistake(ValueError):
    """A fault of one key, found while checking the table that holds it."""

    def __init__(self, key: str, cause: str, fix: str) -> None:
        super().__init__(f"{key}: {cause}")
        self.key, self.cause, self.fix = key, cause, fix


def read_settings[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """The TOML file at `path` as a `model`, or UserError."""
    return parse_settings(read_text(path), model, path)


def parse_settings[Model: BaseModel](text: str, model: type[Model], where: object) -> Model:
    """TOML text as a `model`. `where` names its source in the UserError."""
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(where, f"this is not valid TOML: {error}", _TOML_FIX) from None
    return validate_settings(table, model, where, text)


def validate_settings[Model: BaseModel](
    table: dict[str, Any], model: type[Model], where: object, text: str = ""
) -> Model:
    """A table as a `model`. The UserError names the first mistake, with its line if the TOML `text` is given."""
    context = {"folder": where.parent if isinstance(where, Path) else Path(), "typed": bool(text)}
    try:
        return model.model_validate(table, context=context)
    except ValidationError as errors:
        error = errors.errors()[0]
    keys = [key for key in error["loc"] if isinstance(key, str) and key != "[key]"]
    raised = error.get("ctx", {}).get("error")
    cause, fix = str(raised or error["msg"][0].lower() + error["msg"][1:]), "Correct it and try again."
    if isinstance(raised, _KeyMistake):
        keys, cause, fix = [*keys, raised.key], raised.cause, raised.fix
    elif error["type"] == "extra_forbidden":
        cause, fix = "unknown key", "Check its spelling, or remove it."
    elif error["type"] == "missing":
        cause = "a number is missing" if isinstance(error["loc"][-1], int) else "this key is missing"
        fix = "Add it."
    line = _line_of(keys, text)
    raise UserError(f"{where}, line {line}" if line else where, f"`{'.'.join(keys)}`: {cause}" if keys else cause, fix)


def _line_of(keys: list[str], text: str) -> int | None:
    """The line of the deepest of these nested keys that the text holds. tomllib keeps no positions."""
    found = None
    for key in keys:
        pattern = re.compile(rf"""^[^#\n]*?(?<![\w-]){re.escape(key)}["']?\s*[=.\]]""", re.IGNORECASE | re.MULTILINE)
        if (match := pattern.search(text, found or 0)) is None:
            break
        found = match.start()
    return None if found is None else text.count("\n", 0, found) + 1
