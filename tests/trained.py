"""A small simulated site with its bundle, made once for all tests and all their processes."""

import fcntl
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands import run


@dataclass(frozen=True)
class Trained:
    """Read-only: `site` also holds support, check and walk."""

    site: Path
    model: Path
    bundle: Path
    adapted_state: Path

    @staticmethod
    def simulation():
        """The same room and radios, with the furniture of the support points, for scripting scenarios."""
        from trainer.simulate import Simulation, room

        simulation = Simulation(room(0), seed=0)
        simulation.layout = 2
        return simulation


def made_once(tmp_path_factory, name, make):
    """The folder that `make(folder)` fills. Parallel workers wait for the first."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if root.name.startswith("popen-") else root
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / name / "done").exists():
            shutil.rmtree(root / name, ignore_errors=True)
            (root / name).mkdir()
            make(root / name)
            (root / name / "done").touch()
    return root / name


@pytest.fixture(scope="session")
def trained(request, tmp_path_factory):
    def make(folder):
        run("trainer", "simulate", folder / "site", "--frames", 16)
        run("trainer", "train", folder / "site", "--out", folder / "model")
        scan = folder / "site/support"
        run("trainer", "export", folder / "model", "--out", folder / "site.bundle", "--scan", scan)
        run("edge", "install", folder / "site.bundle", "--state", folder / "state")
        run("edge", "adapt", folder / "site/support", "--state", folder / "state")

    if kept := request.config.getoption("--trained"):
        folder = Path(kept)
        if not folder.exists():
            make(folder)
    else:
        folder = made_once(tmp_path_factory, "trained", make)
    return Trained(folder / "site", folder / "model", folder / "site.bundle", folder / "state")


@pytest.fixture
def state(trained, tmp_path):
    """A state folder of the test's own, with the bundle installed and adapted."""
    return Path(shutil.copytree(trained.adapted_state, tmp_path / "state"))
