import math

import pytest
import torch
from torch import nn

from dartide_core.diffusion.denoiser import Denoiser, DenoiserConfig
from dartide_core.diffusion.loss import min_snr_weight
from dartide_core.diffusion.sampler import SeededNoise, ddim
from dartide_core.diffusion.schedule import add_noise, cosine_schedule, target, to_x0
from dartide_core.networks.positions import Look
from dartide_core.networks.unet import UNetSize

ALPHA_BAR = cosine_schedule()
OBJECTIVES = ["noise", "v", "x0"]


def gaussian_x0(x, alpha_bar, mean, std):
    """The exact posterior mean for data from N(mean, std^2)."""
    gain = alpha_bar.sqrt() * std**2 / (alpha_bar * std**2 + 1 - alpha_bar)
    return mean + gain * (x - alpha_bar.sqrt() * mean)


class ExactNetwork(nn.Module):
    """Classes 0 and 1 are points at -0.5 and 0.5, and no class is a point at 0.25."""

    def __init__(self):
        super().__init__()
        self.rows = []

    def forward(self, x, times, labels, tap):
        self.rows.append(len(x))
        return torch.tensor([-0.5, 0.5, 0.25])[labels, None, None].expand_as(x)


def denoiser(**config):
    size = UNetSize((8, 8), context=8, heads=1)
    return Denoiser(DenoiserConfig((1, 8), (0, 1), size, "x0", **config))


def exact_denoiser(**config):
    model = denoiser(**config)
    model.unet = ExactNetwork()
    return model


def test_cosine_schedule_has_its_published_values():
    half = math.cos(0.508 / 1.008 * math.pi / 2) ** 2 / math.cos(0.008 / 1.008 * math.pi / 2) ** 2
    assert ALPHA_BAR[499].item() == pytest.approx(half)
    assert ALPHA_BAR[-1].item() == pytest.approx(2.43e-9, rel=0.01)
    assert (ALPHA_BAR.diff() < 0).all()


def test_stretching_multiplies_the_log_snr():
    torch.testing.assert_close(
        cosine_schedule(1.5)[100:].logit(), 1.5 * ALPHA_BAR[100:].logit(), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_perfect_output_implies_the_clean_data(objective):
    x0, noise = torch.randn(2, 1000, dtype=torch.float64)
    levels = ALPHA_BAR.double()
    output = target(objective, x0, noise, levels)
    torch.testing.assert_close(to_x0(objective, output, add_noise(x0, noise, levels), levels), x0)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("floor", [0.0, 1.0])
def test_every_objective_weighs_the_x0_error_by_the_clamped_snr(objective, floor):
    levels = torch.tensor([0.01, 0.5, 0.8, 0.99], dtype=torch.float64)
    zero, one = torch.zeros_like(levels), torch.ones_like(levels)
    x0_error = to_x0(objective, one, zero, levels)

    weights = min_snr_weight(objective, levels, 5, floor) / x0_error**2

    assert weights.tolist() == pytest.approx([max(1 / 99, floor), 1, 4, 5])


@pytest.mark.parametrize("eta", [0.0, 1.0])
def test_sampler_recovers_a_gaussian_from_its_exact_denoiser(eta):
    mean, std = 3.0, 0.5  # Outside [-1, 1], so a stray image clamp fails this test.

    def estimate(x, time):
        return gaussian_x0(x, ALPHA_BAR[time], mean, std)

    x = ddim(estimate, ALPHA_BAR, SeededNoise([0], (20_000,)), steps=500, eta=eta)

    assert x.mean().item() == pytest.approx(mean, abs=0.02)
    assert x.std().item() == pytest.approx(std, abs=0.02)


@pytest.mark.parametrize("steps", [1, 4, 16])
def test_few_steps_shrink_a_unit_gaussian_by_the_cosines_of_their_angles(steps):
    times = []

    def estimate(x, time):
        times.append(time)
        return gaussian_x0(x, ALPHA_BAR[time], 0, 1)

    x = ddim(estimate, ALPHA_BAR, SeededNoise([3], (50,)), steps)

    angles = torch.cat([ALPHA_BAR[times].sqrt().acos(), torch.zeros(1)])
    assert (len(times), times[0]) == (steps, 999)
    torch.testing.assert_close(x, SeededNoise([3], (50,))() * angles.diff().cos().prod())


def test_each_row_has_its_own_stream():
    together, alone = SeededNoise([5, 6, 7], (4,)), SeededNoise([6], (4,))
    for _ in range(2):
        assert torch.equal(together()[1], alone()[0])


def test_guidance_is_the_thesis_omega_row_by_row_within_the_training_range():
    x = exact_denoiser().sample([0, 0, 1, 0], range(4), [0, 1, 3, 10], steps=3)
    assert x[:, 0, 0].tolist() == pytest.approx([-0.5, -1.25, 1.25, -5])


def test_only_guided_rows_and_timesteps_pay_for_the_unconditional_pass():
    model = exact_denoiser(guided_from=500)
    model.sample([0, 1, 1], range(3), 0, steps=2)
    model.sample([0, 1, 1], range(3), [0, 2, 0], steps=4)
    assert model.unet.rows == [3, 3, 4, 4, 3, 3]


def test_a_model_that_must_end_unguided_does_so_in_a_single_step():
    assert exact_denoiser(guided_from=500).sample([1], [0], 3, steps=1).mean() == 0.5


@pytest.mark.parametrize("signal", [1.0, 0.1])
def test_samples_come_back_in_the_units_of_the_data(signal):
    model = exact_denoiser(signal=signal)
    data = 100 + 20 * torch.randn(4000, 1, 8, generator=torch.Generator().manual_seed(0))
    model.calibrate(data)
    assert model.sample([0, 1], [0, 1], 0, 2).mean((1, 2)).tolist() == pytest.approx(
        [90, 110], abs=0.5
    )


def test_a_seed_gives_the_same_sample_in_any_batch():
    model = denoiser(looks=(Look(0, 0), Look(0, 0), Look(1, 1)))
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.2, generator=torch.Generator().manual_seed(0))

    together = model.sample([1, 0, 0], [1, 2, 3], [0, 2, 0], steps=4)

    torch.testing.assert_close(together[1:2], model.sample([0], [2], 2, 4), atol=1e-4, rtol=0)
    assert not torch.allclose(together[2:], model.sample([0], [4], 0, 4), atol=1e-4)


def test_seeds_draw_evenly_from_the_looks_of_their_own_class():
    model = denoiser(looks=(Look(0, 0), Look(1, 1), Look(0, 0), Look(0, 2)))
    counts = model.choose_looks([0] * 3000, range(3000)).bincount()
    assert counts.tolist() == pytest.approx([1000, 0, 1000, 1000], abs=100)
    assert model.choose_looks([1, 1], [8, 9]).tolist() == [1, 1]


@pytest.mark.parametrize(("dropout", "expected"), [(0.0, 0.0), (1.0, 0.25**2)])
def test_class_dropout_hides_the_class(dropout, expected):
    data, labels = torch.full((6, 1, 8), 0.5), torch.ones(6, dtype=torch.long)
    loss = exact_denoiser().loss(data, labels, torch.Generator(), dropout, snr_range=(1, 1))
    assert loss.item() == pytest.approx(expected)
