"""Fixtures for every test folder."""

from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.trained"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real captures, scans and sites, which is not shipped with the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real captures, scans and sites are not beside this checkout")
    return folder


def pytest_addoption(parser):
    parser.addoption("--trained", metavar="FOLDER", help="keep the simulated site and its bundle here between runs")
