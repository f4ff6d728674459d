"""`dartide train-encoders`: give a finished model the encoders that read pictures."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.networks import weights
from dartide_core.pipelines.generator import chosen_device
from dartide_core.pipelines.model import Model
from dartide_core.reconstruction.backbone import DEFAULT, Backbone
from dartide_core.reconstruction.encoders import (
    HYPOTHESES,
    SECTOR,
    EncoderConfig,
    Encoders,
    pool,
)
from dartide_core.spec.manifest import ENCODERS_FILE
from dartide_training.encoders.examples import Examples, Maker
from dartide_training.encoders.scenery import read_photographs
from dartide_training.encoders.sites import choose_sites, summarise
from dartide_training.folders import work_folder
from dartide_training.loop import LoopSettings, train
from dartide_training.overrides import chosen

FORMAT = 1  # of the renders kept in the work folder
BATCH = 16
POINTS = 128  # of an example's, in one step
DROPOUT = 0.15  # of the backbone's channels, none of which a photograph need keep as renders do


@dataclass(frozen=True)
class EncoderSettings:
    renders: int
    loop: LoopSettings
    backbone: str = DEFAULT


def _settings(renders: int, steps: int) -> EncoderSettings:
    return EncoderSettings(renders, LoopSettings(steps, 4e-3, rates=(("kind.", 4e-3),)))


PRESETS = {
    "default": _settings(3200, 2400),
    "quick": _settings(800, 600),
    "thesis": _settings(32_000, 24_000),
    "tiny": _settings(32, 20),
}


def add_encoders(folder: Path, preset: str = "default", backgrounds: Path | None = None) -> None:
    """`backgrounds` holds photographs with no animal in them. Work resumes in `<folder>.work`."""
    settings, work = chosen(PRESETS, preset), work_folder(folder)
    device = chosen_device(None)
    model, photographs = Model.load(folder, torch.device("cpu")), read_photographs(backgrounds)
    (folder / ENCODERS_FILE).parent.mkdir(exist_ok=True)  # A read-only folder fails now, not later.
    backbone = Backbone(settings.backbone, device)
    torch.manual_seed(settings.loop.seed)
    encoders, odds = _blank(model, settings.backbone, backbone.channels)
    named = repr((FORMAT, model.manifest.id, settings.backbone)).encode()
    key = hashlib.sha256(named + b"".join(each.tobytes() for each in photographs)).hexdigest()[:16]
    maker = Maker(model, backbone, device, encoders.sites.clone(), photographs)
    examples = maker.examples(settings.renders, work / f"renders-{key}")
    encoders, odds = encoders.to(device), odds.to(device)

    def loss(generator: torch.Generator) -> Tensor:
        rows = torch.randint(len(examples.label), (BATCH,), generator=generator)
        return sum(_losses(encoders, examples.rows(rows, device), odds, generator), torch.zeros(()))

    train(encoders, loss, settings.loop, work / "encoders.safetensors", f"{key} {settings.renders}")
    weights.save(encoders, folder / ENCODERS_FILE)


@torch.no_grad()
def _blank(model: Model, backbone: str, channels: int) -> tuple[Encoders, Tensor]:
    decoder = model.decoder.config
    config = EncoderConfig(
        backbone=backbone,
        decoder=model.manifest.files["decoder.safetensors"],
        channels=channels,
        classes=len(model.manifest.names),
        looks=model.texture.no_class,
        latent=decoder.latent_dims,
        vertices=decoder.vertices,
    )
    encoders = Encoders(config)
    encoders.means, encoders.bases = summarise(model, config.components)
    encoders.sites, odds = choose_sites(model, encoders.means, config.sites)
    encoders.cells = odds.argmax(1)
    return encoders, odds


def _losses(
    encoders: Encoders, batch: Examples, odds: Tensor, generator: torch.Generator
) -> list[Tensor]:
    device = batch.patches.device
    kept = torch.rand(batch.whole.shape, generator=generator).to(device) > DROPOUT
    patches = batch.patches * (kept / (1 - DROPOUT))[..., None, None]
    mask, maps = encoders(patches)
    some = torch.randperm(batch.places.shape[1], generator=generator)[:POINTS].to(device)
    places = batch.places[:, some]
    sites, depth = encoders.locate(maps, places)
    pooled = pool(patches, batch.whole * kept, batch.mask)
    guess = encoders.guess(pooled, places, sites.detach(), depth.detach())

    sector = (batch.camera[:, 0] / SECTOR).round().long() % HYPOTHESES
    errors = (guess.cameras - batch.camera[:, None] + math.pi) % (2 * math.pi) - math.pi
    near = F.one_hot(sector, HYPOTHESES) + 0.3 * (errors[..., 0].abs() < SECTOR)
    for_each = [
        -(odds[batch.vertex[:, some]] * sites).sum(2).mean(1),
        2 * (depth - batch.depth[:, some]).abs().mean(1),
        0.3 * F.cross_entropy(guess.classes, batch.label, reduction="none", label_smoothing=0.05),
        0.1 * F.cross_entropy(guess.looks, batch.look, reduction="none", label_smoothing=0.05),
        0.2 * F.cross_entropy(guess.scores, sector, reduction="none"),
        0.3 * (errors.abs().sum(2) * near).sum(1),
        (guess.latent + encoders.means[batch.label] - batch.latent).square().mean(1),
    ]
    outline = 8 * F.binary_cross_entropy_with_logits(mask, batch.mask)
    return [outline, *((each * batch.shown).mean() for each in for_each)]
