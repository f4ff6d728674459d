"""The denoiser of point clouds: the NPCD poster's transformer, and a form that a CPU can train."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from dartide_core.networks.positions import Look, zero_rows
from dartide_core.networks.unet import Context

SHAPE = 6  # The first channels of a cloud are its position and normal.
SPREAD = 0.2  # about how far a sample lies from its embedding, where the data's deviation is 1
BLEND = 0.33  # the width of a token's influence, against the cloud's own radius


@dataclass(frozen=True)
class TransformerSize:
    width: PositiveInt
    layers: PositiveInt
    attention_heads: PositiveInt
    fold: PositiveInt = 1  # points in a token; more than one relies on the canonical order
    embedded: bool = False  # each class and look has a learned embedding of every point

    def __post_init__(self) -> None:
        if self.width % (2 * self.attention_heads):
            raise ValueError("the width should be a multiple of twice the attention heads")


POSTER_40M = TransformerSize(width=512, layers=12, attention_heads=8)
POSTER_300M = TransformerSize(width=1024, layers=24, attention_heads=16)


class Transformer(nn.Module):
    """The poster's. With one point in each token, their order does not matter."""

    def __init__(
        self,
        size: TransformerSize,
        shape: tuple[int, ...],  # channels and points
        species: tuple[int, ...],
        looks: tuple[Look, ...],
    ) -> None:
        super().__init__()
        self.fold, values = size.fold, size.fold * shape[0]
        self.trunk = Trunk(size, values, shape[1], species, looks)
        self.head = nn.Sequential(nn.LayerNorm(size.width), _zeroed(size.width, values))

    def forward(self, x: Tensor, times: Tensor, labels: Tensor) -> Tensor:  # [B, C, M]
        tokens = x.mT.reshape(len(x), x.shape[2] // self.fold, -1)
        return self.head(self.trunk(tokens, times, labels)).view(x.mT.shape).mT


class EmbeddedTransformer(nn.Module):
    """Predicts clean clouds. The embeddings carry a class's detail, and the tokens its variation.

    A token reads how the noisy points around it differ from their embeddings, and answers with a
    change to them. Answers are blended by distance, so the change is smooth over the object.
    """

    classes: Tensor
    levels: Tensor

    def __init__(
        self,
        size: TransformerSize,
        shape: tuple[int, ...],
        species: tuple[int, ...],
        looks: tuple[Look, ...],
        alpha_bar: Tensor,  # [T]
        signal: float,
    ) -> None:
        super().__init__()
        (channels, self.points), self.fold = shape, size.fold
        classes = [look.label for look in looks] or list(range(len(species)))
        self.register_buffer("classes", torch.tensor([*classes, len(species)]), persistent=False)
        levels = torch.stack([signal * alpha_bar.sqrt(), (1 - alpha_bar).sqrt()], dim=1)
        self.register_buffer("levels", levels, persistent=False)
        self.shapes = zero_rows(len(species) + 1, SHAPE * self.points)
        self.features = zero_rows(len(classes) + 1, (channels - SHAPE) * self.points)
        self.trunk = Trunk(size, 2 * channels + 3, self.points, species, looks)
        self.head = _zeroed(size.width, channels + 3 * SHAPE + 1)

    def forward(self, x: Tensor, times: Tensor, labels: Tensor) -> Tensor:  # [B, C, M]
        shape = self.shapes(self.classes[labels]).view(len(x), SHAPE, -1)
        features = self.features(labels).view(len(x), -1, self.points)
        with torch.no_grad():
            blend = self._blend(shape[:, :3])
            tokens = self._read(x, torch.cat([shape, features], dim=1), blend, times)
        answers = SPREAD * self.head(self.trunk(tokens, times, labels)).mT @ blend
        move, shift, turn, gain = answers.split([SHAPE, features.shape[1], 3 * SHAPE, 1], dim=1)
        # A term in the normal lets the surface turn, and thin parts thicken.
        turn = (turn.unflatten(1, (SHAPE, 3)) * shape[:, None, 3:].detach()).sum(2)
        features = torch.addcmul(features + shift, gain, features.detach())
        return torch.cat([shape + move + turn, features], dim=1)

    def _blend(self, positions: Tensor) -> Tensor:  # [B, 3, M] -> [B, tokens, M], 1 over tokens
        centres = positions.unflatten(2, (-1, self.fold)).mean(3).mT
        variance = BLEND**2 * positions.var(2).sum(1)[:, None, None] + 1e-4
        offsets = centres.square().sum(2, keepdim=True) / (-2 * variance)
        return torch.baddbmm(offsets, centres / variance, positions).softmax(1)

    def _read(self, x: Tensor, own: Tensor, blend: Tensor, times: Tensor) -> Tensor:
        """Means around each token, of about unit variance at every timestep."""
        signal, noise = self.levels[times].T[..., None, None]
        surplus = torch.addcmul(x, own, -signal)
        turning = surplus[:, :3] * own[:, 3:SHAPE]
        contrast = surplus[:, SHAPE:] * own[:, SHAPE:]
        rows = torch.cat([surplus, turning, contrast, own[:, :SHAPE]], dim=1)
        means = blend @ rows.mT / (blend.sum(2, keepdim=True) + 1e-6)
        deviation = ((SPREAD * signal) ** 2 + noise**2 / (4 * self.fold)).sqrt()
        # Points of another shape, held fixed, lie far outside what training showed.
        heard = (means[..., :-SHAPE] / deviation).clamp(-3, 3)
        return torch.cat([heard, means[..., -SHAPE:]], dim=2)


class Trunk(nn.Module):
    """Pre-norm blocks over the points' tokens, with one more for the time and one for the class."""

    def __init__(
        self,
        size: TransformerSize,
        inputs: int,
        points: int,
        species: tuple[int, ...],
        looks: tuple[Look, ...],
    ) -> None:
        super().__init__()
        self.stem = nn.Linear(inputs, size.width)
        self.context = Context(size.width, size.width, species, looks)
        places = torch.zeros(points // size.fold, size.width)
        self.places = nn.Parameter(places) if size.fold > 1 else None
        self.blocks = nn.Sequential(*(Block(size) for _ in range(size.layers)))

    def forward(self, tokens: Tensor, times: Tensor, labels: Tensor) -> Tensor:  # [B, N, width]
        x, context = self.stem(tokens), self.context(times, labels).view(len(tokens), 2, -1)
        if self.places is not None:
            x = x + self.places + context.sum(1, keepdim=True)
        return self.blocks(torch.cat([context, x], dim=1))[:, 2:]


class Block(nn.Module):
    def __init__(self, size: TransformerSize) -> None:
        super().__init__()
        width, self.heads = size.width, size.attention_heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def _zeroed(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
