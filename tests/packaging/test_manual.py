"""The manual's references say what the code has, and its links lead somewhere."""

import re
import runpy
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from edge.box import Box
from edge.site import Site

PROJECT = Path(__file__).parents[2]
DOCS = PROJECT / "docs"


def quoted_words(page):
    return {
        word for quoted in re.findall(r"`([^`\n]+)`", (DOCS / page).read_text()) for word in re.findall(r"\w+", quoted)
    }


def keys_of(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {key for name, field in kind.model_fields.items() for key in (name, *keys_of(field.annotation))}
    return {key for inner in get_args(kind) for key in keys_of(inner)}


def test_the_commands_page_is_that_of_their_help():
    script = runpy.run_path(PROJECT / "scripts/commands.py")
    assert script["PAGE"].read_text() == script["page"](), "run: python scripts/commands.py"


def test_every_setting_is_explained():
    assert {"polygon_m", "public_key_file"} < (keys := keys_of(Site) | keys_of(Box))
    assert not keys - quoted_words("settings.md")


def test_every_problem_is_explained():
    code = "".join(path.read_text() for path in (*PROJECT.glob("edge/**/*.py"), *PROJECT.glob("firmware_scripts/*")))
    names = set(
        re.findall(r'(?:Problem\(\s*name="|Problem\.of\("|Check\.warning\([^,]+, "|\bfail )([a-z]+_[a-z_]+)', code)
    )
    assert len(names) > 20
    assert not names - quoted_words("problems.md")


@pytest.mark.parametrize(
    "page", [*sorted(PROJECT.glob("*.md")), *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], file


def test_the_index_names_every_page():
    index = (DOCS / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"({page.name})" not in index] == ["README.md"]
