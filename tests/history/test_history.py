import csv
import json
import time
from datetime import datetime

import pytest

from edge.errors import UserError
from edge.history.export import parse_time
from edge.history.store import History
from edge.model.state import State
from edge.site import edit_site
from edge.survey import enrol, unenrol
from tests.commands import refusal, run
from tests.history.box import ScriptedBox, new_state
from tests.mqtt.events import flat

DAY_S = 86_400


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.glob("visits.sqlite*"))


def lived_in(folder, monkeypatch, days_ago=(0,)):
    """On each of those days Zoë spent 10 s in the hall and 20 s in the kitchen, and bo 5 s in the hall."""
    now_s, history = time.time() - 100, History(folder)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now_s - max(days_ago) * DAY_S - 1)
        history.switch_on()
    with ScriptedBox(folder) as box:
        for start_s in (now_s - days * DAY_S for days in days_ago):
            for second, zone, x in ((0, "Hall", 1), (10, "Küche", 3), (30, "Küche", 3)):
                box.move(zone, time_s=start_s + second, x=x)
            box.move("Hall", "bo", start_s + 1)
            box.move(None, "bo", start_s + 6)
    return history, now_s


def test_nothing_is_stored_until_it_is_switched_on_and_nothing_after_it_is_switched_off(folder):
    history = History(folder)
    with ScriptedBox(folder) as box:
        box.move("Hall", time_s=time.time() - 50)
        box.move("Küche", time_s=time.time() - 40)
    assert (history.keep_days, stored(folder)) == (None, b"")
    with ScriptedBox(folder) as box:
        box.move("Küche", time_s=time.time() - 30)
        on_s = time.time()
        history.switch_on()
        box.move("Hall")
        box.move("Hall")
        box.until(lambda: len(history.visits()) == 2)
        assert [(visit.zone, visit.start_s >= on_s) for visit in history.visits()] == [("Küche", True), ("Hall", True)]
        history.switch_off()
        box.move("Küche")
    assert b"Hall" not in stored(folder) and "Küche".encode() not in stored(folder)
    with pytest.raises(UserError, match="the history is off"):
        history.visits()


def test_visits_are_cut_to_the_span_and_time_is_spent_in_squares(folder, monkeypatch):
    history, start_s = lived_in(folder, monkeypatch)
    visits = history.visits("zoë", start_s + 4, start_s + 15)
    assert [(visit.device, visit.zone, visit.dwell_s) for visit in visits] == [("Zoë", "Hall", 6), ("Zoë", "Küche", 5)]
    assert history.time_spent("Zoë") == [(None, 1.25, 2.25, 10), (None, 3.25, 2.25, 20)]
    assert [each.seconds for each in history.time_spent()] == [15, 20]
    assert history.time_spent(to_s=start_s - 1000) == history.time_spent(from_s=start_s + 1000) == []


def test_what_is_older_than_the_retention_is_deleted(folder, monkeypatch):
    history, start_s = lived_in(folder, monkeypatch, days_ago=(40, 10, 0))
    assert sum(each.seconds for each in history.time_spent("Zoë")) == 60
    history.switch_on(keep_days=366)
    assert sum(each.seconds for each in history.time_spent("Zoë")) == 60, "the locator deleted it"
    history.switch_on(keep_days=5)
    history.switch_on(keep_days=366)
    assert [visit.dwell_s for visit in history.visits("Zoë")] == [10, 20]
    assert history.visits("Zoë")[0].start_s == start_s


@pytest.mark.parametrize("how", ["command", "by hand, running", "by hand, stopped"])
def test_removing_a_device_removes_its_past(folder, monkeypatch, how):
    history, _ = lived_in(folder, monkeypatch)
    assert "Zoë".encode() in stored(folder)
    if how == "command":
        unenrol(State(folder), "Zoë")
    elif how == "by hand, running":
        with ScriptedBox(folder) as box:
            edit_site(folder, lambda site: site["devices"].pop("Zoë"))
            box.reload()
            box.until(lambda: "Zoë".encode() not in stored(folder))
    else:
        edit_site(folder, lambda site: site["devices"].pop("Zoë"))
        history.visits()
    assert "Zoë".encode() not in stored(folder) and "Küche".encode() not in stored(folder)
    enrol(State(folder), "Zoë", 1)
    assert [(visit.device, visit.zone) for visit in history.visits()] == [("bo", "Hall"), ("bo", None)]
    assert history.time_spent("Zoë") == []


def test_a_new_name_or_address_keeps_the_past(folder, monkeypatch):
    history, _ = lived_in(folder, monkeypatch)
    enrol(State(folder), "Zoë", 9)
    with ScriptedBox(folder) as box:
        edit_site(folder, lambda site: site["devices"].update(mum=site["devices"].pop("Zoë")))
        box.reload()
    assert [visit.dwell_s for visit in history.visits("mum")] == [10, 20]


def test_the_command(tmp_path, monkeypatch):
    folder = new_state(tmp_path, flat("Zoë", "bo", "=A1"))
    assert "edge history --on" in refusal("edge", "history", "--state", folder)
    assert "1 to 366 days" in refusal("edge", "history", "--on", "--keep-days", "nan", "--state", folder)
    _, start_s = lived_in(folder, monkeypatch, days_ago=(3, 0))
    with ScriptedBox(folder) as box:
        box.move("Hall", "=A1")
    rows = list(csv.DictReader(run("edge", "history", "--since", "yesterday", "--state", folder).splitlines()))
    assert datetime.fromisoformat(rows[0]["start"]).timestamp() == pytest.approx(start_s, abs=1)
    assert [(row["zone"], row["dwell_s"]) for row in rows if row["device"] == "Zoë"] == [
        ("Hall", "10.0"),
        ("Küche", "20.0"),
    ]
    assert rows[-1]["device"] == "'=A1"
    totals = map(json.loads, run("edge", "history", "zoë", "--totals", "--json", "--state", folder).splitlines())
    assert [list(row.values()) for row in totals] == [["Zoë", "Küche", None, 2, 40], ["Zoë", "Hall", None, 2, 20]]
    run("edge", "history", "--off", "--state", folder)
    assert History(folder).keep_days is None


def test_times_as_people_give_them():
    assert parse_time("", "2027-01-31", day_s_end=True) == parse_time("", " 2027-02-01 00:00")
    assert parse_time("", "Yesterday", day_s_end=True) == parse_time("", "today")
    assert parse_time("", "1970-01-02t00:00z") == DAY_S
    with pytest.raises(UserError, match="not a date"):
        parse_time("--since", "31.1.")
