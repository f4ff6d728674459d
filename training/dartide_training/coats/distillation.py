"""Distillation of G_texture (Luhman and Luhman 2021): one pass from noise to DDIM's result."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor
from torch.nn import functional as F
from tqdm import trange

from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.diffusion.sampler import SeededNoise
from dartide_core.diffusion.schedule import TIMESTEPS
from dartide_core.networks import weights
from dartide_core.spec.files import write_atomically
from dartide_training.coats.settings import CoatSettings
from dartide_training.coats.stages import TEXTURE_FILE
from dartide_training.loop import train

STUDENT_FILE = "texture_distilled.safetensors"
SHARD, AT_ONCE = 256, 16  # of the teacher's samples: in one file, and in one batch
# The teacher ignores its input at the last timestep. At this one it already turns the noise into
# broad shading, so the student starts as the teacher here.
STARTING_TIMESTEP = 750


def distil_texture(
    settings: CoatSettings,
    guidance: float,
    steps: int,
    work_dir: Path,
    model_dir: Path,
    device: torch.device | str = "cpu",
) -> None:
    """Needs G_texture in `model_dir`. The student stands in for it at this guidance and steps."""
    chosen = settings.distillation
    teacher = weights.load(Denoiser, model_dir / TEXTURE_FILE, device)
    content = (model_dir / TEXTURE_FILE).read_bytes() + f"{guidance:g} {steps}".encode()
    key = hashlib.sha256(content).hexdigest()[:16]
    folder = work_dir / f"samples-{key}"
    for stale in set(work_dir.glob("samples-*")) - {folder}:
        shutil.rmtree(stale)
    looks, maps = _samples(teacher, guidance, steps, chosen.samples, folder)
    student = _student_of(teacher, guidance, steps)

    def loss(generator: torch.Generator) -> Tensor:
        seeds = torch.randint(len(maps), (chosen.batch,), generator=generator)
        noise = SeededNoise(seeds.tolist(), teacher.config.shape, device)()
        own = looks[seeds].to(device)
        wanted = (maps[seeds].to(device) - student.mean) / student.deviation
        return F.mse_loss(student.unet(noise, torch.full_like(own, TIMESTEPS - 1), own), wanted)

    checkpoint = work_dir / "distillation.checkpoint"
    train(student, loss, chosen.loop, checkpoint, f"{chosen} {key}")
    weights.save(student, model_dir / STUDENT_FILE)


def _samples(
    teacher: Denoiser, guidance: float, steps: int, count: int, folder: Path
) -> tuple[Tensor, Tensor]:  # [N] looks, [N, *shape] fp16
    """The teacher's samples for seeds 0 to N - 1. A class comes up once for each of its looks."""
    folder.mkdir(parents=True, exist_ok=True)
    classes = [look.label for look in teacher.config.looks]
    labels = [classes[seed % len(classes)] for seed in range(count)]
    maps = torch.empty(count, *teacher.config.shape, dtype=torch.float16)
    for start in trange(0, count, SHARD, desc="teacher's samples", mininterval=1):
        stop = min(start + SHARD, count)
        if not (path := folder / f"{start}-{stop}.safetensors").exists():
            parts = [
                teacher.sample([labels[s] for s in seeds], seeds, guidance, steps)
                for seeds in map(Tensor.tolist, torch.arange(start, stop).split(AT_ONCE))
            ]
            write_atomically(path, serialise({"maps": torch.cat(parts).half().contiguous()}))
        maps[start:stop] = load_file(path)["maps"]
    return teacher.choose_looks(labels, range(count)).cpu(), maps


@torch.no_grad()
def _student_of(teacher: Denoiser, guidance: float, steps: int) -> Denoiser:
    """A copy that takes the sampler's first timestep for STARTING_TIMESTEP."""
    config = replace(teacher.config, objective="x0", distilled_from=(guidance, steps))
    student, device = Denoiser(config), teacher.mean.device
    student.to(device).load_state_dict(teacher.state_dict())
    context = student.unet.context
    wanted, given = context.of_time(torch.tensor([STARTING_TIMESTEP, TIMESTEPS - 1], device=device))
    context.get_parameter("time_mlp.2.bias").add_(wanted - given)
    return student
