"""A model's own species as training data, so that new ones can join them without its library."""

from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from dartide_core.mesh.skinning import rotation_vectors
from dartide_core.motion.clips import CLIPS, label
from dartide_core.networks.tones import spread, to_texels, unfold_cells
from dartide_core.pipelines.model import Model
from dartide_training.geometry.assembly import atlas_of, halves
from dartide_training.geometry.layout import layout
from dartide_training.geometry.stage import blank
from dartide_training.prepared import Prepared

DRAWS = 24  # Their mean is the typical animal, which widening then varies anew.
COAT_DRAWS = 4


@torch.no_grad()
def with_recalled(own: Prepared, model: Model, replaced: Collection[str]) -> Prepared:
    """The prepared set, on the model's template, joined by the model's other species."""
    kept = [name for name in model.manifest.names if name[0] not in replaced]
    parts = {name: _recall(model, *name) for name in tqdm(kept, "recall")}
    return own.joined(parts, [model.manifest.credit])


@torch.no_grad()
def blank_of(model: Model) -> Prepared:
    """A set with no bodies, for a library that has no meshes."""
    usual = model.decoder(*[model.features.mean] * 2).vertices[0].numpy()
    sides, half = halves(), np.zeros((layout().count, 3))
    half[sides.source[~sides.right]] = usual[~sides.right] / np.ptp(usual[:, 2])
    return blank(model.template, atlas_of(model.template), half, model.upscaler.config.size)


def _recall(model: Model, species: str, variant: str) -> dict[str, Tensor]:
    manifest = model.manifest
    own, settings = manifest.label(species, variant), (manifest.guidance, manifest.steps)
    latents = model.features.sample([own] * DRAWS, range(DRAWS), *settings)[:, 0]
    bodies = model.decoder(latents, latents)
    typical = model.decoder(*[latents.mean(0, keepdim=True)] * 2)
    kinds = [label(manifest.species.index(species), clip) for clip in CLIPS]
    curves = model.motion.sample(kinds * DRAWS, range(len(kinds) * DRAWS), *settings)
    curves = curves.unflatten(0, (DRAWS, -1)).mean(0)[:, :-1]  # The last channel is the tempo.
    looks = [i for i, look in enumerate(model.texture.config.looks) if look.label == own]
    return {
        "vertices": typical.vertices,
        "joints": typical.joints,
        "weights": typical.weights,
        "poses": rotation_vectors(bodies.rotations),
        "clips": curves.mT.unflatten(2, (-1, 3)),
        "clip_kind": torch.arange(len(CLIPS), dtype=torch.int32),
        "coats": torch.cat([_coat(model, own, look) for look in looks]),
    }


def _coat(model: Model, own: int, look: int) -> Tensor:  # [1, S, S, 3]
    """Neither slid nor sharpened, as a baked coat is not."""
    seeds = torch.arange(400)
    seeds = seeds[model.texture.choose_looks([own] * len(seeds), seeds.tolist()) == look]
    chosen, settings = seeds[:COAT_DRAWS].tolist(), (model.manifest.guidance, model.manifest.steps)
    tones = model.texture.sample([own] * len(chosen), chosen, *settings).mean(0)[None, :3]
    return to_texels(
        unfold_cells(spread(tones) + model.upscaler.detail(tones, torch.tensor([look])))
    )
