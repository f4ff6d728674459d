"""The stages that learn bodies: the decoder with its latents, then G_features."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from dartide_core.decoder.network import Decoder
from dartide_core.diffusion.denoiser import DenoiserConfig
from dartide_core.diffusion.schedule import Objective
from dartide_core.mesh.skinning import skin
from dartide_core.networks import weights
from dartide_core.networks.unet import UNetSize
from dartide_training.denoiser import DenoiserSettings, species_of, train_denoiser
from dartide_training.evaluation.judges import ShapeJudge
from dartide_training.features.autoencoder import DecoderSettings, train_decoder
from dartide_training.prepared import Prepared
from dartide_training.sheets import draw, save_sheet


@dataclass(frozen=True)
class FeatureSettings:
    decoder: DecoderSettings
    size: UNetSize
    denoiser: DenoiserSettings
    batch: int = 128
    objective: Objective = "x0"
    signal: float = 1.0
    guided_from: int = 0


def train_bodies(
    prepared: Prepared,
    settings: FeatureSettings,
    work: Path,
    model: Path,
    device: torch.device | str = "cpu",
) -> None:
    decoder, latents, labels = train_decoder(
        prepared, settings.decoder, work / "decoder.safetensors"
    )
    weights.save(decoder, model / "decoder.safetensors")
    classes = torch.arange(len(prepared.names))
    first = (labels == classes[:, None]).int().argmax(1)
    _review(prepared, decoder, latents[first], work / "decoder.png")

    def draw_batch(generator: torch.Generator) -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(labels), (settings.batch,), generator=generator)
        return latents[rows, None], labels[rows]

    config = DenoiserConfig(
        shape=(1, latents.shape[1]),
        species=species_of(prepared.names),
        size=settings.size,
        objective=settings.objective,
        signal=settings.signal,
        guided_from=settings.guided_from,
    )
    checkpoint, judge = work / "features.safetensors", ShapeJudge(prepared, decoder)
    features = train_denoiser(
        config, draw_batch, settings.denoiser, checkpoint, device, judge
    ).cpu()
    weights.save(features, model / "features.safetensors")
    sampled = features.sample(classes, classes.tolist(), torch.zeros(len(classes)), 16)
    _review(prepared, decoder, sampled[:, 0], work / "features.png")


@torch.no_grad()
def _review(prepared: Prepared, decoder: Decoder, latents: Tensor, path: Path) -> None:
    bodies, template = decoder(latents, latents), prepared.template
    posed = skin(
        bodies.vertices,
        bodies.joints,
        bodies.rotations,
        bodies.weights,
        template.influences,
        template.parents,
    )
    pictures = [draw(vertices.numpy(), template.faces) for vertices in posed]
    save_sheet(list(zip(map("/".join, prepared.names), pictures, strict=True)), path)
