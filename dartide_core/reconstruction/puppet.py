"""An animal and its camera as a function of one vector, whose prior is a unit normal."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from dartide_core.mesh.skinning import blend, joint_transforms, quaternions
from dartide_core.motion.legs import leg_joints
from dartide_core.pipelines.model import Model
from dartide_core.reconstruction.encoders import Encoders
from dartide_core.reconstruction.freedoms import freedoms
from dartide_core.rendering.camera import Camera

CAMERA = 7  # A state holds the camera's numbers, the latent's components and the free turns.
_USUAL = 0, 0.1, 0, 0, 0, 0, 0.1  # the camera's prior, as a mean and one over its deviation
_FIRMNESS = 0, 1 / 0.15, 1 / 0.06, 0, 0, 0, 1 / 0.04
_LEVEL, _LIFT = 0.03, 0.15  # body radii between front and hind feet, and under any foot
_STEP = 0.5


@dataclass(frozen=True)
class Puppet:
    """The decoder's shapes are linearised about one state. Lengths are in body radii."""

    model: Model
    label: int
    mean: Tensor  # [L]
    basis: Tensor  # [R, L]
    freedoms: Tensor  # [T, K, 3]
    points: Tensor  # [K + V, 3] joints, then vertices, where all components are 0
    slopes: Tensor  # [R, K + V, 3]
    weights: Tensor  # [V, 4]
    influences: Tensor  # [V, 4]
    sites: Tensor  # [S] among the vertices, and
    soles: Tensor  # [4] the lowest of each foot

    @classmethod
    def of(
        cls, model: Model, encoders: Encoders, label: int, state: Tensor | None = None
    ) -> "Puppet":
        mean, basis, template = encoders.means[label], encoders.bases[label], model.template
        about = basis[:, 0] * 0 if state is None else state[CAMERA : CAMERA + len(basis)]
        latents = mean + about @ basis + torch.cat([basis[:1] * 0, basis * _STEP])
        bodies = model.decoder(latents, latents)
        centre, radius = extent(bodies.vertices, encoders.sites)
        points = (torch.cat([bodies.joints, bodies.vertices], dim=1) - centre) / radius
        slopes = (points[1:] - points[0]) / _STEP
        influences = torch.tensor(template.influences, dtype=torch.long, device=mean.device)
        feet = influences.new_tensor(leg_joints(template.joint_names))[:, -1:]
        soles = bodies.vertices[0, :, 1].where(influences[:, 0] == feet, torch.inf).argmin(1)
        turns = freedoms(template.joint_names).to(mean.device)
        shape = points[0] - torch.tensordot(about, slopes, 1), slopes, bodies.weights[0], influences
        return cls(model, label, mean, basis, turns, *shape, encoders.sites, soles)

    def sparse(self) -> "Puppet":
        """With only the sites and the soles for vertices."""
        kept, joints = torch.cat([self.sites, self.soles]), self.freedoms.shape[1]
        rows = torch.cat([torch.arange(joints, device=kept.device), kept + joints])
        sites, soles = torch.arange(len(kept), device=kept.device).tensor_split([-4])
        skin = {"weights": self.weights[kept], "influences": self.influences[kept]}
        shape = {"points": self.points[rows], "slopes": self.slopes[:, rows]}
        return replace(self, **skin, **shape, sites=sites, soles=soles)  # type: ignore[arg-type]

    def start(self, angles: Tensor, latent: Tensor) -> Tensor:  # [B, 3], [L] less the mean
        """States with these azimuths, elevations and rolls, and a cautious part of the latent."""
        gram = self.basis @ self.basis.T + 0.2 * torch.eye(len(self.basis), device=latent.device)
        components = torch.linalg.solve(gram, self.basis @ latent).expand(len(angles), -1)
        azimuth, elevation, roll = angles.T
        camera = Camera.of(azimuth, elevation, roll, perspective=_USUAL[-1]).pack()
        return torch.cat([camera, components, angles.new_zeros(len(angles), len(self.freedoms))], 1)

    def latent(self, states: Tensor) -> Tensor:  # [B, L]
        return self.mean + states[:, CAMERA : CAMERA + len(self.basis)] @ self.basis

    def rotations(self, states: Tensor) -> Tensor:  # [B, K, 4]
        turns = self.model.decoder.rotation_vectors(self.latent(states))
        turns = turns + torch.tensordot(states[:, -len(self.freedoms) :], self.freedoms, 1)
        return quaternions(torch.nn.functional.pad(turns[:, 1:], (0, 0, 1, 0)))  # The root stays.

    def posed(self, states: Tensor) -> Tensor:  # [B, V, 3]
        components = states[:, CAMERA : CAMERA + len(self.basis)]
        points = self.points + torch.tensordot(components, self.slopes, 1)
        joints, vertices = points.tensor_split([self.freedoms.shape[1]], dim=1)
        transforms = joint_transforms(joints, self.rotations(states), self.model.template.parents)
        return blend(
            vertices, transforms, self.weights.expand(len(states), -1, -1), self.influences
        )

    def surprise(self, states: Tensor, posed: Tensor) -> Tensor:  # [B, M]
        """Residuals whose squares add up to twice the prior's negative logarithm."""
        usual, firmness = states.new_tensor([_USUAL, _FIRMNESS])
        heights = posed[:, self.soles, 1]
        front, hind = heights.unflatten(1, (2, 2)).amin(2).split(1, dim=1)
        feet = (front - hind) / _LEVEL, (heights - (front + hind) / 2) / _LIFT
        return torch.cat([(states[:, :CAMERA] - usual) * firmness, states[:, CAMERA:], *feet], 1)


def camera_of(states: Tensor) -> Camera:
    return Camera.unpack(states[:, :CAMERA])


def extent(vertices: Tensor, sites: Tensor) -> tuple[Tensor, Tensor]:  # [B, 1, 3], [B, 1, 1]
    """The mean of the sites, and the body's radius: their root mean square distance from it."""
    chosen = vertices[:, sites]
    centre = chosen.mean(1, keepdim=True)
    return centre, (chosen - centre).square().sum(2, keepdim=True).mean(1, keepdim=True).sqrt()
