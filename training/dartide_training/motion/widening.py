"""New clips from the library's, for every species and every clip."""

import torch
from torch import Tensor

from dartide_core.mesh.template import mirrored_joints
from dartide_core.motion.clips import CLIPS, FRAMES, LOOPS
from dartide_core.motion.legs import leg_joints
from dartide_training.motion.procedural import procedural_clips
from dartide_training.prepared import Prepared

# Joints by the start of their names: the deviation of their vigour, and of their carriage.
GROUPS = {
    ("pelvis", "spine", "chest"): (0.2, 0.0),
    ("neck",): (0.3, 0.075),
    ("head",): (0.3, 0.14),
    ("ear",): (0.3, 0.2),
    ("tail",): (0.35, 0.14),
}
REACH, FLEXION = 0.25, 0.4  # the deviations of the vigour of upper and lower legs
TEMPO = 0.13
BORROWED = 0.35  # the most that a loop takes from a species of similar build


class WidenedClips:
    """A species that lacks a clip takes it from the species whose skeleton is most like its own."""

    def __init__(self, prepared: Prepared) -> None:
        self.names = prepared.template.joint_names
        curves, kinds = torch.from_numpy(prepared.clips), torch.from_numpy(prepared.clip_kind)
        owners = torch.from_numpy(prepared.clip_body).long()
        joints = torch.from_numpy(prepared.joints)
        builds = (joints / joints.std((1, 2), keepdim=True)).flatten(1)
        gaps = torch.cdist(builds, builds) / builds.shape[1] ** 0.5
        species = sorted({name for name, _ in prepared.names})
        members = torch.tensor([[name == each for name, _ in prepared.names] for each in species])
        distance = gaps.where(members[..., None], torch.inf).amin(1)[:, owners]  # [S, clips]
        distance = (distance + 0.01).where(~members[:, owners], 0)
        missing = [kind for kind in range(len(CLIPS)) if kind not in kinds]
        self.curves = torch.cat([curves, procedural_clips(self.names)[missing]])
        self.kinds = torch.cat([kinds, torch.tensor(missing, dtype=kinds.dtype)])
        distance = torch.cat([distance, torch.zeros(len(species), len(missing))], dim=1)
        suited = self.kinds == torch.arange(len(CLIPS))[:, None]
        distance = distance[:, None].where(suited, torch.inf).flatten(0, 1)  # [labels, clips]
        beyond = distance - distance.amin(1, keepdim=True)
        self.nearest, self.similar = (beyond < 1e-6).float(), (-beyond / 0.06).exp()

    def draw(self, labels: Tensor, generator: torch.Generator) -> Tensor:  # [B, C, FRAMES]
        count = len(labels)

        def normal(*shape: int) -> Tensor:
            return torch.randn(count, *shape, generator=generator).clamp(-2, 2)

        own, other = (
            torch.multinomial(p[labels], 1, generator=generator)[:, 0]
            for p in (self.nearest, self.similar)
        )
        kinds = self.kinds[own]
        looping = (kinds < len(LOOPS)).float()[:, None, None, None]
        walking = (kinds == CLIPS.index("walk_loop"))[:, None, None, None]
        curves = self.curves[own]
        mirror = [*mirrored_joints(self.names), len(self.names)]
        flipped = curves[:, :, mirror] * torch.tensor([1, -1, -1])
        flipped[:, :, -1] *= -1
        # A walk is its own mirror image half a cycle later, so that no animal limps.
        curves = torch.where(walking, (curves + flipped.roll(FRAMES // 2, 1)) / 2, curves)
        share = BORROWED * torch.rand(count, 1, 1, 1, generator=generator) * looping
        centre, borrowed = curves.mean(1, keepdim=True), self.curves[other]
        moves = (curves - centre).lerp(borrowed - borrowed.mean(1, keepdim=True), share)

        legs = torch.tensor(leg_joints(self.names))
        for part, vigour in zip(legs.tensor_split([1], dim=1), (REACH, FLEXION), strict=True):
            moves[:, :, part.flatten()] *= (looping * vigour * normal(1, 1, 1)).exp()
        for words, (vigour, carriage) in GROUPS.items():
            joints = [i for i, name in enumerate(self.names) if name.startswith(words)]
            moves[:, :, joints] *= (looping * vigour * normal(1, 1, 1)).exp()
            centre[:, :, joints, 0] += carriage * normal(1, 1) * (0.5 + looping[..., 0] / 2)
        tempo = TEMPO * normal(1, 1).expand(-1, FRAMES, -1)
        return torch.cat([(centre + moves).flatten(2), tempo], dim=2).mT
