"""From an empty folder to positions, by the installer's commands alone."""

import datetime
import json
import math
import subprocess
import time

import pytest

from edge.nexmon import read_capture
from edge.radio import format_mac
from edge.site import load_recording, load_site, load_survey, read_notes, read_points, site_toml, write_notes
from tests.commands import command_line, refusal, run
from tests.standins.room import Room
from tests.standins.ssh import wait_for
from tests.trained import Trained
from trainer.simulate import Simulation, house
from trainer.simulate.simulation import ANCHOR_MAC, STRANGER_MAC
from trainer.simulate.traffic import DEVICE_MAC


class Installer:
    """`edge survey` through a pipe."""

    def __init__(self, room, *options):
        line = command_line("edge", "survey", "--state", room.state, "--frames", 20, *options)
        self.process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self._room = room
        room.callback(self.process.kill)

    def until(self, *starts):
        return next(line for line in self.process.stdout if line.startswith(starts))

    def say(self, answer="", at=None):
        if at:
            self._room.stand(at, rate_hz=40)
        self.process.stdin.write(f"{answer}\n")
        return self.until("Saved", "Not saved", "Missing") if at else None


def test_from_an_empty_box_to_positions(tmp_path):
    state = tmp_path / "state"
    with Room(tmp_path, state, Trained.simulation()) as room:
        room.stand((2, 2))
        receivers = [word for name, each in room.routers.items() for word in ("--receiver", f"{name}={each.host}")]
        options = "--channel", "157/80", "--size", "7x5", "--spacing", 2.2, "--seconds", 5
        told = run("edge", "init", "--state", state, *receivers, *options)
        assert all(format_mac(mac) in told for mac in (DEVICE_MAC, ANCHOR_MAC, STRANGER_MAC))
        site, grid = load_site(state), read_points(state / "grid.csv")
        assert ([each.mac for each in site.anchors.values()], site.devices, len(grid)) == ([ANCHOR_MAC], {}, 9)

        room.start_capture()
        locator = room.start_locator()
        assert {"no_model", "no_devices"} <= locator.problems()
        line = command_line("edge", "enrol", "phone", "--state", state, "--seconds", 1.5)
        with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as enrolling:
            number = next(row for row in enrolling.stdout if format_mac(DEVICE_MAC) in row).split()[0]
            assert "Enrolled phone" in enrolling.communicate(f"{number}\n")[0]

        installer = Installer(room)
        assert "p001 at x=1.30 y=0.30 (1 of 9)" in installer.until("Next")
        assert installer.say(at=grid[1].xy_m).startswith("Saved p001"), "at the wrong place"
        assert installer.say("r", at=grid[0].xy_m).startswith("Saved p001")
        installer.say("s")
        assert installer.say(at=grid[2].xy_m).startswith("Saved p003")
        installer.say()
        installer.process.kill()

        installer = Installer(room)
        assert "2 points are saved" in installer.until("Resuming")
        assert installer.say("r p002", at=grid[1].xy_m).startswith("Saved p002"), "it was skipped"
        for point in grid[3:]:
            assert point.name in installer.until("Next")
            assert installer.say(at=point.xy_m).startswith(f"Saved {point.name}")
        installer.until("No point is left")
        room.simulation.silent.add("ap3")
        room.stand((2.4, 1.4))
        wait_for(lambda: locator.status().health.receivers["ap3"].state == "silent", 30)  # its last frame has come
        assert "ap3 heard only 0" in installer.say("2,4 1.4", at=(2.4, 1.4))
        room.simulation.silent.clear()
        assert "has 10 of 10 points" in installer.process.communicate("\n\n")[0]
        points = load_survey(state / "rounds/round1", load_site(state)).points
        assert list(points[-1].captures) == ["ap1", "ap2"]
        assert {mac for point in points for path in point.captures.values() for mac in read_capture(path).mac} == {
            DEVICE_MAC,
            ANCHOR_MAC,
        }

        room.play()
        model = run("edge", "train", "--state", state).split()[-1].rstrip(".")
        room.stand(grid[0].xy_m)
        position = locator.next_position(lambda position: len(position["receivers"]) == 3, timeout_s=30)
        assert position["model"] == model
        assert math.dist((position["x"], position["y"]), grid[0].xy_m) < 1.0


def test_support_points_go_straight_into_adapt(tmp_path, state):
    with Room(tmp_path, state, Trained.simulation()) as room:
        room.play()
        installer = Installer(room, "--support")
        for _ in range(4):
            place = [float(word[2:]) for word in installer.until("Next").split() if word[:2] in ("x=", "y=")]
            assert installer.say(at=place).startswith("Saved s0")
        command = installer.process.communicate("q\n")[0].rpartition("run: edge ")[2].split()
    assert command[:2] == ["adapt", str(state / "support/support1")]
    assert json.loads(run("edge", *command, "--json"))["points"] == 4


