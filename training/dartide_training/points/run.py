"""`dartide train --engine points`: from meshes or posed views to a model folder."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from dartide_core.networks import weights
from dartide_core.pipelines.points import PointsPipeline
from dartide_core.points.extraction import to_bytes
from dartide_core.points.rays import picture
from dartide_core.spec import parse_request, resolve
from dartide_core.spec.manifest import write_manifest
from dartide_training import processes
from dartide_training.card import write_card
from dartide_training.curves import recording_sheets
from dartide_training.folders import publish, require_new, work_folder
from dartide_training.overrides import chosen
from dartide_training.points.autodecoder import fit, new_field
from dartide_training.points.diffusion import train_clouds
from dartide_training.points.fidelity import SHOWN, Psnr, held_out_psnr
from dartide_training.points.library import check_library, prepare
from dartide_training.points.settings import PRESETS, PointsPreset
from dartide_training.points.subjects import Subject
from dartide_training.points.views import SIZE, orbit
from dartide_training.sheets import save_sheet

POOLED = "any"  # the one variant of each class, where objects have no embeddings of their own


def train(
    library: Path,
    out: Path,
    preset: str = "default",
    landmarks: Path | None = None,
    settings_file: Path | None = None,
) -> None:
    """Work happens in `<out>.work`, where the same call resumes. `out` appears only when whole."""
    settings = chosen(PRESETS, preset, settings_file)
    processes.together(partial(_train, settings, library, out, landmarks))


def _train(settings: PointsPreset, library: Path, out: Path, notes: Path | None) -> None:
    require_new(out)
    entries = check_library(library, notes)
    work, device = work_folder(out), processes.accelerator().device
    files, model = prepare(entries.values(), settings, work), work / "model"
    model.mkdir(exist_ok=True)

    owners = [name if settings.diffusion.size.embedded else (name[0], POOLED) for name in entries]
    names = sorted(set(owners))
    labels = np.array([names.index(owner) for owner in owners])
    lengths = [Subject.load(file).measures[0] for file in files]
    metres = np.bincount(labels, lengths) / np.bincount(labels)
    field = new_field(settings.field, metres.tolist(), settings.fit.seed)
    with recording_sheets(work):
        fitted = fit(field, files, settings.fit, work, device)
        firsts = [look for look, (_, coat) in enumerate(fitted.looks) if coat == 0]
        shown = firsts[:: -(-len(firsts) // SHOWN)]
        print(Psnr.mean(held_out_psnr(fitted, shown, work / "views.png")))
    weights.save(field, model / "field.safetensors")

    with torch.no_grad():
        clouds = torch.stack([fitted.cloud(look).values.cpu() for look in range(len(fitted.looks))])
    owned = [int(labels[number]) for number, _ in fitted.looks]
    denoiser = train_clouds(clouds, owned, names, settings, work, device)
    weights.save(denoiser, model / "clouds.safetensors")
    credit = "; ".join(sorted({entry.credit for entry in entries.values()} - {""}))
    licence = "; ".join(sorted({entry.licence for entry in entries.values()}))
    sampler = settings.guidance, settings.steps
    write_card(model, write_manifest(model, names, *sampler, credit, licence, engine="points"))
    with recording_sheets(work):
        _review(PointsPipeline(model, device), work / "samples.png")
    publish(model, out)


def _review(pipeline: PointsPipeline, sheet: Path) -> None:
    cells = []
    for seed, (species, variant) in enumerate(pipeline.manifest.names[:SHOWN]):
        request = {"engine": "points", "species": species, "variant": variant, "seed": seed}
        cloud = pipeline.cloud(resolve(parse_request(request), pipeline.manifest)[0])[0]
        found = picture(pipeline.field, cloud, orbit(cloud.positions, 8, seed=0)[1], SIZE)
        cells.append((f"{species} {variant}", Image.fromarray(to_bytes(found))))
    save_sheet(cells, sheet)
