"""The state machine alone, in a plain loop."""

from dataclasses import replace

import pytest

from edge.history.visits import Visit, Visits
from edge.tracking.events import Availability, ZoneChange
from tests.mqtt.events import flat, position

GONE = [ZoneChange("Zoë", None), Availability("Zoë", online=False)]


def at(time_s, zone, **more):
    return position(zone=zone, time_s=time_s, **more)


def crossings(visits):
    return [(each.event, each.zone, each.time, each.dwell_s) for each in visits.take_changes().crossings]


def test_each_enter_has_its_leave_with_the_dwell():
    visits = Visits(flat(), 300, {})
    visits.note([at(0, "Hall"), ZoneChange("Zoë", "Hall"), at(4, "Hall"), at(5, None), at(7, "Küche"), at(9, "Küche")])
    visits.note([at(9, "Hall", device="removed"), *GONE])
    assert [(each.zone, each.dwell_s) for each in visits.changes.ended] == [("Hall", 5), (None, 2), ("Küche", 2)]
    assert len({each.id for each in visits.changes.crossings}) == 4
    assert crossings(visits) == [
        ("enter", "Hall", 0, None),
        ("leave", "Hall", 5, 5),
        ("enter", "Küche", 7, None),
        ("leave", "Küche", 9, 2),
    ]


def test_floors():
    visits = Visits(flat(floors=["ground", "upper"]), 300, {})
    visits.note([at(0, "Hall", floor="ground"), at(1, "Hall", floor="upper"), at(2, None, floor="ground")])
    visits.note([at(3, None, floor="upper"), at(4, "Küche", floor="upper")])
    ended = [(each.zone, each.floor) for each in visits.changes.ended]
    assert ended == [("Hall", "ground"), (None, "ground"), (None, "upper")]
    assert [each.floor for each in visits.changes.crossings] == ["ground", "ground", "upper"]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (at(9000, "Hall"), []),
        (at(150, "Küche"), [("leave", "Hall", 150, 150), ("enter", "Küche", 150, None)]),
        (at(9000, "Küche"), [("leave", "Hall", 100, 100), ("enter", "Küche", 9000, None)]),
    ],
)
def test_a_restart_is_no_event_and_adds_no_dwell_that_nobody_saw(found, expected):
    visits = Visits(flat(), 300, {"Zoë": Visit("Zoë", "Hall", None, 0, 100)})
    visits.note([Availability("Zoë", online=True), found, ZoneChange("Zoë", found.zone)])
    visits.note_listening(301)
    assert crossings(visits) == expected


def test_a_device_of_the_last_run_leaves_only_after_the_box_has_listened_for_it():
    visits = Visits(flat(), 300, {"Zoë": Visit("Zoë", "Hall", None, 0, 100)})
    visits.note_listening(299)
    assert crossings(visits) == []
    visits.note_listening(300)
    assert crossings(visits) == [("leave", "Hall", 100, 100)]


def test_a_zone_that_is_renamed_around_a_sleeping_device():
    visits = Visits(flat(), 300, {})
    visits.note([at(0, "Hall"), at(3, "Hall")])
    visits.note([ZoneChange("Zoë", "Lobby")])
    assert crossings(visits)[1:] == [("leave", "Hall", 3, 3), ("enter", "Lobby", 3, None)]


def test_setting_the_clock_adds_nothing_to_a_dwell():
    visits = Visits(flat(), 300, {})
    visits.note([at(0, "Hall"), at(3, "Hall")])
    visits.shift(36_000)
    visits.note([at(36_004, "Küche")])
    assert crossings(visits)[1] == ("leave", "Hall", 36_004, 4)


def test_time_is_spent_where_a_device_was_last_trusted_to_be():
    visits = Visits(flat(), 300, {})
    doubtful = replace(at(70, "Hall", x=9), quality="few_receivers")
    visits.note([at(0, "Hall", x=-0.1), at(60, "Hall", x=1.2), doubtful, at(80, "Hall"), at(800, "Hall")])
    assert {(square.column, square.row): seconds for square, seconds in visits.changes.seconds.items()} == {
        (-1, 4): 60,
        (2, 4): 10,
    }
