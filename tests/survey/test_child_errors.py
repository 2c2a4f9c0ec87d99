"""A command that runs another gets its error as data, whatever else the other writes."""

import subprocess
import sys

import pytest

from edge.errors import ChildError, UserError
from edge.model.state import State
from edge.survey import training

TRAINER = """import sys
from edge.cli.shell import run_app
from edge.errors import UserError

def fail():
    print("error: a library's remark", file=sys.stderr)
    raise UserError("round2", "the name 'a\\nb' is odd", "Rename it.")

run_app(fail)
"""


def test_training_tells_the_trainer_s_error_and_passes_its_log_on(tmp_path, monkeypatch, capfd):
    trainer = tmp_path / "trainer"
    trainer.write_text(f"#!{sys.executable}\n{TRAINER}")
    trainer.chmod(0o755)
    monkeypatch.setattr(training, "_trainer", lambda: str(trainer))
    (tmp_path / "rounds/round1/captures").mkdir(parents=True)
    with pytest.raises(UserError) as refusal:
        training.train_and_install(State(tmp_path))
    assert (refusal.value.cause, refusal.value.fix) == ("round2: the name 'a\nb' is odd", "Rename it.")
    assert capfd.readouterr().err == "error: a library's remark\n"


def test_a_child_that_is_killed_is_told_by_its_code():
    with ChildError() as error, pytest.raises(UserError, match="ended with code -9"):
        error.check("sh", subprocess.call(["sh", "-c", "kill -9 $$"], **error.options))


def test_an_error_longer_than_a_pipe_is_cut_short():
    child = (
        "from edge.errors import UserError, report; report(UserError('here', 99_999 * '📡', 99_999 * '📡')); exit(1)"
    )
    with ChildError() as error, pytest.raises(UserError, match="here: 📡"):
        error.check("edge", subprocess.call([sys.executable, "-c", child], **error.options))
