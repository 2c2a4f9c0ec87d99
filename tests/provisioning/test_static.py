"""The linters' view of the playbooks, the scripts and the units."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.provisioning.workstation import PROJECT

UNITS = sorted(path.name for path in (PROJECT / "systemd").glob("*.service"))


def check(program, *arguments, folder=PROJECT, **environment):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    if not shutil.which(program, path=path):
        pytest.skip(f"{program} is not installed")
    environment = os.environ | {"PATH": path} | environment
    line, pipes = [program, *arguments], {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    result = subprocess.run(line, cwd=folder, env=environment, **pipes)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_ansible_lint_passes_the_production_profile(tmp_path):
    folder = shutil.copytree(PROJECT / "ansible", tmp_path / "ansible")
    options = ("--profile", "production", "--offline", "--nocolor")
    assert "0 failure(s), 0 warning(s)" in check("ansible-lint", *options, folder=folder, ANSIBLE_HOME=str(tmp_path))


def test_shellcheck_passes():
    folders = ("ansible", "firmware_scripts", "scripts", "tests")
    check("shellcheck", "-x", "-s", "sh", *(path for folder in folders for path in (PROJECT / folder).rglob("*.sh")))


@pytest.fixture
def root(tmp_path):
    """The units as the playbook installs them, beside their program and the targets that they need."""
    units = tmp_path / "etc/systemd/system"
    for unit in UNITS:
        (units / f"{unit}.d").mkdir(parents=True)
        shutil.copy(PROJECT / "systemd" / unit, units)
        shutil.copy(PROJECT / "systemd/hardening.conf", units / f"{unit}.d")
    (units / "sysinit.target").write_text("[Unit]\nDefaultDependencies=no\n")
    (tmp_path / "opt/envcoloc/current/bin").mkdir(parents=True)
    (tmp_path / "opt/envcoloc/current/bin/edge").touch(0o755)
    return tmp_path


@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_verifies_and_is_exposed_to_2_at_most(root, unit):
    assert check("systemd-analyze", "verify", "--recursive-errors=no", f"--root={root}", unit) == ""
    report = check("systemd-analyze", "security", "--offline=true", f"--root={root}", unit)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 2.0
