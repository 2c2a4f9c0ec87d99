import numpy as np
import pytest
import torch

from edge.networks import inner_step
from trainer.evaluate.theory import contraction, explained_variance


class Quadratic:
    """A loss whose optimum is zero."""

    def __init__(self, hessian):
        self.hessian = hessian

    def support_loss(self, arrays, parameters, features, heard, xy_m):
        return (parameters @ self.hessian @ parameters / 2)[None]


@pytest.mark.parametrize("step_size", [0.008, 0.1])
def test_lemma_1_bounds_the_inner_steps_and_is_reached_along_the_flattest_axis(step_size):
    rng = torch.Generator().manual_seed(0)
    axes = torch.linalg.qr(torch.randn(8, 8, generator=rng, dtype=torch.float64)).Q
    loss = Quadratic(axes * torch.linspace(2, 10, 8) @ axes.T)

    def left(start):
        parameters = start
        for _ in range(5):
            parameters = inner_step(loss, {"step_size": step_size}, parameters, None, None, None, torch.ones(1))
        return float(parameters @ parameters / (start @ start))

    bound = contraction(step_size, 2, 5)
    assert left(axes[:, 0]) == pytest.approx(bound)
    assert all(left(start) < bound for start in torch.randn(20, 8, generator=rng, dtype=torch.float64))


@pytest.mark.parametrize("share", [0.0, 0.5, 0.9])
def test_r_of_y_finds_the_share_that_descriptors_explain(share):
    rng = np.random.default_rng(0)
    descriptors = rng.normal(size=(2, 200, 4))
    explained = descriptors @ np.linalg.qr(rng.normal(size=(50, 4))).Q.T * np.sqrt(share / 4)
    offsets = 3 + explained + rng.normal(size=(2, 200, 50)) * np.sqrt((1 - share) / 50)
    assert explained_variance(descriptors, offsets) == pytest.approx((1, share), abs=0.07)
