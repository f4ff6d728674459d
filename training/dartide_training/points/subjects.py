"""One object of a library, with all that the autodecoder learns from. It is kept on disk."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray
from torch import Tensor

from dartide_core.mesh.raster import Floats
from dartide_core.points.cloud import REACH, Cloud, choose_points
from dartide_core.points.extraction import to_bytes
from dartide_core.points.rays import Camera
from dartide_core.points.skin import SURFACE_POINTS, Skin, Soup, skin_of
from dartide_core.spec.files import write_atomically
from dartide_training.points.views import Views, draw_views, orbit

FORMAT = 1
SKIN_SAMPLES, SPACE_SAMPLES = 48, 20  # for each point of the cloud
SCATTER = 0.15, 0.45, 1.0  # spacings from the skin


@dataclass(frozen=True, eq=False)
class Subject:
    shape: Floats  # [M, 6]
    measures: Floats  # [2] its length in metres, and how far the next two tables can be trusted
    on_skin: Floats  # [N, 3]
    on_skin_near: NDArray[np.int16]  # [N, K]
    colours: NDArray[np.uint8]  # [coats, N, 3]
    in_space: Floats  # [Q, 3]
    in_space_near: NDArray[np.int16]  # [Q, K]
    distances: Floats  # [Q]
    cameras: Floats  # [V, 5, 3] axes, position and lens
    pictures: NDArray[np.uint8]  # [coats, V, S, S, 4]

    @cached_property
    def cloud(self) -> Cloud:
        return Cloud(torch.from_numpy(self.shape))

    @cached_property
    def links(self) -> tuple[Tensor, Tensor]:  # each [M, 4]
        """Each point's nearest others, and their distances."""
        near, positions = self.cloud.neighbours(self.shape[:, :3])[:, 1:5], self.cloud.values[:, :3]
        return near, (positions[near] - positions[:, None]).norm(dim=2)

    @cached_property
    def views(self) -> Views:
        return Views(tuple(Camera(c[:3], c[3], c[4]) for c in self.cameras), self.pictures)

    def save(self, path: Path) -> None:
        arrays = {f.name: np.ascontiguousarray(getattr(self, f.name)) for f in fields(self)}
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, safetensors.numpy.save(arrays, {"format": str(FORMAT)}))

    @classmethod
    def load(cls, path: Path) -> "Subject":
        return cls(**safetensors.numpy.load_file(path))


def mesh_subject(soup: Soup, points: int, coats: int, views: int) -> Subject:
    skin = skin_of(soup, SKIN_SAMPLES * points)
    chosen = _distinct_coats(soup, skin, coats)
    colours = np.stack([soup.colours(skin.face, skin.barycentric, c)[:, :3] for c in chosen])
    bare = skin.points - skin.lift[:, None] * skin.normals
    drawn = draw_views(soup, chosen, orbit(bare, views, seed=len(bare)))
    return subject_of(skin, colours, drawn, points, soup.frame.length, trust=1)


def subject_of(
    skin: Skin, colours: Floats, views: Views, points: int, metres: float, trust: float
) -> Subject:
    shape = choose_points(skin.surface[: max(SURFACE_POINTS, 8 * points)], points)
    cloud, random = Cloud(torch.from_numpy(shape).float()), np.random.default_rng(0)
    # Half lie about the cloud's own points, which crowd on thin parts.
    count = SPACE_SAMPLES * points // 2
    centres = np.vstack([random.choice(each, count) for each in (skin.points, shape[:, :3])])
    scatter = cloud.spacing * random.choice(SCATTER, (len(centres), 1))
    places = centres + scatter * random.normal(size=centres.shape)
    places = places[np.isfinite(cloud.gaps(places, 1.2 * REACH * cloud.spacing))]
    return Subject(
        shape=shape.astype("f4"),
        measures=np.array([metres, trust]),
        on_skin=skin.points.astype("f4"),
        on_skin_near=cloud.neighbours(skin.points).short().numpy(),
        colours=to_bytes(colours),
        in_space=places.astype("f4"),
        in_space_near=cloud.neighbours(places).short().numpy(),
        distances=skin.distances(places).astype("f4"),
        cameras=np.stack([np.vstack([c.axes, c.position, c.lens]) for c in views.cameras]),
        pictures=views.pictures,
    )


def _distinct_coats(soup: Soup, skin: Skin, most: int) -> list[int]:
    """The first coat, then each time the one that is least like those taken."""
    face, barycentric = skin.face[:2000], skin.barycentric[:2000]
    coats = np.stack([soup.colours(face, barycentric, c) for c in range(len(soup.coats[0]))])
    gaps, chosen = np.abs(coats[:, None] - coats).mean((2, 3)), [0]
    while len(chosen) < most and gaps[chosen].min(0).max() > 0.01:
        chosen.append(int(gaps[chosen].min(0).argmax()))
    return chosen
