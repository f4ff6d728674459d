"""Turns of the joints that pictures show and the library's poses may lack."""

import torch
from torch import Tensor

from dartide_core.motion.legs import leg_joints

PITCH, YAW, ROLL = range(3)
# The start of some joints' names, the axis about which they turn together, and their deviation.
_AXIAL = (
    ("pelvis", PITCH, 0.04),
    ("spine", YAW, 0.08),
    ("neck", PITCH, 0.15),
    ("neck", YAW, 0.15),
    ("head", PITCH, 0.22),
    ("head", YAW, 0.22),
    ("head", ROLL, 0.1),
    ("nose", PITCH, 0.05),
    ("tail_1", PITCH, 0.3),
    ("tail_1", YAW, 0.2),
    ("tail", PITCH, 0.12),
    ("tail", ROLL, 0.1),
)
# The same down each leg, by the joint's place in it.
_LEG = (0, PITCH, 0.16), (0, ROLL, 0.04), (1, PITCH, 0.12), (2, PITCH, 0.14)


def freedoms(names: tuple[str, ...]) -> Tensor:  # [T, K, 3]
    """Rotation vectors in radians, each to be multiplied by a unit normal."""
    rows = [
        ([i for i, name in enumerate(names) if name.startswith(word)], axis, deviation)
        for word, axis, deviation in _AXIAL
    ]
    rows += [([leg[i]], axis, by) for leg in leg_joints(names) for i, axis, by in _LEG]
    basis = torch.zeros(len(rows), len(names), 3)
    for row, (joints, axis, deviation) in zip(basis, rows, strict=True):
        row[joints, axis] = deviation
    return basis
