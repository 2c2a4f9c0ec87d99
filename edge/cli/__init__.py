"""The `edge` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import os
import sys

from edge.cli.backup import backup, restore
from edge.cli.capture import capture, extraction, keys
from edge.cli.doctor import doctor
from edge.cli.history import history
from edge.cli.init import init
from edge.cli.inspect import inspect
from edge.cli.link import link
from edge.cli.locate import locate
from edge.cli.model import adapt, install, rollback
from edge.cli.provision import playbooks, steps
from edge.cli.run import run
from edge.cli.shell import new_app, run_app
from edge.cli.survey import enrol, survey, train

app = new_app(
    "Locate WiFi devices from their channel state. Start with: edge inspect capture.pcap",
    inspect,
    init,
    enrol,
    survey,
    train,
    install,
    adapt,
    rollback,
    locate,
    run,
    history,
    link,
    capture,
    doctor,
    backup,
    restore,
    keys,
    extraction,
    playbooks,
)
app.add_typer(steps, name="provision", hidden=True)


def main() -> None:
    # The box's matrices are small: more threads only spin, and take cores from the capture. Training wants them all.
    if sys.argv[1:2] != ["train"]:
        for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ.setdefault(variable, "1")
    run_app(app)