def test_a_round_that_is_too_short_is_not_sent_to_training(tmp_path, state):
    with Room(tmp_path, state, Trained.simulation()) as room:
        room.play()
        installer = Installer(room)
        installer.until("Next")
        assert installer.say("2 2", at=(2, 2)).startswith("Saved")
        assert installer.process.communicate("q\n")[0].endswith("Record at least 4 before you train.\n")


def test_of_a_round_from_another_day_the_installer_is_asked(tmp_path, state):
    def survey(typed, *options):
        line = command_line("edge", "survey", "--state", state, *options)
        return subprocess.run(line, input=typed, capture_output=True, text=True, check=True).stdout

    with Room(tmp_path, state, Trained.simulation()) as room:
        room.play()
        room.start_capture()
        installer = Installer(room)
        assert installer.say(at=(1, 1)).startswith("Saved")
        installer.process.communicate("q\n")
        folder = state / "rounds/round1"
        write_notes(folder, read_notes(folder).model_copy(update={"date": datetime.date(2020, 1, 1)}))
        assert survey("\nq\n").startswith("round1 was begun on 2020-01-01")
        assert "Resuming" not in survey("\nq\n")
        assert "Resuming round1" in survey("r\nq\n")
        assert survey("q\n", "--resume").startswith("Resuming round1")


def test_a_table_s_device_is_the_one_that_is_surveyed(tmp_path, state):
    run("edge", "enrol", "tag", "02:00:00:00:00:02", "--state", state)
    (table := tmp_path / "points.csv").write_text("point,x,y,device\na,1,1,02-00-00-00-00-02\nb,2,1,Tag\n")
    with Room(tmp_path, state, Trained.simulation()) as room:
        room.play()
        assert Installer(room, "--points", table).until("Hold").startswith("Hold tag still")
    table.write_text("point,x,y,device\na,1,1,tag\nb,2,1,phone\n")
    assert "the devices phone, tag" in refusal("edge", "survey", "--state", state, "--points", table)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["init"], "--channel 157/80"),
        (["init", "--channel", "157/80", "--receiver", "admin@127.0.0.1"], "NAME=USER@HOST"),
        (["init", "--channel", "157/80", "--pi", "pi", "--size", "700x500"], "centimetres"),
        (["train"], "no round"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, arguments, cause):
    assert cause in refusal("edge", *arguments, "--state", tmp_path)
    assert not list(tmp_path.iterdir())


def test_init_never_overwrites_a_site(state):
    before = (state / "site.toml").read_text()
    assert "never overwritten" in refusal("edge", "init", "--state", state, "--channel", "36/80", "--pi", "pi")
    assert "Next, run: edge survey" in run("edge", "init", "--state", state, "--seconds", 0)
    assert (state / "site.toml").read_text() == before


def test_init_lays_a_grid_over_every_floor(tmp_path):
    (tmp_path / "site.toml").write_text(site_toml(Simulation(house()).site()))
    run("edge", "init", "--state", tmp_path, "--seconds", 0)
    assert {point.floor for point in read_points(tmp_path / "grid.csv")} == {"ground", "upper"}


def test_a_stroll_in_a_terminal(tmp_path, state):
    def mark_the_corner():
        """Enter, for as long as that is too soon."""
        installer.say()
        while (told := installer.until("Saved", "Not")).startswith("Not counted"):
            time.sleep(0.3)
            installer.say()
        return told

    with Room(tmp_path, state, Trained.simulation()) as room:
        room.stand((2, 2), rate_hz=40)
        installer = Installer(room, "--stroll")
        assert "x=0.50 y=0.50" in installer.until("Stand at")
        installer.say("1 1; 15 1")
        assert "8.0 m off the floor" in installer.until("Are you sure")
        installer.say("\n1 1; 4 1; 4 4; 1,5 4\n")
        assert [mark_the_corner(), mark_the_corner()] == ["Saved leg 1.\n", "Saved leg 2.\n"]
        installer.say("u")
        assert "x=4.00 y=1.00" in installer.until("Stand at")
        installer.process.kill()

        installer = Installer(room, "--resume")
        assert "1 legs are saved" in installer.until("Resuming")
        installer.say("s\n")
        assert mark_the_corner() == "Saved leg 2.\n"
        assert "is covered" in installer.until("No corner")
        assert "run: edge train" in installer.process.communicate("\n")[0]
    route = load_recording(state / "rounds/round1", load_site(state)).route
    assert route.xy_m[[0, 1, 3, 4]].tolist() == [[1, 1], [4, 1], [4, 4], [1.5, 4]]
    assert route.is_leg.tolist() == [True, False, False, True]
