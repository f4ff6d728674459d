"""From an attribute to the combination of components that moves it and nothing else."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dartide_core.diffusion.denoiser import shifted
from dartide_training.directions.draws import Draws, Probe, centred
from dartide_training.loop import LoopSettings, train

_RANK = 128


def partial_effects(draws: Draws, attributes: Tensor) -> Tensor:  # [N, A] -> [A, *shape]
    """How samples of one look differ for a unit of each attribute, with the others held still.

    They are the coefficients of a multiple regression. An attribute that never varies gets zero.
    """
    inputs = centred(attributes, draws.looks).double()
    spread = inputs.std(0)
    scale = (1 / spread).where(spread > 1e-4, 0)
    outputs = centred(draws.data, draws.looks).flatten(1).double()
    effects = torch.linalg.pinv(inputs * scale, rtol=1e-2) @ outputs * scale[:, None]
    return effects.float().unflatten(1, draws.data.shape[1:])


def refined(
    move: Tensor,  # [1, *shape]
    wanted: Tensor,  # [A] what it should add to each attribute
    measure: Callable[[Tensor], Tensor],  # [N, *shape] -> [N, A]
    data: Tensor,  # [N, *shape]
    spread: Tensor,  # [A]
) -> Tensor:
    """A regression holds the others still only over small moves. This descends on a whole one."""
    generator, change = torch.Generator().manual_seed(0), torch.zeros_like(move, requires_grad=True)
    optimiser = torch.optim.Adam([change], 0.02)
    for _ in range(100):
        some = data[torch.randint(len(data), (64,), generator=generator)]
        down, plain, up = (measure(some + sign * (move + change)) for sign in (-1, 0, 1))
        errors = (torch.cat([up - plain, plain - down]) - wanted) / spread
        optimiser.zero_grad()
        (errors.square().sum(1).mean() + 0.02 * change.square().sum()).backward(inputs=[change])
        optimiser.step()
    return move + change.detach()


class Combinations(nn.Module):
    """Shifts for many moves, as mixtures of a few vectors that are sums of components.

    A shift is nearly linear in its move, so the mixtures start as the moves' own coordinates.
    """

    basis: Tensor
    lengths: Tensor
    reach: Tensor

    def __init__(
        self, moves: Tensor, basis: Tensor, times: tuple[int, ...]
    ) -> None:  # [E, numbers]
        super().__init__()
        left, sizes, _ = torch.linalg.svd(F.normalize(moves), full_matrices=False)
        self.coordinates = nn.Parameter(F.normalize((left * sizes.sqrt())[:, :_RANK]))
        self.shares = nn.Parameter(torch.zeros(self.coordinates.shape[1], len(times), len(basis)))
        lengths = moves.norm(dim=1, keepdim=True)
        self.register_buffer("lengths", lengths / lengths.mean().clamp(min=1e-9))
        self.register_buffer("basis", basis)
        # Under heavy noise the network heeds its input less, and needs a larger shift.
        self.register_buffer("reach", 1 + 4 * (torch.tensor(times)[:, None] / 1000) ** 2)

    def mixtures(self) -> Tensor:  # [E, R]
        return self.coordinates * self.lengths

    def vectors(self) -> Tensor:  # [R, T, D]
        return self.shares @ self.basis * self.reach

    def forward(self, rows: Tensor, knots: Tensor) -> Tensor:  # [B, M], [B, T] -> [B, M, D]
        """Some of the shifts, each row of them at its own blend of the timesteps."""
        shares = torch.einsum("bt,rtk->brk", knots * self.reach[:, 0], self.shares)
        return self.mixtures()[rows] @ shares @ self.basis


def combine(
    probe: Probe,
    draws: Draws,
    basis: Tensor,  # [K, D]
    moves: Tensor,  # [G, M, *shape] for each class, or for all where G is 1
    loop: LoopSettings,
    batch: int,
    checkpoint: Path,
) -> tuple[Tensor, Tensor]:  # mixtures [G * M, R], vectors [R, T, D]
    """Bottleneck shifts that carry every sample along by each move.

    Data moved by m has the denoiser f(x - m) + m. The shifted network is fitted to that at every
    timestep on its own, so the shifts add up to m whichever timesteps a sampler visits.
    """
    (groups, count), device, redraw = moves.shape[:2], probe.device, probe.denoiser.redraw
    fitted = Combinations(moves.flatten(0, 1).flatten(1), basis, probe.times).to(device)
    squares = moves.flatten(2).square().sum(2)
    weights = (1 / squares).where(squares > 0, 0).to(device)
    key = hashlib.sha256(b"".join(t.numpy().tobytes() for t in (basis, moves, draws.data)))
    moves, times = moves.to(device), torch.tensor(probe.times).float()

    def loss(generator: torch.Generator) -> Tensor:
        some = draws[torch.randint(len(draws.labels), (batch,), generator=generator)]
        places = (torch.arange(batch) + torch.rand((), generator=generator)) / batch
        places = (places * len(times) - 0.5).clamp(0, len(times) - 1)
        knots = (1 - (places[:, None] - torch.arange(len(times))).abs()).clamp(min=0)
        signs = torch.randint(2, (batch, count, 1), generator=generator) * 2.0 - 1
        noise = torch.randn(some.data.shape, generator=generator)
        drawn = some.data, some.looks, noise, (knots @ times).round().long()
        data, *rest = (each.to(device) for each in drawn)
        group, signs = (some.labels % groups).to(device), signs.to(device)
        move = (moves[group].flatten(2) * signs).view(batch, count, *data.shape[1:])
        rows = group[:, None] * count + torch.arange(count, device=device)
        tap = shifted((fitted(rows, knots.to(device)) * signs).flatten(0, 1))
        looks, noise, time = (each.repeat_interleave(count, 0) for each in rest)
        moved = redraw((data[:, None] + move).flatten(0, 1), looks, noise, time, tap)
        errors = moved.view_as(move) - move - redraw(data, rest[0], rest[1], rest[2])[:, None]
        return (errors.flatten(2).square().sum(2) * weights[group] + 1e-4).sqrt().mean()

    train(fitted, loss, loop, checkpoint, f"{batch} {key.hexdigest()}")
    return fitted.mixtures().detach().cpu(), fitted.vectors().detach().cpu()
