"""`dartide train`: every stage in order, from a library to a model folder."""

from pathlib import Path

import torch

from dartide_core.spec.errors import DartideError
from dartide_core.spec.manifest import write_manifest
from dartide_training.coats import distil_texture, train_texture, train_upscaler
from dartide_training.directions.stage import find_directions
from dartide_training.features.stages import train_bodies
from dartide_training.motion.stage import train_motion
from dartide_training.preparation import prepare_library
from dartide_training.presets import PRESETS


def train(library: Path, out: Path, preset: str = "default", landmarks: Path | None = None) -> None:
    """Work happens in `<out>.work`, where the same call resumes. `out` appears only when whole."""
    if preset not in PRESETS:
        raise DartideError(f"there is no preset {preset!r}: choose from {', '.join(PRESETS)}")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DartideError(f"{out} already exists: train into a new folder")
    settings, out = PRESETS[preset], out.resolve()
    work = out.with_name(f"{out.name}.work")
    prepared, licence = prepare_library(library, landmarks, settings.coat_size, work)
    model = work / "model"
    model.mkdir(exist_ok=True)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    prepared.template.save(model / "template.safetensors")
    train_bodies(prepared, settings.features, work, model, device)
    train_motion(prepared, settings.motion, work, model, device)
    train_texture(prepared, settings.coats, work, model, device)
    train_upscaler(prepared, settings.coats, work, model, device)
    distil_texture(settings.coats, settings.guidance, settings.steps, work, model, device)
    credit = "; ".join(prepared.credits)
    write_manifest(model, prepared.names, settings.guidance, settings.steps, credit, licence)
    find_directions(settings.directions, work, model, device)
    if out.exists():
        out.rmdir()
    model.rename(out)
