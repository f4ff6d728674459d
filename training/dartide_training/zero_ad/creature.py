"""Gathers one body's mesh, props, coats and clips from the game's actors."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel, PositiveFloat

from dartide_core.mesh.raster import Floats
from dartide_training.zero_ad.archive import Actor, Archive, Skeleton
from dartide_training.zero_ad.formats import NO_BONE, Mesh

# The game's actions, by the names of a library's clips.
ACTIONS = {
    "feeding": "feed",
    "run": "run",
    "idle": "idle",
    "walk": "walk",
    "attack_melee": "attack",
    "death": "death",
}
HALF_TURN = np.diag([-1.0, 1, -1, 1])


class Entry(BaseModel, frozen=True, extra="forbid"):
    """One body of `bodies.toml`."""

    actors: tuple[str, ...]  # their coats and clips are pooled
    mesh: str
    skeleton: str
    height: PositiveFloat
    props: dict[str, str] = {}  # the actor on each socket, besides the hair that a coat brings
    backward: bool = False  # the mesh faces away from its clips


@dataclass(frozen=True)
class Part:
    mesh: Mesh
    textures: list[str]  # one for each coat
    cutout: bool


@dataclass(frozen=True)
class Creature:
    """In the game's space."""

    parts: list[Part]  # the body first
    skeleton: Skeleton
    clips: dict[str, Floats]  # each [T, K, 4, 4]


def gather(archive: Archive, entry: Entry) -> Creature:
    body = archive.mesh(f"skeletal/{entry.mesh}.dae")
    if entry.backward:
        body = replace(_moved(body, HALF_TURN), rest=HALF_TURN @ body.rest)
    actors = [archive.actor(name) for name in entry.actors]
    coats: dict[str, list[str]] = {}  # each texture, and the hair that goes with it
    for variant in (variant for actor in actors for variant in actor.variants):
        if variant.texture and "_dead" not in variant.texture:  # A carcass has open wounds.
            hair = [actor for socket, actor in variant.props if socket == "hair"]
            coats.setdefault(variant.texture, hair)
    parts = [Part(body, list(coats), actors[-1].cutout)]
    parts += [_prop(archive, body, at, [name] * len(coats)) for at, name in entry.props.items()]
    for kind in "mane", "tail":
        worn = [[actor for actor in hair if kind in actor] for hair in coats.values()]
        if usual := next(filter(None, worn), None):
            parts.append(_prop(archive, body, "hair", [(own or usual)[0] for own in worn]))
    count = len(body.rest)
    return Creature(parts, archive.skeleton(entry.skeleton, count), _clips(archive, actors, count))


def _prop(archive: Archive, body: Mesh, socket: str, names: list[str]) -> Part:
    """One mesh, bound to the body's bones, with the texture of each coat's own actor."""
    actors = [archive.actor(name).variants for name in names]
    textures = [next(v.texture for v in variants if v.texture) for variants in actors]
    mesh = archive.mesh(next(v.mesh for v in actors[0] if v.mesh))
    if len(mesh.rest):  # It has the body's skeleton, in a bind pose of its own.
        change = (body.rest @ np.linalg.inv(mesh.rest)).take(mesh.bones, axis=0, mode="clip")
        return Part(_moved(mesh, np.einsum("vk,vkab->vab", mesh.weights, change)), textures, True)
    bone, place = body.sockets[socket]
    mesh = _moved(mesh, place if bone == NO_BONE else body.rest[bone] @ place)
    rigid = replace(mesh, bones=np.full_like(mesh.bones, bone), weights=np.ones_like(mesh.weights))
    return Part(rigid, textures, True)


def _moved(mesh: Mesh, change: Floats) -> Mesh:  # [4, 4], or [V, 4, 4]
    vertices, normals = (
        np.einsum("...ab,...b->...a", change[..., :3, :3], x) for x in (mesh.vertices, mesh.normals)
    )
    return replace(mesh, vertices=vertices + change[..., :3, 3], normals=normals)


def _clips(archive: Archive, actors: list[Actor], bones: int) -> dict[str, Floats]:
    """Named `walk`, `walk_2` and so on. A file's name outranks its action for feeding and running,
    which actors also list as idling and walking."""
    kinds: dict[str, str] = {}
    for file, action in (each for a in actors for v in a.variants for each in v.animations):
        action = next((word for word in ("feeding", "run") if f"_{word}" in file), action.lower())
        if file and action in ACTIONS:
            kinds.setdefault(file, ACTIONS[action])
    clips, takes = {}, Counter[str]()
    for file, kind in kinds.items():
        frames = archive.animation(file)
        if frames.shape[1] == bones and len(frames) > 1:  # An actor may serve several skeletons.
            takes[kind] += 1
            clips[f"{kind}_{takes[kind]}" if takes[kind] > 1 else kind] = frames
    return clips
