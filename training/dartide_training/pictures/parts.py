"""Which part of the body each pixel shows, by an earlier model's encoders.

Outlines alone cannot tell a head from a neck, nor a view from the front from one from behind.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from dartide_core.pipelines.model import Model
from dartide_core.reconstruction.encoders import load_encoders
from dartide_core.reconstruction.framing import PADDING
from dartide_core.reconstruction.puppet import extent
from dartide_core.spec.errors import needing
from dartide_training.pictures.album import Album

GRID = 64  # cells along a picture
WIDENED = 2.0, 1.0, 1.0  # so that the two flanks lie well apart


@dataclass(frozen=True)
class Parts:
    """A part is named by its place on the model's mean body, in body radii."""

    of_vertices: Tensor  # [V, 3]
    of_pixels: Tensor  # [N, 3, GRID, GRID]


class PartFinder:
    def __init__(self, model: Model, folder: Path) -> None:
        with needing("pictures", "learning from pictures with this model's encoders"):
            from dartide_core.reconstruction import backbone

        cpu = torch.device("cpu")
        self.encoders = encoders = load_encoders(folder, model.manifest, cpu)
        self._backbone, self._size = backbone.Backbone(encoders.config.backbone, cpu), backbone.SIZE
        usual = model.decoder(*[encoders.means.mean(0, keepdim=True)] * 2).vertices
        centre, radius = extent(usual, encoders.sites)
        self._places = ((usual - centre) / radius)[0] * torch.tensor(WIDENED)

    @torch.no_grad()
    def __call__(self, album: Album) -> Parts:
        eye = torch.eye(2, 3)[None]
        grid = F.affine_grid(eye, [1, 1, GRID, GRID], align_corners=False).flatten(1, 2)
        sites, maps = self._places[self.encoders.sites], []
        for path in tqdm(album.files, f"{album.folder.name} parts"):
            picture, mask, _ = album.cut(path, self._size).split([3, 1, 1])
            patches, _ = self._backbone(((picture - PADDING) * mask + PADDING)[None])
            odds, _ = self.encoders.locate(self.encoders(patches)[1], grid)
            maps.append(((2 * odds[0]).softmax(1) @ sites).T.unflatten(1, (GRID, GRID)))
        return Parts(self._places, torch.stack(maps))
