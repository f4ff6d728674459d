from dataclasses import replace

import pytest
import torch
from torch import nn

from dartide_core.diffusion.denoiser import DenoiserConfig
from dartide_core.networks.unet import UNetSize
from dartide_core.spec import DartideError
from dartide_training import loop
from dartide_training.denoiser import DenoiserSettings, species_of, train_denoiser
from dartide_training.loop import LoopSettings, rate_factor, train
from dartide_training.muon import orthogonalise

SETTINGS = LoopSettings(steps=20, rate=0.02, ema=0.9)


def fit(checkpoint, settings=SETTINGS, interrupt_at=None, data_key=""):
    """A network with a part for each optimiser. Returns its weights and the steps that ran."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Embedding(5, 4, sparse=True), nn.Linear(4, 3))
    steps = []

    def loss(generator):
        if len(steps) == interrupt_at:
            raise KeyboardInterrupt
        rows = torch.randint(4, (2,), generator=generator)
        steps.append(rows.tolist())
        return (network(rows) - rows[:, None]).square().mean()

    train(network, loss, settings, checkpoint, data_key)
    return network.state_dict(), steps


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    unbroken, all_steps = fit(tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", interrupt_at=7)

    resumed, steps = fit(tmp_path / "broken")

    assert steps == all_steps[7:]
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)


def test_a_finished_run_is_repeated_only_for_other_settings_or_data(tmp_path):
    first, _ = fit(tmp_path / "run")
    again, steps = fit(tmp_path / "run")
    torch.testing.assert_close(again, first, atol=0, rtol=0)
    assert steps == []
    assert len(fit(tmp_path / "run", data_key="new")[1]) == 20
    assert len(fit(tmp_path / "run", replace(SETTINGS, rate=0.01), data_key="new")[1]) == 20


def test_a_named_part_follows_its_own_rate(tmp_path):
    start, _ = fit(tmp_path / "start", replace(SETTINGS, steps=0))
    end, _ = fit(tmp_path / "end", replace(SETTINGS, rates=(("1.weight", 0.0),)))
    assert torch.equal(end["1.weight"], start["1.weight"])
    assert (end["0.weight"] != start["0.weight"]).any(1).tolist() == [True] * 4 + [False]


@pytest.mark.parametrize(("ema", "lag"), [(0.0, 0.0), (0.75, 3.0)])
def test_the_average_trails_a_steady_drift_by_its_time_constant(tmp_path, ema, lag):
    drifting = nn.ParameterList([torch.zeros(())])
    settings = LoopSettings(steps=100, rate=1.0, warmup=0, cooldown=0, ema=ema)
    train(drifting, lambda _: -drifting[0], settings, tmp_path / "run")
    assert drifting[0].item() == pytest.approx(100 - lag, abs=0.01)


def test_divergence_stops_the_run_and_saves_nothing(tmp_path):
    network = nn.Linear(1, 1)
    with pytest.raises(DartideError, match="run diverged at step 0"):
        train(network, lambda _: network.bias.sum() / 0, SETTINGS, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_rate_rises_holds_and_falls():
    settings = LoopSettings(steps=10, rate=1, warmup=0.2, cooldown=0.4)
    assert [rate_factor(i, settings) for i in range(10)] == [0.5, *[1] * 6, 0.75, 0.5, 0.25]


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_orthogonalising_keeps_directions_and_evens_their_strengths(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    strengths = left.T @ orthogonalise(left * torch.logspace(0, -1.5, 8) @ right) @ right.T
    torch.testing.assert_close(strengths, torch.eye(8), atol=0.35, rtol=0)
    torch.testing.assert_close(strengths, strengths.diag().diag(), atol=1e-3, rtol=0)


def test_species_are_counted_in_order():
    assert species_of([("ant", "a"), ("ant", "b"), ("bee", "a")]) == (0, 0, 1)


@pytest.mark.parametrize("objective", ["x0", "v"])
def test_a_denoiser_learns_each_class_with_its_spread(tmp_path, objective):
    means, direction = (
        torch.tensor([[8.0, 10, 12, 10], [12, 10, 8, 12]]),
        torch.tensor([0, 1, 0, 0]),
    )

    def draw_batch(generator):
        labels = torch.randint(2, (64,), generator=generator)
        return (means[labels] + direction * torch.randn(64, 1, generator=generator))[
            :, None
        ], labels

    size = UNetSize((32, 32), 1, 1, 1, patch=4, context=16, heads=0, standardise=False)
    config, settings = DenoiserConfig((1, 4), (0, 1), size, objective), LoopSettings(800, 0.004)
    model = train_denoiser(config, draw_batch, DenoiserSettings(settings), tmp_path / "run")

    for label in 0, 1:
        samples = model.sample([label] * 300, range(300), 0, steps=30)[:, 0]
        torch.testing.assert_close(samples.mean(0), means[label], atol=0.3, rtol=0)
        torch.testing.assert_close(samples.std(0), direction.float(), atol=0.3, rtol=0)
