"""Trains the decoder, and with it a latent for every widened body and pose."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from dartide_core.decoder.network import Decoder, DecoderConfig, Head
from dartide_core.mesh.template import mirrored_joints
from dartide_training.features.postures import draw_poses
from dartide_training.features.proportions import Proportions
from dartide_training.loop import LoopSettings, train
from dartide_training.prepared import Prepared

BATCH = 256
DETAIL = 12.0  # The weight of a bump against that of a smooth error of the same height.
BLENDED = 32  # rows of a batch that lie between two animals, for a request's `mix`


@dataclass(frozen=True)
class DecoderSettings:
    loop: LoopSettings
    examples: int  # widened bodies and poses
    rank: int = 160
    width: int = 256
    shape_dims: int = 96
    pose_dims: int = 32
    noise: float = 0.06  # on the latents, so that the decoder forgives G_features' errors


def train_decoder(
    prepared: Prepared, settings: DecoderSettings, checkpoint: Path
) -> tuple[Decoder, Tensor, Tensor]:
    """The decoder, the latents [E, L] of the widened set, and their labels [E].

    The fields are linear in their last layer, so that layer is solved for directly, by principal
    components. The rest learns by descent, together with linear encoders that give the latents.
    """
    torch.manual_seed(settings.loop.seed)
    generator = torch.Generator().manual_seed(settings.loop.seed)
    species = [name for name, _ in prepared.names]
    balance = torch.tensor([species.count(name) ** -0.7 for name in species])
    labels = torch.multinomial(balance, settings.examples, True, generator=generator)
    proportions = Proportions(prepared)
    decoder = _blank_decoder(prepared, proportions.count, settings)
    shapes = _fit_fields(decoder, prepared, proportions, labels, generator)
    poses = torch.cat(
        [draw_poses(prepared, part, generator) for part in labels.split(1024)]
    ).flatten(1)

    config = decoder.config
    parts = [
        _Coder(decoder.shape, shapes, config.shape_dims),
        _Coder(decoder.pose, poses, config.pose_dims),
    ]

    def loss(generator: torch.Generator) -> Tensor:
        rows = torch.randint(len(labels), (BATCH,), generator=generator)
        share = torch.rand(BATCH, 1, generator=generator) * (torch.arange(BATCH) < BLENDED)[:, None]
        errors = [
            part(data[rows].lerp(data[rows.flip(0)], share), settings.noise, generator)
            for part, data in zip(parts, (shapes, poses), strict=True)
        ]
        return torch.stack(errors).log().sum()

    key = hashlib.sha256(prepared.vertices.tobytes() + prepared.poses.tobytes()).hexdigest()
    train(nn.ModuleList(parts), loss, settings.loop, checkpoint, f"{settings} {key}")
    with torch.no_grad():
        latents = [part.finish(data) for part, data in zip(parts, (shapes, poses), strict=True)]
    return decoder.eval(), torch.cat(latents, dim=1), labels


class _Coder(nn.Module):
    """A linear encoder before one of the decoder's heads, which trains in evened-out units."""

    def __init__(self, head: Head, data: Tensor, dims: int) -> None:
        super().__init__()
        self.head, self.mean, self.spread = head, data.mean(0), data.std(0).clamp(min=1e-6)
        self.units = (self.spread * self.spread.max()).sqrt() / 2
        scaled = (data - self.mean) / self.units
        # In single precision this fails to converge when most columns are zero.
        basis = torch.linalg.eigh((scaled.T @ scaled).double())[1].float().flip(1)[:, :dims]
        self.encoder = nn.Parameter(basis.clone())
        with torch.no_grad():
            head.direct.weight.copy_(basis * (scaled @ basis).square().mean().sqrt())
            head.direct.bias.zero_()

    def encode(self, data: Tensor) -> Tensor:
        latents = (data - self.mean) / self.units @ self.encoder
        return latents / latents.square().mean().sqrt()

    def forward(self, data: Tensor, noise: float, generator: torch.Generator) -> Tensor:
        latents = self.encode(data)
        latents = latents + noise * torch.randn(latents.shape, generator=generator)
        error: Tensor = self.head(latents) * self.units + self.mean - data
        return error.norm(dim=1).mean()

    def finish(self, data: Tensor) -> Tensor:
        """Fold the units into the head, and return the latents."""
        for layer in (self.head.direct, self.head.out):
            layer.weight *= self.units[:, None]
        self.head.direct.bias.mul_(self.units).add_(self.mean)
        return self.encode(data)


