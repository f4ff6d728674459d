"""The body of one species: a blend of known ones, stretched about its joints and then bent."""

import torch
from torch import Tensor, nn

from dartide_core.mesh.body import Body
from dartide_core.mesh.normals import area_vectors
from dartide_core.mesh.template import mirrored_joints
from dartide_training.evaluation.ampcd import spread_evenly
from dartide_training.features.proportions import Proportions
from dartide_training.pictures.horns import Horns
from dartide_training.prepared import Prepared

RADIUS = 0.35  # the root mean square of every body, which makes it about 1.2 long
CODE = 6  # values that tell one individual from another
STRETCH = 0.12  # a typical logarithm
# Handles, their reach, and how far each typically moves.
FIELDS = (24, 0.12, 0.03), (140, 0.05, 0.02), (500, 0.025, 0.008)
STIFFNESS = 4  # of broad changes, which could slide the neck into the place of the head
SAGITTAL = torch.tensor([[1.0, 0, 0], [0, 1, 1], [0, 1, 1]])  # Such maps keep a body mirrored.


class Known:
    """The bodies that a new one may begin from, as left halves without their horns."""

    def __init__(self, prepared: Prepared) -> None:
        self.prepared, self.template = prepared, prepared.template
        self.proportions = Proportions(prepared)
        self.horns = Horns(prepared, self.proportions.vertices)
        own = torch.arange(len(self.template.mirror))
        mirror = torch.from_numpy(self.template.mirror).long()
        self.source, self.sign = own.minimum(mirror), torch.ones(len(own), 3)
        self.sign[:, 0] = (mirror - own).sign()

    def whole(self, half: Tensor, kept: Tensor | slice = slice(None)) -> Tensor:
        return half.index_select(-2, self.source[kept]) * self.sign[kept]

    def shares(self, half: Tensor) -> Tensor:  # [H, 3] -> [H], each vertex's share of the area
        faces = torch.from_numpy(self.template.faces).long()
        areas = torch.from_numpy(area_vectors(self.whole(half).numpy(), faces.numpy())).norm(dim=1)
        sums = self.source[faces].flatten().bincount(areas.repeat_interleave(3))
        return (sums / sums.sum()).float()


def centred(points: Tensor, shares: Tensor) -> Tensor:  # [H + others, 3], [H]
    """Place and size belong to the cameras, so that no change of shape has to wait for them."""
    points = points - shares @ points[: len(shares)] * torch.tensor([0, 1, 1])
    return points * RADIUS / (shares @ points[: len(shares)].square().sum(1)).sqrt()


class Form(nn.Module):
    """SAOR's mirrored deformation field is an MLP. Gaussian handles at three scales learn in
    hundreds of steps, and carry the joints and both sides of an ear along together.

    Each parameter but the blend's is in units of its typical size.
    """

    growth: Tensor

    def __init__(self, known: Known, likeness: Tensor) -> None:  # [N] logits
        super().__init__()
        self.known, self.scales = known, len(FIELDS)
        self.blend = nn.Parameter(likeness.clone())
        self.stretches = nn.Parameter(torch.zeros(len(known.template.parents), 3, 3))
        self.horn_stretches = nn.Parameter(torch.zeros(known.horns.kinds, 3, 3))
        self.fields = nn.ParameterList(torch.zeros(count, 3) for count, _, _ in FIELDS)
        noise = torch.randn(CODE, FIELDS[0][0], 3, generator=torch.Generator().manual_seed(0))
        self.individuals = nn.Parameter(0.1 * noise)
        self.register_buffer("growth", torch.zeros_like(known.horns.growths[0]))

        half, joints, _ = (each[0].detach() for each in self._blended())
        self.shares, self.count = known.shares(half), len(half)
        points = centred(torch.cat([half, joints]), self.shares)
        points[:, 0].abs_()
        self.reaches = []
        for count, reach, _ in FIELDS:
            gaps = torch.cdist(points, points[spread_evenly(points[: self.count], count)])
            weights = (-((gaps / reach) ** 2) / 2).softmax(1)
            self.reaches.append(weights * (weights > 1e-8))  # Denormal numbers are very slow.
        lineage = known.proportions.lineage
        depth, sides = lineage.sum(1), torch.tensor(mirrored_joints(known.template.joint_names))
        # A joint takes on part of its ancestors' stretch, and the right side takes the left's.
        inherited = lineage * 0.6 ** (depth[:, None] - depth).clamp(min=0)
        self.inherited = inherited[sides.minimum(torch.arange(len(sides)))]

    def _blended(self) -> list[Tensor]:
        known, shares = self.known, self.blend.softmax(0)[None]
        parts = known.horns.bare, known.proportions.joints, known.proportions.weights
        return [torch.tensordot(shares, each, 1) for each in parts]

    def forward(self) -> tuple[Tensor, Tensor]:
        """The left half's vertices and then every joint [H + K, 3], and skin weights [H, 4]."""
        half, joints, weights = self._blended()
        turns = torch.cat([torch.tensordot(self.inherited, self.stretches, 1), self.horn_stretches])
        bones, horns = (STRETCH * SAGITTAL * turns).matrix_exp().tensor_split([joints.shape[1]])
        half, joints = self.known.proportions.reshape(half, joints, weights.detach(), bones[None])
        points = centred(torch.cat([half[0].abs().where(X, half[0]), joints[0]]), self.shares)
        points = _bent(points, self.bending())
        points = self.known.horns.grown(points, self.growth, horns)
        return centred(points, self.shares), weights[0].detach()

    def bending(self) -> Tensor:  # [H + K, 3]
        scales = [*zip(self.reaches, self.fields, FIELDS, strict=True)][: self.scales]
        return torch.stack([reach @ (field * size) for reach, field, (*_, size) in scales]).sum(0)

    def individual(self, points: Tensor, codes: Tensor) -> Tensor:  # [H + K, 3], [B, CODE]
        moves = self.reaches[0] @ (FIELDS[0][2] * self.individuals.transpose(0, 1).flatten(1))
        moves = moves.unflatten(1, (CODE, 3)).transpose(0, 1).contiguous()
        return _bent(points, torch.tensordot(codes, moves, 1))

    def departure(self) -> Tensor:
        """From the blend of known bodies, as a squared length in typical sizes."""
        stretches = STIFFNESS * self.stretches, STIFFNESS * self.horn_stretches
        free = *stretches, STIFFNESS * self.fields[0], self.individuals, *self.fields[1:]
        return torch.stack([each.square().sum() for each in free]).sum()

    @torch.no_grad()
    def body(self, code: Tensor | None = None) -> Body:  # [CODE]
        """Standing on y = 0, at the size at which it was learned."""
        points, weights = self()
        if code is not None:
            points = self.individual(points, code[None])[0]
        half, joints = self.known.proportions.stand(*points[None].tensor_split([self.count], dim=1))
        parts = self.known.whole(half[0]), joints[0], weights[self.known.source]
        return Body(*(each.numpy() for each in parts))


X = torch.tensor([True, False, False])


def _bent(points: Tensor, moves: Tensor) -> Tensor:
    """Sideways the field scales, so that nothing leaves the mirror plane or crosses it."""
    return (points * (8 * moves).exp()).where(X, points + moves)
