"""What the `trainer` commands do, for Python programs. See docs/python.md."""

from trainer.deploy import export
from trainer.evaluate import evaluate
from trainer.model import load_model
from trainer.recipes import train

__all__ = ["evaluate", "export", "load_model", "train"]
