import shutil

import numpy as np
import pytest
import torch
from torch import nn

from edge import api as box
from edge.model.bundle import read_bundle
from edge.networks import NETWORKS, inner_step
from edge.networks.coordinates import positions_m
from edge.site import points_csv, read_points
from tests.paper.small_site import TINY_GENERATOR
from trainer import api
from trainer.paper.learner import CoordinateLearner, random_parameters
from trainer.paper.tasks import Tasks, draw_points
from trainer.recipes import recipe_settings
from trainer.rounds import read_site

GRID_M = np.stack(np.meshgrid(np.arange(10), np.arange(9)), axis=-1).reshape(-1, 2) * 0.4


@pytest.fixture(scope="module")
def tasks(small_site):
    return Tasks(read_site(small_site, "amplitude"), seed=0)


def test_the_defaults_are_the_papers(tasks):
    settings = recipe_settings("paper")
    learner = CoordinateLearner(tasks, settings)
    assert (settings.inner_rate, settings.inner_steps, settings.meta.outer_rate) == (0.008, 5, 0.001)
    assert (settings.meta.iterations, settings.generator.steps, len(learner.theta)) == (1200, 20, 238_211)
    assert sum(each.numel() for each in learner.generator.parameters()) == pytest.approx(5e5, rel=0.1)


def test_the_network_and_its_step_are_those_of_plain_torch_layers():
    network, theta = NETWORKS["coordinates"], random_parameters(24, seed=0)
    layers = [nn.Linear(*sizes) for sizes in ((24, 256), (256, 128), (128, 64), (64, 3))]
    plain = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2], nn.ReLU(), layers[3])
    nn.utils.vector_to_parameters(theta.clone(), plain.parameters())
    arrays = {"input_mean": torch.zeros(3, 8), "input_scale": torch.ones(3, 1), "step_size": torch.tensor(0.008)}
    arrays |= {"centre_m": torch.zeros(2), "spread_m": torch.ones(1)}
    rng = torch.Generator().manual_seed(0)
    features, xy_m = torch.randn(10, 3, 8, generator=rng), 5 * torch.randn(10, 2, generator=rng)
    heard, outputs = torch.ones_like(features), plain(features.flatten(1))
    torch.testing.assert_close(positions_m(arrays | network.prepare(arrays, theta), features, heard), outputs[:, :2])
    nn.functional.mse_loss(outputs, nn.functional.pad(xy_m, (0, 1))).backward()
    torch.optim.SGD(plain.parameters(), 0.008).step()
    stepped = inner_step(network, arrays, theta, features, heard, xy_m, torch.full((10,), 0.1))
    torch.testing.assert_close(stepped, nn.utils.parameters_to_vector(plain.parameters()), atol=1e-7, rtol=1e-5)


def test_the_meta_gradient_is_of_second_order(tasks):
    learner = CoordinateLearner(tasks, recipe_settings("paper", offsets="none", inner_rate=0.05)).double()
    task = tasks.sample(np.random.default_rng(0))
    for tensor in (*task.support, *task.query):
        tensor.data = tensor.double()
    adapted = learner.descend(learner.theta, task, 5)
    gradient, first_order = torch.autograd.grad(learner.query_loss(adapted, task), (learner.theta, adapted))
    with torch.no_grad():
        ends = [learner.descend(learner.theta + step * gradient, task, 5) for step in (1e-7, -1e-7)]
        slope = (learner.query_loss(ends[0], task) - learner.query_loss(ends[1], task)).item() / 2e-7
    assert slope == pytest.approx((gradient @ gradient).item(), rel=1e-4)
    assert slope != pytest.approx((first_order @ gradient).item(), rel=0.05)


def test_a_sub_region_is_compact_and_its_queries_do_not_depend_on_a_small_support():
    def draw(protocol, size, seed):
        return draw_points(GRID_M, protocol, size, 20, np.random.default_rng(seed))

    for seed in range(20):
        support, query = draw("sub-region", 10, seed)
        assert len({*support, *query}) == 30
        assert GRID_M[[*support, *query]].var(axis=0).sum() < 0.5 * GRID_M.var(axis=0).sum()
        assert list(draw("sub-region", 1, seed)[1]) == list(query)
        assert list(draw("whole-room", 30, seed)[1]) == list(draw("whole-room", 1, seed)[1])


def test_no_training_task_holds_a_place_that_validation_asks_for(tasks):
    def places(batches):
        return {tuple(xy_m) for batch in batches for xy_m in batch.xy_m.tolist()}

    rng = np.random.default_rng(0)
    training = [tasks.sample(rng) for _ in range(20)]
    asked = places(task.query for task in tasks.validation(6, rng))
    assert asked
    assert not asked & places(batch for task in training for batch in (task.support, task.query))


def test_a_paper_model_goes_to_the_box_and_locates_there(small_site, tmp_path):
    api.train(small_site, tmp_path / "model", "paper", meta={"iterations": 40}, generator=TINY_GENERATOR)
    api.export(tmp_path / "model", tmp_path / "site.bundle", scan=small_site / "support")
    bundle = read_bundle(tmp_path / "site.bundle")
    assert len(bundle.arrays.views[0].offsets) == len(bundle.spec.offset_points_m) > 1
    box.install(tmp_path / "site.bundle", tmp_path / "onnx")
    shutil.copytree(tmp_path / "onnx", tmp_path / "torch")
    before = np.array([(each.x, each.y) for each in box.locate(small_site / "check", tmp_path / "onnx")[10:]])
    # Places off the grid: on those that it has learned by heart, the steps may validate worse and be left out.
    support = shutil.copytree(small_site / "check", tmp_path / "support")
    (support / "points.csv").write_text(points_csv(read_points(support / "points.csv")[:10]))
    located = {}
    for runtime in ("onnx", "torch"):
        assert box.adapt(support, tmp_path / runtime, runtime).stepped
        located[runtime] = box.locate(small_site / "check", tmp_path / runtime)[10:]
    by_onnx, by_torch = (np.array([(each.x, each.y) for each in located[name]]) for name in ("onnx", "torch"))
    assert np.abs(by_onnx - by_torch).max() < 0.01 < np.abs(by_onnx - before).max()
    assert np.mean([each.error_m for each in located["onnx"]]) < 0.85 * bundle.spec.centre_error_m
    assert 0.4 < np.mean([each.error_m < each.accuracy_m for each in located["onnx"]]) < 0.95
    positions = [each for each, _ in zip(box.replay(small_site / "walk", tmp_path / "onnx"), range(40), strict=False)]
    assert len(positions) == 40
    assert all(-1 < each.x < 8 and -1 < each.y < 6 for each in positions)
