"""`dartide train`: every stage in order, from a library to a model folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from dartide_core.networks.inception import DEFAULT, Inception
from dartide_core.pipelines.model import Model
from dartide_core.spec.errors import DartideError
from dartide_core.spec.manifest import ENCODERS_FILE, write_manifest
from dartide_training import processes
from dartide_training.card import write_card
from dartide_training.coats import distil_texture, train_texture, train_upscaler
from dartide_training.curves import recording_sheets
from dartide_training.directions.stage import find_directions
from dartide_training.features.stages import train_bodies
from dartide_training.folders import publish, require_new, work_folder
from dartide_training.inheritance.settings import continuing
from dartide_training.inheritance.start import Start
from dartide_training.library import open_library
from dartide_training.motion.stage import train_motion
from dartide_training.overrides import chosen
from dartide_training.pictures.parts import PartFinder
from dartide_training.preparation import prepare_library, prepared_set
from dartide_training.presets import PRESETS

AS_CREDITED = "those that its credit names"


def train(
    library: Path,
    out: Path,
    preset: str = "default",
    landmarks: Path | None = None,
    settings_file: Path | None = None,
    earlier: Path | None = None,
) -> None:
    """Work happens in `<out>.work`, where the same call resumes. `out` appears only when whole.

    `earlier` is a model to start from. The library's species are added to it, or replace its own.
    """
    processes.together(partial(_train, library, out, preset, landmarks, settings_file, earlier))


def _train(
    library: Path,
    out: Path,
    preset: str,
    landmarks: Path | None,
    settings_file: Path | None,
    earlier: Path | None,
) -> None:
    settings = chosen(PRESETS, preset, settings_file)
    require_new(out)
    if stopping := settings.coats.texture.training.stopping:
        Inception(stopping.inception or DEFAULT)  # A failed download must not wait for hours.
    base = Model.load(earlier, torch.device("cpu")) if earlier else None
    if base:
        settings = continuing(settings, base)
        print(
            f"The new model and its animals will be under this licence too: {base.manifest.licence}"
        )
    work, device = work_folder(out), processes.accelerator().device
    prepared, licence, start = prepared_set(library, landmarks), AS_CREDITED, None
    if prepared is None:
        opened, size = open_library(library, landmarks), settings.coat_size
        learning = settings.pictures, _finder(base, earlier) if opened.albums else None
        with recording_sheets(work):
            prepared, licence = prepare_library(opened, size, work, base, *learning)
        start = Start.of(base, prepared, opened.species) if base else None
    elif base:
        raise DartideError(f"{library} is a prepared set; --from needs the library itself")
    model, sampler = work / "model", (settings.guidance, settings.steps)
    model.mkdir(parents=True, exist_ok=True)
    prepared.template.save(model / "template.safetensors")

    def run(stage: Callable[..., object], *inputs: object) -> None:
        with recording_sheets(work):
            stage(*inputs, work, model, device)

    run(train_bodies, prepared, settings.features)
    run(partial(train_motion, start=start), prepared, settings.motion)
    run(partial(train_texture, start=start), prepared, settings.coats)
    run(partial(train_upscaler, start=start), prepared, settings.coats)
    run(distil_texture, settings.coats, *sampler)
    credit = "; ".join(prepared.credits)
    write_card(model, write_manifest(model, prepared.names, *sampler, credit, licence))
    run(find_directions, settings.directions)
    publish(model, out)


def _finder(model: Model | None, folder: Path | None) -> PartFinder | None:
    if model and folder and (folder / ENCODERS_FILE).exists():
        return PartFinder(model, folder)
    print("Pictures are learned from their outlines and colours alone. A model with encoders,")
    print("given by --from, would also tell the parts of the body apart.")
    return None
