"""Training of G_texture and of the upscaler."""

import hashlib
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.diffusion.denoiser import Denoiser, DenoiserConfig
from dartide_core.networks import weights
from dartide_core.networks.positions import Look
from dartide_core.networks.tones import spread
from dartide_core.networks.upscaler import MAP_CHANNELS, Upscaler, UpscalerConfig
from dartide_training.coats.patterns import find_patterns
from dartide_training.coats.review import save_coat_sheet
from dartide_training.coats.settings import CoatSettings
from dartide_training.coats.widening import WidenedCoats, blur
from dartide_training.denoiser import species_of, train_denoiser
from dartide_training.evaluation.judges import CoatJudge
from dartide_training.inheritance.start import Start
from dartide_training.loop import train
from dartide_training.prepared import Prepared

TEXTURE_FILE, UPSCALER_FILE = "texture.safetensors", "upscaler.safetensors"
LAST_TIMESTEP = 100  # about where a sampler of 8 to 12 steps ends


def train_texture(
    prepared: Prepared,
    settings: CoatSettings,
    work_dir: Path,
    model_dir: Path,
    device: torch.device | str = "cpu",
    start: Start | None = None,
) -> None:
    chosen, coats = settings.texture, WidenedCoats(prepared)
    markings = coats.tones - coats.tones.mean((2, 3), keepdim=True)
    patterns = find_patterns(markings, coats.labels, chosen.spare_patterns)
    if start:
        patterns = start.texture_patterns(patterns)
    config = DenoiserConfig(
        shape=(MAP_CHANNELS, *coats.tones.shape[2:]),
        species=species_of(prepared.names),
        size=chosen.size,
        objective=chosen.objective,
        signal=chosen.signal,
        stretch=chosen.stretch,
        guided_from=chosen.guided_from,
        looks=tuple(map(Look, coats.labels.tolist(), patterns)),
    )

    def draw_batch(generator: torch.Generator) -> tuple[Tensor, Tensor]:
        drawn = coats.draw(chosen.batch, generator)
        return drawn.maps, drawn.looks

    checkpoint, judge = work_dir / "texture.checkpoint", CoatJudge(prepared)
    texture = train_denoiser(
        config,
        draw_batch,
        chosen.training,
        checkpoint,
        device,
        judge,
        start.texture if start else None,
    )
    model_dir.mkdir(parents=True, exist_ok=True)
    weights.save(texture, model_dir / TEXTURE_FILE)
    save_coat_sheet(prepared, texture, None, work_dir / "texture.png")


def train_upscaler(
    prepared: Prepared,
    settings: CoatSettings,
    work_dir: Path,
    model_dir: Path,
    device: torch.device | str = "cpu",
    start: Start | None = None,
) -> None:
    """Needs G_texture in `model_dir`: the upscaler learns to mend that network's errors."""
    chosen, coats = settings.upscaler, WidenedCoats(prepared)
    texture = weights.load(Denoiser, model_dir / TEXTURE_FILE, device)
    markings = coats.details[..., ::5].float()  # a fifth of the values tell patterns apart
    patterns = find_patterns(markings, coats.labels, chosen.spare_patterns)
    torch.manual_seed(chosen.loop.seed)
    upscaler = Upscaler(
        UpscalerConfig(
            size=prepared.coats.shape[1],
            patterns=tuple(start.upscaler_patterns(patterns) if start else patterns),
            pattern_features=chosen.pattern_features,
            width=chosen.width,
            growth=chosen.growth,
            blocks=chosen.blocks,
        )
    )
    upscaler.slack.copy_(torch.from_numpy(prepared.slack).permute(2, 0, 1))
    if start:
        start.upscaler(upscaler)
    upscaler.to(device)

    def loss(generator: torch.Generator) -> Tensor:
        drawn = coats.draw(chosen.batch, generator)
        maps, looks = drawn.maps.to(device), drawn.looks.to(device)
        noise = torch.randn(maps.shape, generator=generator).to(device)
        error = (texture.redraw(maps, looks, noise, LAST_TIMESTEP) - maps)[:, :3]
        error *= (1.5 * torch.rand(len(maps), 1, 1, 1, generator=generator)).to(device)
        # A broad error is as good as any other shading. Only the fine ones are to be mended.
        wanted = coats.detail(drawn).to(device) - spread(error - blur(error))
        detail = upscaler.detail(maps[:, :3] + error, looks)
        return F.smooth_l1_loss(detail, wanted, beta=0.2)

    digest = hashlib.sha256((model_dir / TEXTURE_FILE).read_bytes() + prepared.slack.tobytes())
    key = f"{chosen.batch} {digest.hexdigest()}"
    train(upscaler, loss, chosen.loop, work_dir / "upscaler.checkpoint", key)
    weights.save(upscaler, model_dir / UPSCALER_FILE)
    save_coat_sheet(prepared, texture, upscaler, work_dir / "upscaler.png")
