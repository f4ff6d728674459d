"""From the motion factor of recipes to clips that fit their bodies."""

from collections.abc import Sequence

import numpy as np
import torch

from dartide_core.decoder.network import Bodies
from dartide_core.mesh.body import Clip
from dartide_core.motion.clips import LOOPS, label
from dartide_core.motion.fitting import fit_clip
from dartide_core.motion.rig import Rig
from dartide_core.pipelines.blends import Blend, Samples, Source
from dartide_core.pipelines.model import Model
from dartide_core.spec import Recipe
from dartide_core.spec.fields import CLIPS

_FEWEST_STEPS = 4


def clips_of(
    model: Model, motions: Samples, recipes: Sequence[Recipe], bodies: Bodies
) -> list[list[Clip]]:
    """Each animal's clips. All are sampled in one call, and each kind is fitted in one."""

    def blend(row: int, name: str) -> Blend:
        species = model.manifest.species
        return Blend.of(
            recipes[row], "motion", model.manifest, lambda own, _: label(species.index(own), name)
        ).map(_briefer)

    wanted = [(row, name) for row, recipe in enumerate(recipes) for name in recipe.clips]
    drawn = motions.realise([blend(*each) for each in wanted])
    samples = dict(zip(wanted, drawn, strict=True))
    clips: list[list[Clip]] = [[] for _ in recipes]
    rigs: dict[tuple[int, ...], Rig] = {}  # Kinds of clip that have the same rows share one.
    for name in CLIPS:
        if not (rows := [row for row, each in wanted if each == name]):
            continue
        if tuple(rows) not in rigs:
            some = bodies
            if len(rows) < len(recipes):
                some = Bodies(**{field: values[rows] for field, values in vars(bodies).items()})
            rigs[tuple(rows)] = Rig(some, model.template)
        motion = fit_clip(name, torch.stack([samples[r, name] for r in rows]), rigs[tuple(rows)])
        keys = motion.rotations.numpy(force=True), motion.root.numpy(force=True)
        fitted = zip(rows, *keys, motion.duration.tolist(), motion.speed.tolist(), strict=True)
        shares = np.linspace(0, 1, motion.root.shape[1], dtype=np.float32)
        for row, rotations, root, duration, speed in fitted:
            clip = Clip(
                name, shares * duration, rotations.copy(), root.copy(), speed, name in LOOPS
            )
            clips[row].append(clip.travelling() if recipes[row].root_motion else clip)
    return clips


def _briefer(source: Source) -> Source:
    """A third of the steps: clips keep their spread of tempo, and over nine tenths of the rest."""
    return source._replace(steps=min(source.steps, max(source.steps // 3, _FEWEST_STEPS)))
