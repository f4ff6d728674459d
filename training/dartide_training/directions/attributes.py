"""What is measured on a body, a pose and a coat. A direction is named for what it moves.

Lengths are logarithms of metres, angles are radians, and colours are the upscaler's tones.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.decoder.network import Decoder
from dartide_core.mesh.normals import area_vectors
from dartide_core.mesh.raster import Floats
from dartide_core.mesh.template import Template
from dartide_core.spec.directions import EditedFactor

Measured = dict[str, Tensor]  # each [B]


class Slider(NamedTuple):
    factor: EditedFactor
    step: float  # what a strength of 1 adds to the attribute
    description: str


# The attributes that get a direction. The others are only held still.
SLIDERS = {
    "leg_length": Slider("shape", 0.19, "Longer legs"),
    "leg_thickness": Slider("shape", 0.22, "Thicker legs"),
    "girth": Slider("shape", 0.17, "A wider and deeper trunk"),
    "body_length": Slider("shape", 0.15, "A longer back"),
    "neck_length": Slider("shape", 0.28, "A longer neck"),
    "neck_thickness": Slider("shape", 0.18, "A thicker neck"),
    "head_size": Slider("shape", 0.17, "A larger head"),
    "ear_size": Slider("shape", 0.3, "Larger ears"),
    "tail_length": Slider("shape", 0.3, "A longer tail"),
    "horn_size": Slider("shape", 0.35, "Larger horns, antlers or tusks"),
    "head_raise": Slider("articulation", 0.45, "The neck carried higher"),
    "head_turn": Slider("articulation", 0.75, "Looking to the animal's left"),
    "chin_raise": Slider("articulation", 0.35, "The nose tipped up"),
    "tail_raise": Slider("articulation", 0.6, "The tail carried higher"),
    "darkness": Slider("texture", 0.28, "A darker coat"),
    "warmth": Slider("texture", 0.12, "Redder and browner, where less is greyer"),
    "pale_belly": Slider("texture", 0.4, "A pale belly under a dark back"),
    "dark_legs": Slider("texture", 0.35, "Legs darker than the trunk"),
    "dark_face": Slider("texture", 0.35, "A head darker than the trunk"),
}
_TRUNK, _SHANKS = ("pelvis", "spine", "chest"), ("forearm", "hand", "shin", "foot")
# Below these sizes a horn or a tail is only noise: a share of the head's spread, and metres.
_HORNLESS, _STUMP = 0.15, 0.05


def _moved_by(template: Template, *words: str) -> Tensor:  # [V] bool
    """The vertices whose main joint has a name that starts with one of these words."""
    named = torch.tensor([name.startswith(words) for name in template.joint_names])
    return named[torch.tensor(template.influences[:, 0]).long()]


def measure_shape(
    template: Template, decoder: Decoder, vertices: Tensor, joints: Tensor
) -> Measured:
    """Of bodies in their neutral stand: vertices [B, V, 3] and joints [B, K, 3]."""
    at = dict(zip(template.joint_names, joints.unbind(1), strict=True))
    skin = torch.tensor(template.mirror) >= torch.arange(len(template.mirror))  # the left half
    skin[decoder.bud_vertices.cpu()] = False

    def part(*words: str) -> Tensor:
        return vertices[:, skin & _moved_by(template, *words)]

    def length(*chain: str) -> Tensor:
        return torch.stack([at[name] for name in chain]).diff(dim=0).norm(dim=-1).sum(0).log()

    def width(*words: str) -> Tensor:
        return part(*words)[..., 0].square().mean(1).log() / 2

    def spread(points: Tensor) -> Tensor:
        return points.var(1).sum(1).log() / 2

    def slope(start: str, end: str) -> Tensor:
        _, rise, run = (at[end] - at[start]).unbind(1)
        return torch.atan2(rise, run)

    back = (at["upper_arm_l"] - at["thigh_l"])[:, 2]
    depth, head = spread(part(*_TRUNK)[..., 1:2]), spread(part("head", "jaw")[..., 1:])
    flat = (vertices[:, decoder.flat_vertices] * decoder.flat_weights[..., None]).sum(2)
    horns = F.pad((vertices[:, decoder.bud_vertices] - flat).norm(dim=-1), (0, 1)).amax(1)
    measured = {
        "leg_length": (at["upper_arm_l"] + at["thigh_l"])[:, 1].div(2).log(),
        "leg_thickness": torch.stack([spread(part(name)[..., :1]) for name in _SHANKS]).mean(0),
        "girth": (width(*_TRUNK) + depth) / 2,
        "trunk_flatness": width(*_TRUNK) - depth,
        "chest_over_hips": width("chest") - width("pelvis"),
        "body_length": back.log(),
        "neck_length": length("neck_1", "neck_2", "neck_3", "head"),
        "neck_thickness": width("neck"),
        "neck_slope": slope("neck_1", "head"),
        "head_size": head,
        "head_width": width("head", "jaw") - head,
        "head_slope": slope("head", "nose_1"),
        "muzzle_length": length("nose_1", "nose_2", "nose_3") - head,
        "ear_size": spread(part("ear")) - head,
        "tail_length": length("tail_1", "tail_2", "tail_3", "tail_4").clamp(min=math.log(_STUMP)),
        "tail_thickness": width("tail"),
        "horn_size": (horns / head.exp()).clamp(min=_HORNLESS).log(),
    }
    # A template may give a joint no skin of its own.
    return {name: values.nan_to_num(0, 0, 0) for name, values in measured.items()}


def measure_pose(template: Template, turns: Tensor) -> Measured:  # [B, K, 3] rotation vectors
    def angle(axis: int, *words: str) -> Tensor:
        joints = [i for i, name in enumerate(template.joint_names) if name.startswith(words)]
        return turns[:, joints, axis].sum(1)

    swings = {
        f"{name}_swing": angle(0, name)
        for name in ("pelvis", "chest", "upper_arm_l", "upper_arm_r", "thigh_l", "thigh_r")
    }
    return swings | {
        "head_raise": -angle(0, "neck"),
        "head_turn": angle(1, "neck", "head"),
        "chin_raise": -angle(0, "head"),
        "tail_raise": angle(0, "tail"),
        "tail_swing": angle(1, "tail"),
    }


class CoatGauge:
    """Reads coats at the middle of each triangle, weighted by its area on one body."""

    def __init__(self, template: Template, vertices: Floats) -> None:
        vectors = torch.tensor(area_vectors(vertices, template.faces)).float()
        up, first = F.normalize(vectors)[:, 1], torch.tensor(template.faces[:, 0]).long()
        trunk = _moved_by(template, *_TRUNK)[first]
        regions = [
            torch.ones_like(trunk),
            trunk,
            trunk & (up > 0.4),
            trunk & (up < -0.2),
            _moved_by(template, *_SHANKS, "finger", "toe")[first],
            _moved_by(template, "head", "jaw", "nose", "ear")[first],
        ]
        self._shares = F.normalize(torch.stack(regions) * vectors.norm(dim=1), p=1).T
        self._grid = torch.tensor(template.corner_uv[template.corner_faces].mean(1) * 2 - 1)

    def measure(self, tones: Tensor) -> Measured:  # [B, 3, S, S]
        grid = self._grid.expand(len(tones), 1, -1, -1)
        means = F.grid_sample(tones, grid, "bilinear", "border", False)[:, :, 0] @ self._shares
        whole, trunk, back, belly, legs, head = means.mean(1).unbind(1)
        return {
            "darkness": -whole,
            "warmth": means[:, 0, 0] - means[:, 2, 0],
            "pale_belly": belly - back,
            "dark_legs": trunk - legs,
            "dark_face": trunk - head,
        }
