"""A model folder in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from dartide_core.decoder.network import Decoder
from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.diffusion.steering import Steering
from dartide_core.mesh.solid import is_closed
from dartide_core.mesh.template import Template
from dartide_core.motion.clips import CLIPS, FRAMES
from dartide_core.networks.passes import accelerated
from dartide_core.networks.tones import SCALE
from dartide_core.networks.upscaler import MAP_CHANNELS, Upscaler
from dartide_core.pipelines.blends import Source
from dartide_core.pipelines.loading import Network, Part, load_network, load_part
from dartide_core.spec import Manifest, ModelError, read_manifest
from dartide_core.spec.directions import DIRECTIONS_FILE


@dataclass(frozen=True, eq=False)
class Model:
    manifest: Manifest
    template: Template
    decoder: Decoder
    features: Denoiser
    motion: Denoiser
    texture: Denoiser
    upscaler: Upscaler
    texture_distilled: Denoiser | None
    directions: Steering | None

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Model":
        """Raises ModelError for a folder that is incomplete, altered or of mismatched parts."""

        def part(name: str, read: Callable[[Path], Part]) -> Part:
            return load_part(folder, name, read)

        def optional(name: str, kind: type[Network]) -> Network | None:
            listed = f"{name}.safetensors" in manifest.files
            return part(name, partial(load, kind)) if listed else None

        manifest, load = read_manifest(folder), partial(load_network, device=device)
        manifest.of("mesh")
        model = cls(
            manifest=manifest,
            template=part("template", Template.load),
            decoder=part("decoder", partial(load, Decoder)),
            features=part("features", partial(load, Denoiser)),
            motion=part("motion", partial(load, Denoiser)),
            texture=part("texture", partial(load, Denoiser)),
            upscaler=part("upscaler", partial(load, Upscaler)),
            texture_distilled=optional("texture_distilled", Denoiser),
            directions=optional("directions", Steering),
        )
        if not is_closed(model.template.faces):
            raise ModelError(f"the model in {folder} is damaged: its template is not closed")
        if misfits := model._misfits():
            raise ModelError(f"the model in {folder} is damaged: {misfits[0]} do not fit together")
        return model

    def accelerate(self, device: torch.device, half: torch.dtype | None) -> None:
        """Only coats take half precision: bodies and clips are cheap, and their tolerance tight."""
        coats = self.texture, self.texture_distilled
        for denoiser in filter(None, (self.features, self.motion, *coats)):
            unet, precision = denoiser.unet, half if denoiser in coats else None
            unet.forward = accelerated(unet.forward, device, precision)  # type: ignore[method-assign]
        self.upscaler.detail = accelerated(self.upscaler.detail, device, half)  # type: ignore[method-assign]

    def texture_for(self, guidance: float, steps: int) -> str:
        """The name of the network that draws coats at these settings."""
        fast = self.texture_distilled
        distilled = fast and fast.config.distilled_from == (guidance, steps)
        return "texture_distilled" if distilled else "texture"

    def sample(self, network: str, sources: Sequence[Source]) -> Tensor:  # [B, *shape]
        """From the denoiser of this name. The sources share their `steps`."""
        labels, seeds, guidance, steps, edits, _ = zip(*sources, strict=True)
        shift = None
        if self.directions and any(edits):
            shift = self.directions.shift(network, labels, edits)
        denoiser: Denoiser = getattr(self, network)
        return denoiser.sample(labels, seeds, guidance, steps[0], shift)

    def _misfits(self) -> list[str]:
        """Hashes cannot tell when a folder was sealed with parts of different trainings."""
        decoder, features, texture = self.decoder.config, self.features.config, self.texture.config
        points = len(self.template.mirror), len(self.template.parents)
        classes = {len(features.species), len(texture.species)}
        upscaler, looks = self.upscaler.config, len(texture.looks or texture.species)
        maps = MAP_CHANNELS, upscaler.size // SCALE, upscaler.size // SCALE
        motion = self.motion.config
        clips = (3 * decoder.joints + 4, FRAMES), len(CLIPS) * len(self.manifest.species)
        fits = {
            "its motion and skeleton": (motion.shape, len(motion.species)) == clips,
            "its template and decoder": points == (decoder.vertices, decoder.joints),
            "its features and decoder": features.shape == (1, decoder.latent_dims),
            "its texture and upscaler": (texture.shape, looks) == (maps, len(upscaler.patterns)),
            "its variants and networks": classes == {len(self.manifest.names)},
        }
        if self.directions:
            others = {k: v for k, v in self.manifest.files.items() if k != DIRECTIONS_FILE}
            fits["its directions and networks"] = self.directions.config.fitted_on == others
        return [parts for parts, fit in fits.items() if not fit]
