import json
import logging
import os
import socket
import subprocess

import numpy as np
import pytest
import torch

from edge.errors import UserError
from tests.commands import command_line
from tests.paper.small_site import TINY_GENERATOR
from trainer import api
from trainer.meta import Task
from trainer.paper.learner import CoordinateLearner
from trainer.paper.tasks import Tasks
from trainer.recipes import recipe_settings
from trainer.rounds import read_site

META = {"iterations": 4, "checkpoint_every_s": 0, "device": "cpu"}


def train(site, out, recipe="paper", **changes):
    api.train(site, out, recipe, rounds=["round1"], scan=False, **{"meta": META, "generator": TINY_GENERATOR} | changes)
    return dict(np.load(out / "weights.npz"))


def same(first, second):
    return all(np.array_equal(first[name], second[name], equal_nan=True) for name in first)


def interrupt(site, out, monkeypatch, recipe="paper"):
    """Ctrl-C during the third iteration."""
    to, calls = Task.to, iter(range(2))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return to(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Task, "to", interrupted)
        train(site, out, recipe)


@pytest.mark.parametrize("recipe", ["paper", "default"])
def test_a_resumed_run_gives_the_model_of_an_unbroken_one(small_site, tmp_path, monkeypatch, caplog, recipe):
    caplog.set_level(logging.INFO, "trainer")
    interrupt(small_site, tmp_path / "resumed", monkeypatch, recipe)
    assert same(train(small_site, tmp_path / "resumed", recipe), train(small_site, tmp_path / "whole", recipe))
    assert caplog.text.count("Resuming after iteration 2") == 1
    for name in ("metrics.json", "settings.json"):
        assert (tmp_path / "resumed" / name).read_text() == (tmp_path / "whole" / name).read_text()
    assert not list((tmp_path / "resumed").glob(".*"))


def test_another_seed_ignores_the_checkpoint_and_gives_another_model(small_site, tmp_path, monkeypatch, caplog):
    interrupt(small_site, tmp_path / "model", monkeypatch)
    other = train(small_site, tmp_path / "model", seed=1)
    assert "starts anew" in caplog.text
    assert same(other, train(small_site, tmp_path / "model", seed=1))
    assert not same(other, train(small_site, tmp_path / "model"))


def test_a_damaged_checkpoint_is_refused_until_resume_is_off(small_site, tmp_path, monkeypatch):
    interrupt(small_site, tmp_path, monkeypatch)
    (path,) = tmp_path.rglob("*.pt")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(UserError, match="--no-resume"):
        train(small_site, tmp_path)
    assert np.isfinite(train(small_site, tmp_path, resume=False)["arrays/0/initial"]).all()


def test_inner_steps_that_diverge_give_an_error_and_no_model(small_site, tmp_path):
    with pytest.raises(UserError, match="diverge"):
        train(small_site, tmp_path, inner_rate=1e4)
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize(("device", "cause"), [("tpu", "no device 'tpu'"), ("cuda:99", "no cuda:99")])
def test_a_missing_device_is_refused_before_the_site_is_read(tmp_path, device, cause):
    with pytest.raises(UserError, match=cause):
        api.train(tmp_path / "no-site", tmp_path / "model", meta={"device": device})


def test_a_task_leaves_no_tensor_behind_on_the_cpu(small_site):
    """torch's `meta` device stands in for a GPU: it too refuses to mix with the CPU's tensors."""
    tasks = Tasks(read_site(small_site, "amplitude", ["round1"]), seed=0)
    learner = CoordinateLearner(tasks, recipe_settings("paper", generator=TINY_GENERATOR, inner_steps=1)).to("meta")
    task = tasks.sample(np.random.default_rng(0))
    with pytest.raises(RuntimeError, match="device"):
        learner.query_loss(learner.adapt(task, torch.Generator()), task)
    task = task.to(torch.device("meta"))
    learner.query_loss(learner.adapt(task, torch.Generator()), task).backward()
    assert all(each.grad.is_meta for each in learner.parameters())


def test_two_processes_train_the_model_of_one(small_site, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = command_line("torchrun", "--master-addr", "127.0.0.1", "--master-port", port, "--nproc-per-node", 2)
    options = "--recipe paper --offsets mlp --rounds round1 --no-scan --iterations 4 --device cpu"
    command = command_line("trainer", "train", small_site, "--out", tmp_path / "two", *options.split())
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run([*launcher, "--no-python", *command], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Wrote") == 1
    one = train(small_site, tmp_path / "one", offsets="mlp", generator={}, meta=META | {"tasks": 2})
    for name, array in np.load(tmp_path / "two/weights.npz").items():
        np.testing.assert_allclose(array, one[name], atol=2e-4, err_msg=name)  # a fifth of one step of Adam
    losses = [json.loads((tmp_path / name / "metrics.json").read_text())["meta_loss"] for name in ("one", "two")]
    assert losses[0]["80 MHz"] == pytest.approx(losses[1]["80 MHz"], rel=1e-4)
