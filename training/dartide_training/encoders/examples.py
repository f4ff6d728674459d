"""The training set: each render goes through the backbone once, and only its features are kept."""

from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from dartide_core.pipelines.model import Model
from dartide_core.reconstruction.backbone import SIZE, Backbone
from dartide_core.reconstruction.framing import to_image
from dartide_core.rendering.renderer import Renderer, View
from dartide_core.spec.files import write_atomically
from dartide_training.encoders.scenery import Scenery
from dartide_training.encoders.scenes import centred, draw_subjects, frame, stage
from dartide_training.sheets import save_sheet

SHARD = 32
POINTS = 384
MASK = 64


@dataclass(frozen=True)
class Examples:
    patches: Tensor  # [N, C, 16, 16] in half precision
    whole: Tensor  # [N, C]
    mask: Tensor  # [N, 1, MASK, MASK]
    shown: Tensor  # [N] 0 where there is no animal, and what follows means nothing
    places: Tensor  # [N, POINTS, 2] on the animal
    vertex: Tensor  # [N, POINTS] at each
    depth: Tensor  # [N, POINTS]
    label: Tensor  # [N]
    look: Tensor  # [N]
    latent: Tensor  # [N, L]
    camera: Tensor  # [N, 3] azimuth, elevation and roll

    def rows(self, index: Tensor, device: torch.device) -> "Examples":
        chosen = (each[index].to(device) for each in vars(self).values())
        return Examples(*(each.float() if each.is_floating_point() else each for each in chosen))


@dataclass(frozen=True)
class Maker:
    model: Model  # on the CPU
    backbone: Backbone
    device: torch.device  # the backbone's
    sites: Tensor
    photographs: list[Image.Image]

    def examples(self, count: int, folder: Path) -> Examples:
        """Shards that the folder already holds are kept."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{shard}.safetensors" for shard in range(-(-count // SHARD))]
        for shard, path in enumerate(tqdm(paths, "render")):
            if not path.exists():
                pictures, tensors = self._shard(shard)
                write_atomically(path, serialise(tensors))
                if not shard:
                    save_sheet([("", to_image(each)) for each in pictures], folder / "renders.png")
        shards = [load_file(path) for path in paths]
        return Examples(**{name: torch.cat([s[name] for s in shards]) for name in shards[0]})

    def _shard(self, seed: int) -> tuple[Tensor, dict[str, Tensor]]:
        names, template = self.model.manifest.names, self.model.template
        generator = torch.Generator().manual_seed(seed)
        odds = torch.tensor([len(self.model.manifest.variants[s]) ** -0.7 for s, _ in names])
        labels = torch.multinomial(odds, SHARD, True, generator=generator).tolist()
        renderer, rows = Renderer(template, torch.device("cpu")), []
        head = torch.tensor(template.influences[:, 0] == template.joint_names.index("head"))
        for index, subject in enumerate(draw_subjects(self.model, labels, seed)):
            scenery = Scenery(self.photographs, SIZE, seed * SHARD + index)
            view = frame(renderer, centred(subject.vertices, self.sites), scenery, head)
            picture, mask = stage(view, subject.coat, scenery)
            known = {
                "picture": picture,
                "mask": F.interpolate(mask[None], MASK, mode="bilinear", antialias=True)[0].half(),
                "label": torch.tensor(subject.label),
                "look": torch.tensor(subject.look),
                "latent": subject.latent,
                "camera": view.camera.pack()[0, :3],
            }
            rows.append(known | _points(view, mask, generator))
        tensors = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
        pictures = tensors.pop("picture")
        features = zip(*(self.backbone(p.to(self.device)) for p in pictures.split(2)), strict=True)
        for name, parts in zip(("patches", "whole"), features, strict=True):
            tensors[name] = torch.cat(parts).half().cpu().contiguous()
        return pictures, tensors


def _points(view: View, mask: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
    shown = (mask.flatten()[view.pixel] > 0.5).nonzero()[:, 0]
    pixel = vertex = torch.zeros(POINTS, dtype=torch.long)
    if len(shown):
        chosen = shown[torch.randint(len(shown), (POINTS,), generator=generator)]
        pixel, vertex = view.pixel[chosen], view.renderer.faces[view.face[chosen], 0]
    return {
        "shown": torch.tensor(float(len(shown) > POINTS)),
        "places": (torch.stack([pixel % SIZE, pixel // SIZE], dim=1) + 0.5) * (2 / SIZE) - 1,
        "vertex": vertex,
        "depth": view.projected[0, vertex, 2],
    }
