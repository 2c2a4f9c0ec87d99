"""The base install, in a new environment outside the checkout, as a wheel built from a local git URL."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.broker import free_port, wait_until
from tests.model.surveys import located

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs a program of the new environment. What it holds is the checkout's last commit."""
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    venv = tmp_path_factory.mktemp("base") / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", venv, f"git+{CHECKOUT.as_uri()}"], check=True)
    [wheel] = venv.glob("envcoloc-*.whl")
    options = "--only-binary", ":all:", "--no-compile"  # so no compiler is needed
    subprocess.run([*pip, "--python", venv / "bin/python", "install", *options, wheel], check=True)

    def program(name, *arguments, start=subprocess.run, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return start([venv / "bin" / name, *map(str, arguments)], cwd=venv, **pipes | options)

    return program


def test_the_main_job_runs_without_torch(installed, trained, tmp_path):
    assert "No module named 'torch'" in installed("python", "-c", "import torch").stderr
    state = "--state", tmp_path / "state"
    installed("edge", "inspect", trained.site / "walk/ap1.pcap", check=True)
    installed("edge", "install", trained.bundle, *state, check=True)
    installed("edge", "adapt", trained.site / "support", *state, check=True)
    lines = installed("edge", "locate", trained.site / "check", "--json", *state, check=True).stdout.splitlines()
    expected = located(trained.site / "check", trained.adapted_state)
    assert [json.loads(line)["x"] for line in lines] == pytest.approx([each["x"] for each in expected], abs=0.01)
    assert "Mean error" in installed("edge", "run", "--replay", trained.site / "walk", "--speed", 0, *state).stderr
    installed("edge", "rollback", *state, check=True)


@pytest.mark.parametrize(
    ("command", "extra"),
    [("edge adapt SITE/support --runtime torch --state STATE", "torch"), ("trainer train SITE --out model", "trainer")],
)
def test_what_needs_an_extra_names_it(installed, trained, state, command, extra):
    words = [word.replace("SITE", str(trained.site)).replace("STATE", str(state)) for word in command.split()]
    result = installed(*words)
    assert result.returncode and f".[{extra}]" in result.stderr and "Traceback" not in result.stderr


def test_the_page_and_the_playbooks_are_in_the_wheel(installed, state, tmp_path):
    installed("edge", "playbooks", tmp_path / "kit", check=True)
    assert {"site.yml", "router.sh", "appliance.lock"} <= {path.name for path in (tmp_path / "kit").rglob("*")}
    (state / "edge.toml").write_text(
        f'[web]\nport = {(port := free_port())}\n[capture]\nlisten = "tcp://127.0.0.1:{free_port()}"\n'
    )

    def page():
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/").read()
        except OSError:
            return b""

    with installed("edge", "run", "--state", state, start=subprocess.Popen) as daemon:
        try:
            wait_until(lambda: b"<html" in page(), timeout_s=60)
        finally:
            daemon.terminate()
