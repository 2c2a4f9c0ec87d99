"""`edge playbooks`, and the steps that those playbooks call as `edge provision STEP`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import StateOption
from edge.cli.shell import new_app

steps = new_app("Steps of the playbooks. One that has changed something prints `changed` first.")


def playbooks(folder: Annotated[Path, typer.Argument(help="A new folder, or an earlier one to update.")]) -> None:
    """Write the Ansible playbooks, with the units and scripts that they install and an example inventory."""
    from edge.provisioning.kit import write_kit

    write_kit(folder)
    print(f"Wrote {folder}. There, fill in inventory.yml and sites/*/site.toml, then run: ansible-playbook site.yml")


@steps.command()
def plan() -> None:
    """Check the inventory's JSON on standard input, and print what the roles need."""
    from edge.provisioning.plan import make_plan

    print(json.dumps(make_plan(json.load(sys.stdin))))


@steps.command()
def receivers(site: Path) -> None:
    """Print how to reach a site's receivers."""
    from edge.provisioning.plan import receiver_logins

    print(json.dumps(receiver_logins(site)))


@steps.command()
def warm() -> None:
    """Import all that the box runs. The services cannot write bytecode, and would compile it at every start."""
    import importlib
    import os
    import pkgutil

    import edge

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    own = [module.name for module in pkgutil.walk_packages(edge.__path__, "edge.") if ".networks" not in module.name]
    # The libraries are those that our modules import only when they need them.
    for name in (*own, "onnxruntime", "rich.progress", "segno", "shapely", "tomlkit", "zmq.auth.thread"):
        importlib.import_module(name)


@steps.command()
def seed(state: StateOption) -> None:
    """Take the site.toml on standard input: all of it at first, and later its channel and receivers."""
    from edge.model.state import State
    from edge.provisioning.seed import seed_site

    print("changed" if seed_site(State(state), sys.stdin.buffer.read().decode()) else "unchanged")


@steps.command()
def certificate(folder: Path, hosts: list[str]) -> None:
    """Keep a certificate in this folder that is good for the box's own addresses, and for these hosts."""
    from edge.certificates import AUTHORITY_DAYS, Certificate
    from edge.hosts import own_hosts

    # Only a run of the playbook could renew it, so it must not run out.
    kept, hosts = Certificate(folder, AUTHORITY_DAYS // 2), [*own_hosts(), *hosts]
    if outdated := not kept.is_good_for(hosts):
        kept.issue(hosts)
    print("changed" if outdated else "unchanged")


@steps.command()
def deploy(bundle: Path, state: StateOption) -> None:
    """Install a bundle and print its name. If it is the active one already, its adaptation stays."""
    from edge.model.bundle import read_bundle
    from edge.model.state import State

    name = read_bundle(bundle).name
    if new := [entry.installed for entry in State(state).history()[-1:]] != [name]:
        State(state).install(bundle)
    print("changed" if new else "unchanged", name)


@steps.command()
def withdraw(state: StateOption) -> None:
    """Clear the site's retained zones and its entities from the broker. The locator must have stopped."""
    from edge.model.state import State
    from edge.mqtt.withdrawal import withdraw_site

    print("changed" if withdraw_site(State(state)) else "unchanged")


@steps.command()
def fetched(site: Path) -> None:
    """Print the stamps of the surveys that were fetched."""
    from edge.provisioning.transfer import fetched_stamps

    print(json.dumps(fetched_stamps(site)))


@steps.command()
def pack(state: StateOption) -> None:
    """Write an archive of site.toml and of the surveys whose stamps are not those on standard input."""
    from edge.model.state import State
    from edge.provisioning import transfer

    transfer.pack(State(state), json.load(sys.stdin), sys.stdout.buffer)


@steps.command()
def unpack(archive: Path, site: Path) -> None:
    """Bring a site's folder up to date from such an archive."""
    from edge.provisioning import transfer

    names = transfer.unpack(archive, site)
    print(f"changed: {', '.join(names)}" if names else "unchanged")
