import pytest
import torch

from trainer.generator import DiffusionGenerator, GeneratorSettings, MlpGenerator, Schedule

SMALL = {"channels": (16, 32), "steps": 4, "fold": 8, "initial_scale": 1}


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def stirred(kind, count=301, **settings):
    """A generator whose output layer is no longer zero."""
    torch.manual_seed(0)
    generator = kind(count, 6, GeneratorSettings(**SMALL | settings))
    with torch.no_grad():
        for weights in generator.parameters():
            weights += 0.05 * torch.randn_like(weights)
    return generator


def test_the_schedule_is_the_papers():
    schedule = Schedule(GeneratorSettings())
    assert (schedule.alpha[1], schedule.alpha[20]) == pytest.approx((0.9999, 0.98))
    assert schedule.alpha_bar[20] == pytest.approx(0.82, abs=0.005)


def test_the_marginal_is_that_of_noising_step_by_step():
    schedule, rng = Schedule(GeneratorSettings()), seeded()
    state = clean = torch.full((100_000,), 2.0)
    for alpha in schedule.alpha[1:]:
        state = alpha**0.5 * state + (1 - alpha) ** 0.5 * torch.randn(len(state), generator=rng)
    direct = schedule.noised(clean, 20, torch.randn(len(state), generator=rng))
    assert torch.stack(torch.std_mean(direct)) == pytest.approx(torch.stack(torch.std_mean(state)), abs=0.006)


@pytest.mark.parametrize("t", [1, 2, 20])
def test_a_step_with_the_true_noise_lands_on_the_earlier_marginal(t):
    schedule, (noise, fresh) = Schedule(GeneratorSettings()), torch.randn(2, 100_000, generator=seeded())
    earlier = schedule.denoised(schedule.noised(torch.tensor(2.0), t, noise), t, noise, fresh)
    assert earlier.mean() == pytest.approx(2 * schedule.alpha_bar[t - 1] ** 0.5, abs=0.005)
    assert earlier.var() == pytest.approx(1 - schedule.alpha_bar[t - 1], rel=0.02, abs=1e-9)


@pytest.mark.parametrize("predicts", ["noise", "offset"])
def test_the_split_state_gives_the_plain_reverse_process_and_its_gradients(predicts):
    generator = stirred(DiffusionGenerator, predicts=predicts).double()
    unet, schedule, rng = generator.unet, generator.schedule, seeded()
    descriptors = torch.rand(3, 6, dtype=torch.float64)
    context = unet.context(generator.waves, descriptors)
    state, *fresh = (torch.randn(generator.rows, 8, generator=rng).double() for _ in range(5))
    for t, noise in zip((4, 3, 2, 1), fresh, strict=True):
        predicted = unet.head(unet(state, torch.zeros_like(context.positions), t, context))
        if predicts == "offset":
            predicted = schedule.noise_in(state, t, predicted)
        state = schedule.denoised(state, t, predicted, noise)
    plain, quick = state.flatten()[:301] * generator.log_scale.exp(), generator(descriptors, seeded())
    torch.testing.assert_close(quick, plain)
    gradients = [torch.autograd.grad(offset.square().sum(), list(generator.parameters())) for offset in (quick, plain)]
    torch.testing.assert_close(*gradients)
    assert all(gradient.any() for gradient in gradients[0])


def test_both_have_half_a_million_weights_and_start_with_a_small_offset():
    for kind in (DiffusionGenerator, MlpGenerator):
        generator = kind(238_211, 15, GeneratorSettings())
        assert sum(weights.numel() for weights in generator.parameters()) == pytest.approx(500_000, rel=0.05)
        with torch.no_grad():
            offset = generator(torch.rand(10, 15), seeded())
        assert offset.shape == (238_211,)
        assert offset.std() < 0.002


@pytest.mark.parametrize("kind", [DiffusionGenerator, MlpGenerator])
@pytest.mark.parametrize(("count", "fold"), [(1, 8), (301, 1), (301, 256)])
def test_descriptors_count_in_any_number_and_order(kind, count, fold):
    generator, descriptors = stirred(kind, count, fold=fold), torch.rand(7, 6)
    offset = generator(descriptors, seeded())
    assert offset.shape == (count,)
    torch.testing.assert_close(generator(descriptors.flip(0), seeded()), offset)
    assert not torch.equal(generator(descriptors[:1], seeded()), offset)
    assert torch.equal(generator(descriptors[:0], seeded()), generator(None, seeded()))


def test_only_diffusion_depends_on_the_seed():
    for kind, differs in ((DiffusionGenerator, True), (MlpGenerator, False)):
        generator = stirred(kind)
        assert torch.equal(generator(None, seeded(1)), generator(None, seeded(1)))
        assert torch.equal(generator(None, seeded(1)), generator(None, seeded(2))) != differs


def test_every_weight_has_a_gradient_without_descriptors():
    generator = DiffusionGenerator(100, 0, GeneratorSettings(**SMALL))
    generator(None, seeded()).sum().backward()
    assert all(weights.grad is not None for weights in generator.parameters())


def test_another_device_draws_the_same_noise():
    on_cpu, elsewhere = seeded(), seeded()
    stirred(DiffusionGenerator)(torch.rand(2, 6), on_cpu)
    assert stirred(DiffusionGenerator).to("meta")(torch.rand(2, 6), elsewhere).is_meta
    assert torch.equal(on_cpu.get_state(), elsewhere.get_state())


@pytest.mark.parametrize(
    ("kind", "predicts"), [(DiffusionGenerator, "noise"), (DiffusionGenerator, "offset"), (MlpGenerator, "noise")]
)
def test_it_learns_a_different_offset_for_each_environment(kind, predicts):
    torch.manual_seed(0)
    generator = kind(128, 2, GeneratorSettings(**SMALL | {"predicts": predicts, "initial_scale": 0.1}))
    environments, targets, rng = torch.eye(2)[:, None], torch.randn(2, 128), seeded()
    optimizer = torch.optim.Adam(generator.parameters(), 0.01)
    for _ in range(120):
        loss = (torch.stack([generator(descriptors, rng) for descriptors in environments]) - targets).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    best_unconditioned = (targets - targets.mean(dim=0)).square().mean()
    assert loss < 0.5 * best_unconditioned
