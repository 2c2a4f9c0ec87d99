"""CPU time of the generators' forward and backward pass on one core: python -m benchmarks.generator"""

import time

import torch

from trainer.generator import DiffusionGenerator, GeneratorSettings, MlpGenerator, OffsetGenerator

PAPER_PARAMETERS = 238_211
DESCRIPTOR_SIZE = 15


def pass_s(generator: OffsetGenerator, repeats: int) -> float:
    """The quickest of a few passes, on ten support points."""
    rng = torch.Generator().manual_seed(0)
    descriptors = torch.rand(10, DESCRIPTOR_SIZE, generator=rng)
    times = []
    for _ in range(repeats):
        start = time.process_time()
        generator(descriptors, rng).square().sum().backward()
        times.append(time.process_time() - start)
    return min(times)


def measure() -> dict[str, float]:
    torch.set_num_threads(1)
    paper = GeneratorSettings()
    folded = DiffusionGenerator(PAPER_PARAMETERS, DESCRIPTOR_SIZE, paper)
    mlp = MlpGenerator(PAPER_PARAMETERS, DESCRIPTOR_SIZE, paper)
    literal = DiffusionGenerator(PAPER_PARAMETERS, DESCRIPTOR_SIZE, GeneratorSettings(fold=1, steps=1))
    small = DiffusionGenerator(4000, DESCRIPTOR_SIZE, GeneratorSettings(channels=(16, 32), steps=5, fold=32))
    folded_s, literal_s = pass_s(folded, 5), pass_s(literal, 2)
    return {
        "diffusion_weights": sum(weights.numel() for weights in folded.parameters()),
        "mlp_weights": sum(weights.numel() for weights in mlp.parameters()),
        "folded_20_steps_s": folded_s,
        "literal_one_step_s": literal_s,
        "literal_step_over_folded_step": literal_s / (folded_s / paper.steps),
        "mlp_s": pass_s(mlp, 5),
        "small_5_steps_s": pass_s(small, 10),
    }


if __name__ == "__main__":
    for name, value in measure().items():
        print(f"{name:32}{value:.6g}")
