"""The geometry stages: a library becomes the prepared set."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from dartide_core.mesh.raster import Floats
from dartide_core.mesh.template import Template
from dartide_core.motion.clips import FRAMES
from dartide_training.geometry import retargeting
from dartide_training.geometry.assembly import (
    assemble,
    atlas_of,
    flat_maps,
    four_weights,
    halves,
    roots,
)
from dartide_training.geometry.atlas import Atlas, make_atlas
from dartide_training.geometry.baking import bake, make_texels, slack
from dartide_training.geometry.clips import tidy_clip
from dartide_training.geometry.extremities import sharpen_extremities
from dartide_training.geometry.skeleton import MIRROR, place_joints, skin_weights
from dartide_training.geometry.source import Source
from dartide_training.geometry.untangling import fair
from dartide_training.importing.notes import credit_lines
from dartide_training.prepared import Prepared


def prepare(
    sources: dict[tuple[str, str], Source], size: int, work: Path, template: Template | None = None
) -> Prepared:
    """Fit, rig and bake. `size` is the coats' width in texels. A template is made unless given."""
    fits = np.stack([source.fit(work) for source in sources.values()])
    atlas = atlas_of(template) if template else make_atlas(fits)
    fits = np.stack([fair(half, atlas.faces[atlas.used]) for half in fits])
    weights = np.stack([skin_weights(half) for half in fits])
    template = template or assemble(atlas, weights)
    texels, coats, rigs = make_texels(atlas, size), {}, []
    for (name, source), half, own in zip(tqdm(sources.items(), "bake"), fits, weights, strict=True):
        coats["/".join(name)] = bake(source.scene, source.target, source.anatomy, half, texels)
        rigs.append(_rig(source, half, own))
    worn = [coats[source.notes.coats_from or "/".join(name)] for name, source in sources.items()]
    vertices, joints, poses, clips = zip(*rigs, strict=True)
    return replace(
        blank(template, atlas, fits.mean(0), size),
        names=tuple(sources),
        credits=credit_lines(
            (s.notes.credit or s.scene.copyright, s.notes.licence) for s in sources.values()
        ),
        vertices=np.stack(vertices, dtype=np.float32),
        joints=np.stack(joints, dtype=np.float32),
        weights=four_weights(template, weights).astype(np.float32),
        poses=np.concatenate(poses, dtype=np.float32),
        pose_body=_owners(poses),
        clips=np.array([c for own in clips for _, c in own], np.float32).reshape(
            -1, FRAMES, len(MIRROR) + 1, 3
        ),
        clip_kind=np.array([kind for own in clips for kind, _ in own], np.int32),
        clip_body=_owners(clips),
        coats=np.concatenate(worn),
        coat_body=_owners(worn),
    )


def blank(template: Template, atlas: Atlas, usual: Floats, size: int) -> Prepared:
    """A set with no bodies yet. `usual` is a typical fitted half."""
    flat_vertices, flat_weights = flat_maps()
    coarse, count, joints = make_texels(atlas, size // 4), len(template.mirror), len(MIRROR)
    surface, normals = (field[coarse.nearest] for field in coarse.on(usual))
    none = np.zeros(0, np.int32)
    return Prepared(
        template=template,
        names=(),
        credits=(),
        vertices=np.zeros((0, count, 3), np.float32),
        joints=np.zeros((0, joints, 3), np.float32),
        weights=np.zeros((0, count, 4), np.float32),
        roots=roots().astype(np.int32),
        flat_vertices=flat_vertices.astype(np.int32),
        flat_weights=flat_weights.astype(np.float32),
        poses=np.zeros((0, joints, 3), np.float32),
        pose_body=none,
        clips=np.zeros((0, FRAMES, joints + 1, 3), np.float32),
        clip_kind=none,
        clip_body=none,
        coats=np.zeros((0, size, size, 3), np.uint8),
        coat_body=none,
        surface=surface.astype(np.float32),
        normals=normals.astype(np.float32),
        slack=slack(size // 4).astype(np.float32),
    )


def _owners(groups: Sequence[Sized]) -> NDArray[np.int32]:
    return np.repeat(np.arange(len(groups), dtype=np.int32), [len(group) for group in groups])


def _rig(
    source: Source, half: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats, list[tuple[int, Floats]]]:
    """The whole body and its joints in metres, with the tail at rest, its poses and its clips."""
    sides, scale = halves(), source.target.scale
    half = sharpen_extremities(half, source.target, source.anatomy)
    vertices, joints = sides.whole(half) * scale, place_joints(half) * scale
    weights = weights[sides.source]
    weights = np.where(sides.right[:, None], weights[:, MIRROR], weights)
    clips, paths = retargeting.carry_clips(source.scene, vertices + source.target.origin, weights)

    rest = retargeting.transforms(joints, retargeting.resting_tail(clips, joints))[0]
    vertices = retargeting.moved(vertices, np.tensordot(weights, rest, 1))
    joints = retargeting.moved(joints, rest)
    clips = {name: frames @ rest[..., :3].mT for name, frames in clips.items()}
    poses = retargeting.standing_poses(clips, joints, vertices[:, 1].max())

    tidied = [
        tidy_clip(name, retargeting.to_local(frames), paths[name], joints)
        for name, frames in clips.items()
    ]
    feet = joints[retargeting.FEET].mean(0)
    origin = np.array([0, vertices[:, 1].min(), feet[2]])
    joints[1:] -= origin
    return vertices - origin, joints, poses, [clip for clip in tidied if clip]
