"""SAOR's encoders, as small heads on the backbone's features."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dartide_core.pipelines.loading import load_network, load_part
from dartide_core.rendering.renderer import sample
from dartide_core.spec import Manifest, ModelError
from dartide_core.spec.manifest import ENCODERS_FILE

HYPOTHESES = 8
SECTOR = 2 * math.pi / HYPOTHESES
_MASK, _MAP = 4, 2  # cells along a patch's side


@dataclass(frozen=True)
class EncoderConfig:
    backbone: str
    decoder: str  # the hash of the decoder whose latents these are
    channels: int  # of the backbone
    classes: int
    looks: int
    latent: int
    vertices: int
    sites: int = 256
    components: int = 48  # of each class's prior
    width: int = 128
    embedding: int = 32


@dataclass(frozen=True)
class Guess:
    """What the encoders make of whole animals."""

    classes: Tensor  # [B, classes] logits
    looks: Tensor  # [B, looks] logits of G_texture's looks
    scores: Tensor  # [B, HYPOTHESES] logits
    cameras: Tensor  # [B, HYPOTHESES, 3] azimuth, elevation and roll
    latent: Tensor  # [B, L] less the mean of the class


class Block(nn.Module):
    """A dilated convolution that also sees the mean of the picture."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.near = nn.Conv2d(width, width // 2, 3, padding=dilation, dilation=dilation)
        self.far = nn.Linear(width, width // 2)
        self.out = nn.Linear(width // 2, width)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor) -> Tensor:  # [B, H, W, C]
        normed = self.norm(x)
        near = self.near(normed.movedim(-1, 1)).movedim(1, -1)
        return x + self.out(F.gelu(near + self.far(normed.mean((1, 2), keepdim=True))))


class Encoders(nn.Module):
    """Beyond SAOR's, they tell for each pixel its depth and its site on the template.

    The camera and the latent are read from where the sites lie, and not from the features, because
    that looks the same in a render and in a photograph.
    """

    sites: Tensor
    cells: Tensor
    means: Tensor
    bases: Tensor

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.stem = nn.Linear(config.channels, width)
        self.blocks = nn.Sequential(*(Block(width, step) for step in (1, 2, 4, 1)))
        self.norm = nn.LayerNorm(width)
        self.mask = nn.Linear(width, _MASK**2)
        self.map = nn.Linear(width, (config.embedding + 1) * _MAP**2)
        self.site = nn.Linear(config.embedding, config.sites)
        self.kind = nn.Linear(2 * config.channels, config.classes + config.looks)
        self.layout = nn.Sequential(
            nn.Linear(4 * config.sites, width),
            nn.GELU(),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Linear(width, 4 * HYPOTHESES + config.latent),
        )
        self.register_buffer("sites", torch.zeros(config.sites, dtype=torch.long))  # vertices
        self.register_buffer("cells", torch.zeros(config.vertices, dtype=torch.long))  # their sites
        # G_features' draws of each class as a Gaussian: latent = mean + unit normals @ basis.
        self.register_buffer("means", torch.zeros(config.classes, config.latent))
        self.register_buffer("bases", torch.zeros(config.classes, config.components, config.latent))

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:  # [B, C, H, W]
        """The mask's logits [B, 1, 4 H, 4 W], and maps [B, E + 1, 2 H, 2 W] for `locate`."""
        x = self.norm(self.blocks(self.stem(patches.movedim(1, -1) / 2)))
        mask, maps = (head(x).movedim(-1, 1) for head in (self.mask, self.map))
        return F.pixel_shuffle(mask, _MASK), F.pixel_shuffle(maps, _MAP)

    def locate(self, maps: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:  # [B, N, 2]
        """Log-probabilities of the sites [B, N, S], and the depth [B, N] in body radii."""
        found = sample(maps, places)
        return self.site(found[..., 1:]).log_softmax(-1), found[..., 0]

    def guess(
        self,
        pooled: Tensor,  # [B, 2 C] from `pool`
        places: Tensor,  # [B, N, 2] spread evenly over the animal
        sites: Tensor,  # [B, N, S] and
        depth: Tensor,  # [B, N] from `locate`
    ) -> Guess:
        centred = places - places.mean(1, keepdim=True)
        centred = centred / centred.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-6)
        known = torch.cat([centred, depth[..., None], torch.ones_like(depth)[..., None]], dim=-1)
        sums = sites.exp().mT @ known * (self.config.sites / places.shape[1])
        layout = self.layout((sums / (sums[..., 3:] + 0.5)).flatten(1))
        views, latent = layout.split([4 * HYPOTHESES, self.config.latent], dim=1)
        scores, turn, elevation, roll = views.unflatten(1, (4, -1)).unbind(1)
        azimuth = SECTOR * (torch.arange(HYPOTHESES, device=turn.device) + turn.tanh())
        cameras = torch.stack([azimuth, elevation / 4, roll / 8], dim=-1)
        classes, looks = self.kind(pooled).split([self.config.classes, self.config.looks], dim=1)
        return Guess(classes, looks, scores, cameras, latent)


def pool(patches: Tensor, whole: Tensor, mask: Tensor) -> Tensor:  # [B, 2 C]
    """The mean feature of the animal's patches, beside that of the picture."""
    weights = F.adaptive_avg_pool2d(mask, patches.shape[-1]).square()
    parts = (patches * weights).sum((2, 3)), whole
    return torch.cat([F.layer_norm(part, part.shape[1:]) for part in parts], dim=1) / 4


def load_encoders(folder: Path, manifest: Manifest, device: torch.device) -> Encoders:
    remedy = f"run `dartide train-encoders {folder}`"
    if not (folder / ENCODERS_FILE).is_file():
        raise ModelError(f"the model in {folder} has no encoders for pictures: {remedy}")
    name = ENCODERS_FILE.removesuffix(".safetensors")
    encoders = load_part(folder, name, partial(load_network, Encoders, device=device))
    if encoders.config.decoder != manifest.files["decoder.safetensors"]:
        raise ModelError(f"{folder / ENCODERS_FILE} was trained for another model: {remedy}")
    return encoders
