"""What belongs to one picture: a camera, a pose and an individual's shape code."""

import torch
from torch import Tensor, nn

from dartide_core.motion.clips import CLIPS
from dartide_core.rendering.camera import Camera
from dartide_training.features.postures import draw_poses, mirrored
from dartide_training.motion.widening import WidenedClips
from dartide_training.pictures.form import CODE
from dartide_training.prepared import Prepared

UNITS = torch.tensor([1, 0.6, 0.3, 0.3, 0.25, 0.25, 0.6])  # so that one rate suits a whole camera
# The usual value and deviation of elevation, roll and perspective, as people take pictures.
HABITS = {1: (0.2, 0.35), 2: (0.0, 0.08), 6: (0.25, 0.2)}
LOWEST = -0.2  # A view from below has the outline of one from above, but is hardly ever taken.
USUAL_POSE = 10
LOOSENESS = 0.05  # radians by which any joint may depart from all known poses
SEEN = "idle_loop", "walk_loop", "run_loop", "feed"


def pose_spread(prepared: Prepared) -> Tensor:  # [3 K, 3 K]
    """From unit noise to rotation vectors like known animals'. It commutes with mirroring."""
    generator, names = torch.Generator().manual_seed(0), prepared.template.joint_names
    calm = draw_poses(prepared, torch.arange(2000) % len(prepared.names), generator)
    clips = WidenedClips(prepared)
    lively = clips.curves[torch.isin(clips.kinds, torch.tensor([*map(CLIPS.index, SEEN)]))]
    moments = LOOSENESS**2 * torch.eye(3 * len(names))
    for poses in calm, lively.flatten(0, 1)[:, :-1]:
        poses = torch.cat([poses, mirrored(poses, names)]).flatten(1)
        moments += poses.T @ poses / len(poses) / 2
    values, vectors = torch.linalg.eigh(moments)
    spread: Tensor = vectors * values.sqrt() @ vectors.T
    spread[: 3 * (names.index("pelvis") + 1)] = 0  # The camera turns the whole body.
    return spread


class Sightings(nn.Module):
    """SAOR predicts these with an encoder. For a few hundred pictures, tables learn far sooner."""

    def __init__(self, cameras: Tensor, poses: Tensor, codes: Tensor) -> None:
        super().__init__()
        self.cameras, self.poses, self.codes = (
            nn.Embedding.from_pretrained(each.detach().clone(), freeze=False, sparse=True)
            for each in (cameras, poses, codes)
        )

    @classmethod
    def standing(cls, camera: Camera, joints: int) -> "Sightings":
        values = camera.pack().clone()
        values[:, 3].log_()
        return cls(
            values / UNITS, torch.zeros(len(values), 3 * joints), torch.zeros(len(values), CODE)
        )

    @classmethod
    def joined(cls, parts: list["Sightings"]) -> "Sightings":
        return cls(*map(torch.cat, zip(*(each.tables for each in parts), strict=True)))

    @property
    def tables(self) -> list[Tensor]:
        return [each.weight.detach() for each in (self.cameras, self.poses, self.codes)]

    def only(self, rows: Tensor) -> "Sightings":
        return Sightings(*(each[rows] for each in self.tables))

    def reversed(self, names: tuple[str, ...]) -> "Sightings":
        """The twins that are near where these are far. From afar their outlines are the same."""
        cameras, poses, codes = self.tables
        cameras = cameras * torch.tensor([-1, -1, 1, 1, 1, 1, 1])
        cameras[:, 0] += torch.pi / UNITS[0]
        return Sightings(cameras, mirrored(poses.unflatten(1, (-1, 3)), names).flatten(1), codes)

    def camera(self, rows: Tensor) -> Camera:
        azimuth, elevation, roll, zoom, right, down, perspective = (self.cameras(rows) * UNITS).T
        return Camera(azimuth, elevation, roll, zoom.exp(), right, down, perspective.abs())

    def oddness(self, rows: Tensor) -> Tensor:  # [B], a squared length in deviations
        values = self.cameras(rows) * UNITS
        habits = [((values[:, i] - usual) / spread) ** 2 for i, (usual, spread) in HABITS.items()]
        habits.append((values[:, 1] - LOWEST).clamp(max=0).square() / 0.03**2)
        # A length and not its square, so that a few grazing animals do not lower the body's head.
        pose = USUAL_POSE * (self.poses(rows).square().sum(1) + 0.25).sqrt()
        return pose + self.codes(rows).square().sum(1) + 2 * torch.stack(habits).sum(0)

    @torch.no_grad()
    def neighbours(self, rows: Tensor) -> Tensor:
        """For the swap loss: the most similar individuals among those seen from elsewhere."""
        codes = self.codes.weight
        toward = self.camera(torch.arange(len(codes))).rotation[:, 2].abs()
        alike = toward[rows] @ toward.T > 0.87  # within 30 degrees, or the mirror image of that
        return (torch.cdist(codes[rows], codes) + 1000 * alike).argmin(1)
