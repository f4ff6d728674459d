"""Fits a sampled clip to an animal's own proportions, and keeps it on the ground."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from dartide_core.mesh.skinning import quaternions
from dartide_core.motion.clips import CLIPS, LOOPS
from dartide_core.motion.footfall import GAITS, footfall, within
from dartide_core.motion.planting import plant
from dartide_core.motion.rig import Rig

KEYS = 32  # in a cycle; a loop repeats the first at its end
RATE = 30  # Engines bake clips at this many frames a second, so a clip lasts a whole number.
TEMPO = 0.27  # The logarithm of the most by which a sample may lengthen a cycle.
GRAVITY = 9.81
# Seconds, for each unit of sqrt(leg length / g): animals of all sizes move alike on that clock.
PERIODS = dict(zip(CLIPS, (12.0, 3.4, 1.9, 14.0, 4.5, 5.0), strict=True))


@dataclass(frozen=True)
class Motion:
    rotations: Tensor  # [B, T, K, 4]
    root: Tensor  # [B, T, 3] in place
    duration: Tensor  # [B] seconds
    speed: Tensor  # [B] metres a second at which the planted feet stand still


def fit_clip(name: str, samples: Tensor, rig: Rig) -> Motion:
    """`samples` [B, C, FRAMES] come from the motion network, in units of a leg's length."""
    if name in LOOPS:
        curves = torch.fft.irfft(
            torch.fft.rfft(samples, norm="forward")[..., :-1], KEYS, norm="forward"
        )
    else:
        curves = F.interpolate(samples, KEYS + 1, mode="linear", align_corners=True)
    turns, offset, tempo = curves.mT.split([curves.shape[1] - 4, 3, 1], dim=-1)
    turns, root = turns.unflatten(-1, (-1, 3)).clone(), offset * rig.leg
    turns[:, :, 0] = 0
    # A slow cycle has long, high steps, and a quick one short, low steps.
    flourish = (TEMPO * (tempo.mean((1, 2), keepdim=True) / 0.17).tanh()).exp()
    duration = PERIODS[name] * ((rig.leg / GRAVITY).sqrt() * flourish).flatten()
    duration = (duration * RATE).round().clamp(min=1) / RATE
    if name not in LOOPS:
        rotations = quaternions(turns)
        # The head is left out, or a dead animal would be propped up on its horn.
        bearing = rig.sparse[~rig.ends[0][rig.influences[rig.sparse, 0]]]
        probes = rig.probes(bearing)
        root[..., 1] = -probes.lowest(probes.among(rig.transforms(rotations)))
        return Motion(rotations, root, duration, torch.zeros_like(duration))
    rotations, root, stride = _loop(name, turns, root, rig, flourish)
    closed = [torch.cat([keys, keys[:, :1]], dim=1) for keys in (rotations, root)]
    return Motion(closed[0], closed[1], duration, stride / duration)


def _loop(
    name: str, turns: Tensor, root: Tensor, rig: Rig, flourish: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The sample moves the torso, head and tail, and sets the gait. The legs are then solved."""
    turns[:, :, rig.torso] -= turns[:, :, rig.torso].mean(1, keepdim=True)
    # A torso that heaves more than this would leave the legs no way to stand.
    room = rig.headroom
    turns[:, :, rig.torso] = 0.09 * room[..., None] ** 2 * (turns[:, :, rig.torso] / 0.12).tanh()
    root = (
        0.045 * room**2 * rig.leg * ((root - root.mean(1, keepdim=True)) / (0.05 * rig.leg)).tanh()
    )
    if name == "feed":
        _reach_down(turns, rig)
    transforms = rig.transforms(quaternions(turns))
    ankles = rig.places(transforms, rig.chains[:, 3])
    rest_tops, rest = rig.legs.joints[..., 0, :], rig.legs.joints[..., 3, :]
    goals, stride = rest.expand_as(ankles).clone(), 0 * rig.leg.flatten()
    swing = flexion = flick = torch.zeros_like(ankles[..., 0])
    if gait := GAITS.get(name):
        feet = footfall(gait, ankles, rig.leg * room.sqrt(), flourish)
        swing, stride = feet.swing, feet.stride
        ranges = 2.8 * turns[:, :, rig.chains, 0].std(1, keepdim=True)  # [B, 1, 4, 4]
        ranges = ranges.unflatten(2, (2, 2)).mean(3).repeat_interleave(2, 2)
        flexion = swing * flourish * within(ranges[..., 2], gait.flexion)
        flick = swing * within(ranges[..., 3] + ranges[..., 2] / 2, (0.3, 1.2))
        goals[..., 2] = rest[..., 2].lerp(rest_tops[..., 2], 0.75) + feet.forward
        goals[..., 1] = rig.ankle_height(flick) + feet.lift

    return plant(rig, turns, transforms, root, goals, swing, flexion, flick), root, stride


def _reach_down(turns: Tensor, rig: Rig) -> None:
    """Lower the neck toward the ground, since a clip's angles suit only its own neck."""
    base, head, nose = map(rig.names.index, ("neck_1", "head", "nose_3"))
    places = rig.places(rig.transforms(quaternions(turns)), rig.chains.new_tensor([base, nose]))
    length = places.diff(dim=2).norm(dim=-1).amax(1)
    gap = places[:, :, 1:, 1].amin(1) - 0.15 * rig.leg[:, 0]
    angle = (gap / length).clamp(0, 0.8)
    turns[:, :, rig.torso[0], 0] += 0.15 * angle * rig.headroom[:, 0] ** 4
    turns[:, :, base, 0] += 0.85 * angle
    turns[:, :, head, 0] -= 0.7 * angle
