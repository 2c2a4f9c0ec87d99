"""A GPU that torch lists and cannot use, as with a build for other cards or a driver that is too old."""

import pytest
import torch

from edge.errors import UserError
from trainer.meta.devices import choose_device


@pytest.fixture(autouse=True)
def useless_gpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def test_auto_falls_back_to_the_cpu_and_says_why(caplog):
    assert choose_device("auto") == torch.device("cpu")
    assert "cannot use cuda:0" in caplog.text


def test_one_that_is_asked_for_is_refused_with_the_cause():
    with pytest.raises(UserError, match=r"cannot use cuda:0 \(.*(CUDA|NVIDIA)"):
        choose_device("cuda")


def test_processes_under_torchrun_do_not_fall_back_one_by_one(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UserError, match="--device cpu"):
        choose_device("auto")
