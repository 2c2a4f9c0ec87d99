"""The outer loop's state on disk. Each task is seeded by its iteration, so no random state needs saving."""

import io
import logging
import pickle
import time
import zipfile
from pathlib import Path

import torch
from torch import nn

from edge.errors import UserError
from edge.files import write_atomically
from trainer.meta.devices import first_ranks, place_in_group

log = logging.getLogger(__name__)


class Checkpoint:
    """Only rank 0 touches the file. Without a `path`, nothing is kept."""

    def __init__(self, path: Path | None, learner: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self._path = path if place_in_group()[0] == 0 else None
        self._learner, self._optimizer = learner, optimizer
        self._saved_s = time.monotonic()

    def restore(self, device: torch.device) -> list[float]:
        """Load the saved state, if there is one, and return the losses of the iterations that it has done."""
        if not (content := first_ranks(self._path.read_bytes() if self._path and self._path.exists() else b"", device)):
            return []
        try:
            if zipfile.ZipFile(io.BytesIO(content)).testzip():
                raise ValueError("a checksum is wrong")
            saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
            self._learner.load_state_dict(saved["learner"])
            self._optimizer.load_state_dict(saved["optimizer"])
            losses: list[float] = saved["losses"]
        except (ValueError, LookupError, RuntimeError, EOFError, zipfile.BadZipFile, pickle.UnpicklingError) as error:
            where = self._path or "rank 0"
            raise UserError(where, "this checkpoint is damaged", "Start again with --no-resume.") from error
        log.info("Resuming after iteration %d", len(losses))
        return losses

    def save(self, losses: list[float], every_s: float = 0.0) -> None:
        """Save, unless that was done less than `every_s` ago."""
        if self._path and time.monotonic() - self._saved_s >= every_s:
            file = io.BytesIO()
            states = {"learner": self._learner.state_dict(), "optimizer": self._optimizer.state_dict()}
            torch.save(states | {"losses": losses}, file)
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, file.getvalue())
            self._saved_s = time.monotonic()
