import numpy as np
import pytest
import torch
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

from dartide_training.evaluation.ampcd import ampcd, normalised, spread_evenly
from dartide_training.evaluation.frechet import fid, kid


def brute_force_ampcd(first, second):
    """Eq. 4.5 and 4.6, a point at a time."""

    def one_way(points, others):
        return np.mean([min(((x - y) ** 2).sum() for y in others) for x in points])

    def chamfer(a, b):
        return one_way(a, b) + one_way(b, a)

    return [
        np.mean([min(chamfer(a, b) for b in others) for a in own])
        for own, others in [(first, second), (second, first)]
    ]


@pytest.mark.parametrize("seed", range(4))
def test_ampcd_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.normal(size=(rng.integers(1, 5), rng.integers(1, 20), 3)) for _ in "ab")
    found = ampcd(torch.tensor(first).float(), torch.tensor(second).float())
    assert found == pytest.approx(brute_force_ampcd(first, second), rel=1e-5)


def test_ampcd_rises_for_collapsed_and_for_noisy_samples():
    torch.manual_seed(0)
    cloud = torch.randn(200, 3)
    originals, good = (cloud * (1 + 0.6 * torch.rand(30, 1, 3)) for _ in "ab")

    fair = ampcd(good, originals)
    collapsed = ampcd(originals[:1].expand(30, -1, -1), originals)
    noisy = ampcd(good + 0.2 * torch.randn(good.shape), originals)

    assert ampcd(originals, originals).total == pytest.approx(0, abs=1e-5)
    assert collapsed.fidelity < fair.fidelity  # A copy is faithful, so coverage must outweigh it.
    assert collapsed.total > 2 * fair.total
    assert noisy.fidelity > 2 * fair.fidelity
    assert noisy.total > 2 * fair.total


def test_size_and_place_do_not_count():
    cloud = torch.randn(1, 50, 3)
    torch.testing.assert_close(normalised(cloud * 7 + 3), normalised(cloud))
    assert normalised(cloud).square().sum(2).mean().item() == pytest.approx(1)


def test_points_are_spread_past_a_crowd():
    points = torch.tensor([[0.0, 0, 0]] * 50 + [[1, 0, 0], [3, 0, 0]])
    assert spread_evenly(points, 3).tolist() == [0, 51, 50]


class Unchanged(torch.nn.Identity):
    num_features = 48


def by_torchmetrics(metric, first, second):
    metric.update(first, real=False)
    metric.update(second, real=True)
    return metric.compute()


@pytest.mark.parametrize("counts", [(300, 200), (20, 30)], ids=["many", "fewer than features"])
def test_fid_agrees_with_torchmetrics(counts):
    torch.manual_seed(0)
    first, second = ((torch.randn(n, 48) @ torch.randn(48, 48)).relu().double() for n in counts)
    wanted = by_torchmetrics(FrechetInceptionDistance(Unchanged()), first, second)
    assert fid(first, second) == pytest.approx(wanted.item(), rel=1e-6)


def test_fid_of_a_shifted_set_is_the_squared_shift():
    features = torch.randn(10, 48)
    assert fid(features, features) == pytest.approx(0, abs=1e-9)
    assert fid(features, features + 0.5) == pytest.approx(48 * 0.25)


@pytest.mark.filterwarnings("ignore:Metric `Kernel Inception Distance` will save")
def test_kid_agrees_with_torchmetrics():
    torch.manual_seed(0)
    first, second = torch.randn(40, 48).double(), torch.randn(40, 48).double() + 0.3
    metric = KernelInceptionDistance(Unchanged(), subsets=1, subset_size=40)
    assert kid(first, second) == pytest.approx(by_torchmetrics(metric, first, second)[0].item())