def _blank_decoder(prepared: Prepared, half: int, settings: DecoderSettings) -> Decoder:
    """Its points are the left half's vertices and then the joints."""
    mirror = torch.from_numpy(prepared.template.mirror).long()
    joints = torch.tensor(mirrored_joints(prepared.template.joint_names))
    flat = torch.from_numpy(prepared.flat_vertices)
    buds = tuple(flat[:, 1].bincount().tolist())
    sizes = {name: getattr(settings, name) for name in ("rank", "width", "shape_dims", "pose_dims")}
    decoder = Decoder(DecoderConfig(len(mirror), len(joints), half + len(joints), buds, **sizes))
    decoder.bud_vertices.copy_(flat[:, 0])
    decoder.flat_vertices.copy_(flat[:, 2:])
    decoder.flat_weights.copy_(torch.from_numpy(prepared.flat_weights))
    partner = torch.cat([mirror, len(mirror) + joints])
    own = torch.arange(len(partner))
    left = torch.minimum(own, partner)
    decoder.source.copy_(torch.where(left < half, left, left - len(mirror) + half))
    decoder.sign[:, 0] = (partner - own).sign()
    return decoder


@torch.no_grad()
def _fit_fields(
    decoder: Decoder,
    prepared: Prepared,
    proportions: Proportions,
    labels: Tensor,
    generator: torch.Generator,
) -> Tensor:
    """Set the fields' last layers, and return what the shape head should give for each example."""
    config, half = decoder.config, proportions.count
    faces = torch.from_numpy(prepared.template.faces).long()
    edges = torch.stack([faces, faces.roll(1, 1)]).flatten(1)
    edges = edges[:, (edges < half).all(0)]
    links = torch.zeros(config.points, config.points).index_put_(tuple(edges), torch.tensor(1.0))
    links = links.maximum(links.T)
    bumps = ((links.sum(1).diag() - links) / links.sum(1, keepdim=True).clamp(min=1)).to_sparse()

    def examples(bodies: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vertices, joints, weights, size = proportions.draw(bodies, generator)
        weights = torch.cat([weights, weights.new_zeros(len(bodies), config.joints, 4)], dim=1)
        return torch.cat([vertices, joints], dim=1).flatten(1), weights.flatten(1), size[:, None]

    def weigh(points: Tensor) -> Tensor:
        """Multiply by the metric of errors."""
        columns = points.unflatten(1, (-1, 3)).transpose(0, 1).flatten(1)
        columns = columns + DETAIL**2 * (bumps.T @ (bumps @ columns))
        return columns.unflatten(1, (-1, 3)).transpose(0, 1).flatten(1)

    every = torch.arange(len(prepared.names))
    sample = every.repeat(max(config.rank, min(len(labels), 2400)) // len(every) + 1)
    points, weights, _ = (
        torch.cat(each) for each in zip(*map(examples, sample.split(128)), strict=True)
    )
    to_field = _principal(decoder.field, points, weigh)
    to_skin = _principal(decoder.skin, weights, lambda each: each / 400)
    rows = []
    for part in tqdm(labels.split(128), "widen"):
        points, weights, size = examples(part)
        rows.append(
            torch.cat(
                [
                    (points - decoder.field.bias) @ to_field,
                    (weights - decoder.skin.bias) @ to_skin,
                    size,
                ],
                dim=1,
            )
        )
    return torch.cat(rows)


def _principal(layer: nn.Linear, data: Tensor, weigh: Callable[[Tensor], Tensor]) -> Tensor:
    """Give a layer the data's mean and leading components. Returns the map to its inputs."""
    layer.bias.copy_(data.mean(0))
    data = data - layer.bias
    weighed = weigh(data) / 100
    values, vectors = torch.linalg.eigh(data.double() @ weighed.double().T)
    values, vectors = values.flip(0)[: layer.in_features], vectors.flip(1)[:, : layer.in_features]
    vectors = (vectors * (values > 1e-9 * values[0]) / values.abs().clamp(min=1e-30).sqrt()).float()
    layer.weight.copy_(data.T @ vectors)
    return weighed.T @ vectors
