"""Where training runs: on which device, and in how many processes under torchrun."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed

from edge.errors import UserError

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """`auto` is a GPU if one works. Under torchrun, `cuda` is the GPU with this process's number on its machine."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise UserError("--device", f"there is no device {name!r}", "Choose from auto, cpu, cuda and cuda:N.")
    found = torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not found):
        return torch.device("cpu")
    if (number := int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))) >= found:
        cause = f"torch {torch.__version__} finds {found} GPUs here, so there is no cuda:{number}"
        raise UserError("--device", cause, "Use --device cpu, or a CUDA build of torch and one process for each GPU.")
    gpu = torch.device("cuda", number)
    if (failure := _failure_on(gpu)) is None:
        return gpu
    cause = f"torch {torch.__version__} cannot use {gpu} ({failure})"
    # The processes of a group must all take the same kind of device.
    if name != "auto" or launched()[1] > 1:
        raise UserError("--device", cause, "Use --device cpu, or a build of torch that fits this GPU and its driver.")
    log.warning("%s, so training runs on the CPU.", cause)
    return torch.device("cpu")


def _failure_on(gpu: torch.device) -> str | None:
    """Torch also counts GPUs that it has no kernels or no driver for, and only a computation shows that."""
    try:
        ones = torch.ones(2, 2, device=gpu)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0]
    return None


def launched() -> tuple[int, int]:
    """This process's rank, and how many processes torchrun started. Without it, (0, 1)."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Within this, the processes that torchrun started share the tasks of every `meta_train`."""
    if launched()[1] == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def place_in_group() -> tuple[int, int]:
    """As `launched`, but (0, 1) outside a process group."""
    return launched() if distributed.is_available() and distributed.is_initialized() else (0, 1)


def sum_over_group(values: Tensor) -> None:
    if place_in_group()[1] > 1:
        distributed.all_reduce(values)


def first_ranks(content: bytes, device: torch.device) -> bytes:
    """The bytes of rank 0, in every process: machines need not share a disk."""
    if place_in_group()[1] == 1:
        return content
    length = torch.tensor(len(content), device=device)
    distributed.broadcast(length, 0)
    if not length:
        return b""
    values = torch.frombuffer(bytearray(content.ljust(int(length))), dtype=torch.uint8).to(device)
    distributed.broadcast(values, 0)
    return values.cpu().numpy().tobytes()
