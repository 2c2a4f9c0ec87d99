"""Generators of parameter offsets, conditioned on the support points' environment descriptors."""

from trainer.generator.base import OffsetGenerator
from trainer.generator.diffusion import DiffusionGenerator, Schedule
from trainer.generator.mlp import MlpGenerator
from trainer.generator.settings import GeneratorSettings

__all__ = ["DiffusionGenerator", "GeneratorSettings", "MlpGenerator", "OffsetGenerator", "Schedule"]
