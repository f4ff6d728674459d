"""New bodies from the library's: blends within a species, with other proportions."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dartide_core.mesh.skinning import blend, matrices, quaternions
from dartide_training.prepared import Prepared

# The deviation of each trait: of a logarithm, or of an angle in radians.
TRAITS = {
    "size": 0.05,
    "torso_length": 0.05,
    "torso_width": 0.07,
    "torso_depth": 0.05,
    "chest_over_hips": 0.035,
    "leg_length": 0.07,
    "leg_girth": 0.07,
    "neck_length": 0.095,
    "neck_girth": 0.06,
    "neck_pitch": 0.09,
    "head_size": 0.055,
    "head_width": 0.04,
    "head_pitch": 0.07,
    "muzzle_length": 0.08,
    "ear_size": 0.1,
    "horn_size": 0.14,
    "tail_length": 0.12,
    "tail_girth": 0.1,
}
LIMIT = 2.2  # deviations
BLEND = 0.3  # the most that a body takes from another of its species
ALIKE = 0.12  # Bodies blend only if no vertex differs by more, so that no doe grows antlers.


class Proportions:
    """Works on the left half, in units of each body's own size."""

    def __init__(self, prepared: Prepared) -> None:
        template = prepared.template
        self.names, self.parents = template.joint_names, template.parents.tolist()
        self.lineage = torch.eye(len(self.parents))  # 1 for a joint itself and its ancestors
        for joint, parent in enumerate(self.parents[1:], start=1):
            self.lineage[joint] += self.lineage[parent]
        self.count = int((template.mirror >= torch.arange(len(template.mirror)).numpy()).sum())
        vertices = torch.from_numpy(prepared.vertices)
        self.sizes = vertices.var(1).sum(1).sqrt() * 3
        self.vertices = vertices[:, : self.count] / self.sizes[:, None, None]
        self.joints = torch.from_numpy(prepared.joints) / self.sizes[:, None, None]
        self.weights = torch.from_numpy(prepared.weights)[:, : self.count]
        self.influences = torch.from_numpy(template.influences[: self.count]).long()
        self.roots = torch.from_numpy(prepared.roots[: self.count]).long()
        ends = [i for i, name in enumerate(self.names) if name.startswith(("nose", "tail"))]
        self.hanging = torch.isin(self.influences[:, 0], torch.tensor(ends))
        self.feet = [self.names.index(name) for name in ("finger_l", "toe_l")]
        kin = torch.tensor([[a == b for b, _ in prepared.names] for a, _ in prepared.names])
        gaps = torch.stack([(self.vertices - v).norm(dim=-1).amax(1) for v in self.vertices])
        self.partners = (kin & (gaps < ALIKE)).float()

    def draw(
        self, bodies: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Vertices [B, V, 3], joints [B, K, 3], weights [B, V, 4] and log size [B]."""
        partners = torch.multinomial(self.partners[bodies], 1, generator=generator)[:, 0]
        share = BLEND * torch.rand(len(bodies), 1, 1, generator=generator)
        vertices, joints, weights = (
            each[bodies].lerp(each[partners], share)
            for each in (self.vertices, self.joints, self.weights)
        )
        noise = LIMIT * torch.tanh(
            1.22 * torch.randn(len(TRAITS), len(bodies), generator=generator) / LIMIT
        )
        # Where a trunk or a tail would reach the ground, the traits are halved until it does not.
        for _ in range(4):
            traits = dict(
                zip(TRAITS, torch.tensor([*TRAITS.values()])[:, None] * noise, strict=True)
            )
            grown = self._grow_horns(vertices, traits["horn_size"].exp())
            body, bones = self.stand(
                *self.reshape(grown, joints, weights, self._stretches(joints, traits))
            )
            dragging = body[:, self.hanging, 1].amin(1) < 0.03
            if not dragging.any():
                break
            noise[:, dragging] /= 2
        return body, bones, weights, self.sizes[bodies].log() + traits["size"]

    def _grow_horns(self, vertices: Tensor, factor: Tensor) -> Tensor:
        a, b = vertices[:, self.roots].unbind(2)
        growth = vertices - (a + b) / 2
        # What lies within its socket stays, so a horn that is absent does not spread.
        outside = (2 * growth.norm(dim=-1) / ((a - b).norm(dim=-1) + 1e-6) - 1.5).clamp(0, 1)
        return vertices + (factor[:, None] - 1)[..., None] * outside[..., None] * growth

    def _stretches(self, joints: Tensor, t: dict[str, Tensor]) -> Tensor:  # [B, K, 3, 3]
        def box(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
            return torch.stack([x, y, z], dim=1).exp().diag_embed()

        def limb(start: str, end: str, length: Tensor, girth: Tensor) -> Tensor:
            axis = F.normalize(
                joints[:, self.names.index(end)] - joints[:, self.names.index(start)]
            )
            return (
                box(girth, girth, girth)
                + (length.exp() - girth.exp())[:, None, None] * axis[..., None] * axis[:, None]
            )

        def pitch(angle: Tensor) -> Tensor:
            return matrices(quaternions(angle[:, None] * torch.tensor([1.0, 0, 0])))

        def torso(fullness: Tensor) -> Tensor:
            return box(t["torso_width"] + fullness, t["torso_depth"] + fullness, t["torso_length"])

        size, turn = t["head_size"], pitch(t["head_pitch"] + t["neck_pitch"] / 2)
        head = turn @ box(size + t["head_width"], size, size)
        neck = limb("neck_1", "head", t["neck_length"], t["neck_girth"])
        leg = box(t["leg_girth"], t["leg_length"], t["leg_girth"])
        by_word = {
            "root": box(*[0 * size] * 3),
            "pelvis": torso(-t["chest_over_hips"]),
            "spine": torso(0 * size),
            "chest": torso(t["chest_over_hips"]),
            "neck": pitch(t["neck_pitch"]) @ neck,
            "head": head,
            "jaw": head,
            "nose": head @ limb("nose_1", "nose_3", t["muzzle_length"], 0 * size),
            "ear": head @ box(*[t["ear_size"]] * 3),
            "tail": limb("tail_1", "tail_4", t["tail_length"], t["tail_girth"]),
        }
        return torch.stack([by_word.get(name.split("_")[0], leg) for name in self.names], dim=1)

    def reshape(
        self, vertices: Tensor, joints: Tensor, weights: Tensor, stretch: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Stretch the flesh about each joint, and carry the joint's children along."""
        above = [0, *self.parents[1:]]
        bones = (stretch[:, above] @ (joints - joints[:, above])[..., None])[..., 0]
        moved = joints[:, :1] + self.lineage @ bones
        affine = torch.cat([stretch, moved[..., None] - stretch @ joints[..., None]], dim=-1)
        return blend(vertices, affine, weights, self.influences), moved

    def soles(self, vertices: Tensor) -> list[Tensor]:  # each [B, 1]
        """The heights of the front and the hind one."""
        return [vertices[:, self.influences[:, 0] == foot, 1:2].amin(1) for foot in self.feet]

    def stand(self, vertices: Tensor, joints: Tensor) -> tuple[Tensor, Tensor]:
        """Shear a little, so that front and hind feet both meet the ground, and centre them."""
        front_y, hind_y = self.soles(vertices)
        front_z, hind_z = (joints[:, foot, 2:] for foot in self.feet)
        for points in (vertices, joints):
            points[..., 1] -= hind_y + (front_y - hind_y) * (points[..., 2] - hind_z) / (
                front_z - hind_z
            )
        centre = (front_z + hind_z) / 2
        vertices[..., 2] -= centre
        joints[..., 2] -= centre
        return vertices, joints
