"""A small physical simulator that writes the real file formats. See docs/simulator.md."""

from trainer.simulate.floors import flat, house, room
from trainer.simulate.scanner import write_scan
from trainer.simulate.scene import Box, Mount, Scene
from trainer.simulate.simulation import ANCHOR_MAC, STRANGER_MAC, Simulation
from trainer.simulate.surveys import (
    grid_points,
    outside_points,
    random_points,
    write_day,
    write_site,
    write_stroll,
    write_survey,
)
from trainer.simulate.traffic import DEVICE_MAC, Transmitter, still, walking
from trainer.simulate.walks import day, lanes, stroll, tour

__all__ = [
    "ANCHOR_MAC",
    "DEVICE_MAC",
    "STRANGER_MAC",
    "Box",
    "Mount",
    "Scene",
    "Simulation",
    "Transmitter",
    "day",
    "flat",
    "grid_points",
    "house",
    "lanes",
    "outside_points",
    "random_points",
    "room",
    "still",
    "stroll",
    "tour",
    "walking",
    "write_day",
    "write_scan",
    "write_site",
    "write_stroll",
    "write_survey",
]
