"""The card of a job never contradicts the active model."""

import datetime
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from edge import api
from edge.learning.log import Lesson, note_lesson
from edge.model.state import State
from tests.standins.ssh import free_port, wait_for
from tests.web.browsing import PATIENCE_MS, PHONE, button, children


@pytest.fixture
def surveyed(trained, state):
    """With its bundle as it came, and the support points among its own surveys."""
    api.rollback(state)
    shutil.copytree(trained.site / "support", state / "support/support1", ignore=shutil.ignore_patterns("scan*"))
    return State(state)


def test_rolling_back_undoes_just_what_the_card_tells_of(surveyed, replay, visit):
    page, bundle = visit(f"{replay().url}/#survey", PHONE), surveyed.active().name
    title, words = page.locator("#job-title"), page.locator("#job-words")
    button(page, "Adapt on support1").click()
    expect(title).to_have_text("Adapted", timeout=PATIENCE_MS)
    adapted = surveyed.active().name
    button(page, "Keep").click()
    expect(page.locator("#job")).to_be_hidden()

    button(page, "Adapt on support1").click()
    expect(title).to_have_text("Nothing changed", timeout=PATIENCE_MS)
    expect(button(page, "Roll back")).to_be_hidden()
    assert surveyed.active().name == adapted

    button(page, "Return to the previous model").click()
    expect(title).to_have_text("Rolled back", timeout=PATIENCE_MS)
    button(page, "Adapt on support1").click()
    expect(button(page, "Roll back")).to_be_visible(timeout=PATIENCE_MS)
    api.rollback(surveyed.folder)
    expect(words).to_contain_text(f"Model {bundle} is active again")
    expect(button(page, "Roll back")).to_be_hidden()
    expect(button(page, "Keep")).to_be_hidden()


def test_a_job_that_is_killed_says_so_and_dies_with_the_daemon(surveyed, replay, visit):
    def held_job():
        """Held still while it starts, so that it cannot finish first."""
        button(page, "Adapt on support1").click(no_wait_after=True)
        pid = int(wait_for(lambda: children(locator), 30)[0])
        wait_for(lambda: re.match(rb"[^\0]*python.*\0adapt", Path(f"/proc/{pid}/cmdline").read_bytes()), 30)
        os.kill(pid, signal.SIGSTOP)
        expect(title).to_have_text("Adapting…")
        return pid

    locator, bundle = replay(port=free_port()), surveyed.active()
    page = visit(f"{locator.url}/#survey", PHONE)
    title, words = page.locator("#job-title"), page.locator("#job-words")
    os.kill(held_job(), signal.SIGKILL)
    expect(title).to_have_text("Adapting was stopped")
    expect(words).to_have_text("The model is the same as before.")

    stat = Path(f"/proc/{held_job()}/stat")
    locator.kill()
    wait_for(lambda: not stat.exists() or ") Z " in stat.read_text(), 30)
    locator.start()
    expect(title).to_have_text("Adapting was stopped")
    assert surveyed.active() == bundle


def test_the_page_says_what_the_box_has_learned_by_itself(replay, state, visit):
    page, model = visit(f"{replay().url}/#survey"), State(state).active().name
    words, date = page.locator("#learning-words"), datetime.date(2030, 1, 2)
    note_lesson(state, Lesson(date=date, activated=False, model=model, words="It was no better."))
    expect(words).to_have_text("On 2030-01-02 the box tried to learn by itself. It was no better. The model stayed.")
    note_lesson(state, Lesson(date=date, activated=True, model=model, words="It fits better."))
    expect(page.locator("#site-facts")).to_contain_text("updated by the box on 2030-01-02")
    api.rollback(state)
    expect(words).to_contain_text(f"That made model {model}, which is no longer active.")
    expect(page.locator("#site-facts")).not_to_contain_text("updated")
