"""A model's own species as training data, so that new ones can join them without its library."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from dartide_core.mesh.skinning import rotation_vectors
from dartide_core.motion.clips import CLIPS, label
from dartide_core.networks.tones import spread, to_texels, unfold_cells
from dartide_core.pipelines.model import Model
from dartide_training.prepared import Prepared

DRAWS = 24  # Their mean is the typical animal, which widening then varies anew.
COAT_DRAWS = 4
OWNERS = {"poses": "pose_body", "clips": "clip_body", "coats": "coat_body"}


@torch.no_grad()
def with_recalled(own: Prepared, model: Model) -> Prepared:
    """The prepared set, on the model's template, joined by the model's other species."""
    replaced = {species for species, _ in own.names}
    kept = [name for name in model.manifest.names if name[0] not in replaced]
    names = tuple(sorted([*own.names, *kept]))
    places = np.array([names.index(name) for name in own.names], np.int32)
    fields = "vertices", "joints", "weights", "clip_kind", *OWNERS
    parts = [{field: getattr(own, field) for field in fields}]
    parts[0] |= {"body": places} | {o: places[getattr(own, o)] for o in OWNERS.values()}
    for name in tqdm(kept, "recall"):
        part = {field: value.numpy() for field, value in _recall(model, *name).items()}
        counts = {"body": 1} | {owner: len(part[field]) for field, owner in OWNERS.items()}
        parts.append(part | {o: np.full(n, names.index(name), np.int32) for o, n in counts.items()})
    joined: dict[str, Any] = {
        field: np.concatenate([part[field] for part in parts]) for field in parts[0]
    }
    by_body, by_coat = joined.pop("body").argsort(), joined["coat_body"].argsort(kind="stable")
    joined |= {field: joined[field][by_body] for field in ("vertices", "joints", "weights")}
    joined |= {field: joined[field][by_coat] for field in ("coats", "coat_body")}
    credits = tuple(sorted({*own.credits, model.manifest.credit} - {""}))
    return replace(own, names=names, credits=credits, **joined)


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
