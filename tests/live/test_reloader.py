"""The daemon is handed a new model or site only when that has changed, since a new one costs it time."""

import shutil
from contextlib import closing

import pytest

from edge.live.reloader import Reloader
from edge.model.state import State
from edge.site import edit_site
from tests.standins.ssh import wait_for


@pytest.fixture
def state(trained, tmp_path):
    return State(shutil.copytree(trained.adapted_state, tmp_path / "state"))


@pytest.fixture
def reloader(state):
    with closing(Reloader(state, replaying=False)) as reloader:
        yield reloader


@pytest.mark.parametrize("name", ["edge.toml", "site.toml", "models.json"])
def test_a_mistake_and_its_repair_leave_the_model_and_the_site(state, reloader, name):
    first, file = reloader.setup, state.folder / name
    good = file.read_text() if file.exists() else ""
    file.write_text("nonsense = [\n")
    wait_for(lambda: reloader.setup.problems)
    file.write_text(good + "\n")
    wait_for(lambda: not reloader.setup.problems)
    assert reloader.setup.model is first.model
    assert reloader.setup.site is first.site


def test_only_the_outline_gives_a_new_model(state, reloader):
    first = reloader.setup
    edit_site(state.folder, lambda site: site["zones"].pop("west"))
    wait_for(lambda: "west" not in reloader.setup.site.zones)
    assert reloader.setup.model is first.model
    edit_site(state.folder, lambda site: site.update(outline_m=[[0, 0], [3, 0], [3, 3], [0, 3]]))
    wait_for(lambda: reloader.setup.model is not first.model)
    assert reloader.setup.site.outline_m == ((0, 0), (3, 0), (3, 3), (0, 3))


def test_after_a_change_of_channel_the_site_follows_its_file_without_the_old_model(state, reloader):
    channel = str(reloader.setup.site.channel)
    edit_site(state.folder, lambda site: [site.update(channel="36/80"), site["zones"].pop("west")])
    wait_for(lambda: reloader.setup.problems)
    assert (str(reloader.setup.site.channel), list(reloader.setup.site.zones)) == ("36/80", ["east"])
    assert reloader.setup.model is None
    edit_site(state.folder, lambda site: site.update(channel=channel))
    wait_for(lambda: reloader.setup.model)
