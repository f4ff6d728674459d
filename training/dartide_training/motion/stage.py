"""The stage that learns motion."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from dartide_core.decoder.network import Bodies
from dartide_core.diffusion.denoiser import Denoiser, DenoiserConfig
from dartide_core.mesh.skinning import skin
from dartide_core.motion.clips import CLIPS, FRAMES, label
from dartide_core.motion.fitting import fit_clip
from dartide_core.motion.rig import Rig
from dartide_core.networks import weights
from dartide_core.networks.unet import UNetSize
from dartide_training.denoiser import DenoiserSettings, species_of, train_denoiser
from dartide_training.inheritance.start import Start
from dartide_training.motion.widening import WidenedClips
from dartide_training.prepared import Prepared
from dartide_training.sheets import draw, save_sheet


@dataclass(frozen=True)
class MotionSettings:
    size: UNetSize
    denoiser: DenoiserSettings
    batch: int = 96


def train_motion(
    prepared: Prepared,
    settings: MotionSettings,
    work: Path,
    model: Path,
    device: torch.device | str = "cpu",
    start: Start | None = None,
) -> None:
    clips = WidenedClips(prepared)
    count = len(clips.nearest)
    share = torch.tensor([2.0 if clip in ("walk_loop", "run_loop") else 1.0 for clip in CLIPS])

    def draw_batch(generator: torch.Generator) -> tuple[Tensor, Tensor]:
        labels = torch.multinomial(
            share.repeat(count // len(CLIPS)), settings.batch, True, generator=generator
        )
        return clips.draw(labels, generator), labels

    config = DenoiserConfig(
        shape=(clips.curves[0, 0].numel() + 1, FRAMES),
        species=tuple(each % len(CLIPS) for each in range(count)),  # Labels group by clip.
        size=settings.size,
        objective="x0",
        signal=0.5,
        guided_from=700,
    )
    motion = train_denoiser(
        config,
        draw_batch,
        settings.denoiser,
        work / "motion.safetensors",
        device,
        adopt=start.motion if start else None,
    ).cpu()
    weights.save(motion, model / "motion.safetensors")
    _review(prepared, motion, work / "motion.png")


def _review(prepared: Prepared, motion: Denoiser, path: Path) -> None:
    """A row for each species: four frames of its walk, and four of its run."""
    template, kinds = prepared.template, species_of(prepared.names)
    cells = []
    for species in sorted(set(kinds)):
        body = kinds.index(species)
        rest = [
            torch.from_numpy(a[body : body + 1])
            for a in (prepared.vertices, prepared.joints, prepared.weights)
        ]
        vertices, joints, shares = (each.expand(4, -1, -1) for each in rest)
        rig = Rig(Bodies(rest[0], rest[1], rest[2], torch.empty(0)), template)
        for clip in ("walk_loop", "run_loop"):
            sample = motion.sample([label(species, clip)], [species], 0.0, 12)
            fitted = fit_clip(clip, sample, rig)
            posed = skin(
                vertices,
                joints,
                fitted.rotations[0, :-1:8],
                shares,
                template.influences,
                template.parents,
            )
            frames = (posed + fitted.root[0, :-1:8, None]).numpy()
            title = f"{prepared.names[body][0]} {clip}"
            cells += [
                (title, draw(f, template.faces, azimuth=90, frame=frames.reshape(-1, 3), size=200))
                for f in frames
            ]
    save_sheet(cells, path)
