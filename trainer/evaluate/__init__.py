"""Compares methods on points that none of them was trained on. See docs/evaluation.md."""

from trainer.evaluate.own import Fingerprints
from trainer.evaluate.results import Results
from trainer.evaluate.run import evaluate

__all__ = ["Fingerprints", "Results", "evaluate"]
