"""The two-loop meta-learning that both recipes share (section III-B)."""

from trainer.meta.learner import Batch, Learner, Task
from trainer.meta.loop import MetaSettings, meta_train

__all__ = ["Batch", "Learner", "MetaSettings", "Task", "meta_train"]
