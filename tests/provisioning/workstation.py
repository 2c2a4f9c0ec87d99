"""The installer's workstation: a kit written by the built wheel, an inventory, and ansible-playbook."""

import hashlib
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import yaml

from edge.provisioning.plan import FIRMWARE
from scripts.lock import lock_text, needed
from tests.commands import command_line, run
from tests.standins.radio import copy_tool

PROJECT = Path(__file__).parents[2]


def build_wheel(folder):
    line = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(line, cwd=PROJECT, check=True, capture_output=True)
    return next(folder.glob("envcoloc-*.whl"))


def repack_dependencies(folder):
    """Stands in for `pip download`: wheels of the base install, from this environment. Returns their lock."""
    distributions = needed("envcoloc")
    for name, distribution in distributions.items():
        tag = re.search(r"^Tag: (.*)", distribution.read_text("WHEEL").replace("Tag: py2-", ""), re.MULTILINE)[1]
        with zipfile.ZipFile(folder / f"{name.replace('-', '_')}-{distribution.version}-{tag}.whl", "w") as wheel:
            for file in distribution.files:
                if file.parts[0] != ".." and file.suffix != ".pyc":
                    wheel.write(file.locate(), file)
    return lock_text(distributions.items())


class Workstation:
    """`variables` are the inventory's for all boxes, and `boxes` each one's own."""

    def __init__(self, folder, keys):
        self.kit = folder / "kit"
        run("edge", "playbooks", self.kit)
        self.site, self.files = self.kit / "sites/flat", self.kit / "files"
        checksums = {}
        for name in (f"{kind}/{name}" for kind, names in FIRMWARE.items() for name in names):
            copy_tool(self.files / name)
            checksums[name] = hashlib.sha256((self.files / name).read_bytes()).hexdigest()
        example = yaml.safe_load((self.kit / "inventory.yml").read_text())
        self.boxes = example["edge_boxes"]["hosts"]
        # The example's addresses are somebody's home network.
        self.boxes["flat"] |= {"ansible_host": "127.0.0.2", "envcoloc_ping_network": "127.0.0.0/30"}
        (self.site / "site.toml").unlink()
        self.variables = example["all"]["vars"] | {
            "envcoloc_country": "DE",
            "envcoloc_sha256": checksums,
            "envcoloc_offline": True,
            "envcoloc_known_hosts_file": str(keys.known_hosts_file),
        }
        keys.config_file.write_text(f"IdentityFile {keys.key_file}\nUserKnownHostsFile {keys.known_hosts_file}\n")
        self._environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "ANSIBLE_HOME": str(folder / "ansible"),
            "ANSIBLE_REMOTE_TMP": "/tmp",
            "ANSIBLE_SSH_ARGS": f"-F {keys.config_file} -oBatchMode=yes -oControlMaster=auto -oControlPersist=20",
        }

    def attempt(self, playbook, *options):
        inventory = {"all": {"vars": self.variables}, "edge_boxes": {"hosts": self.boxes}}
        (self.kit / "inventory.yml").write_text(yaml.safe_dump(inventory, sort_keys=False))
        line = command_line("ansible-playbook", playbook, *options)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(line, cwd=self.kit, env=self._environment, text=True, timeout=600, **pipes)

    def play(self, playbook, *options):
        """What a playbook that must succeed printed."""
        result = self.attempt(playbook, *options)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def refusal(self, playbook, *options):
        """What a playbook that must fail printed, on one line."""
        result = self.attempt(playbook, *options)
        assert result.returncode == 2, result.stdout
        return " ".join(result.stdout.split())


def changes(output):
    """How many tasks changed something."""
    return sum(map(int, re.findall(r" changed=(\d+)", output) or ["no recap"]))
