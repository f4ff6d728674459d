"""The measures on which training stops early: AMPCD for G_features, and FID for G_texture."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from dartide_core.decoder.network import Decoder
from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.mesh.sheet import contact_sheet
from dartide_core.networks.inception import DEFAULT, Inception
from dartide_core.networks.tones import SCALE, to_texels, to_tones
from dartide_training.evaluation.frechet import fid
from dartide_training.evaluation.originals import Originals, cycled, in_pose
from dartide_training.prepared import Prepared
from dartide_training.sheets import draw
from dartide_training.stopping import Stopping, Verdict

BATCH, SHOWN = 64, 32


@dataclass
class ShapeJudge:
    prepared: Prepared
    decoder: Decoder

    @torch.no_grad()
    def __call__(self, features: Denoiser, stopping: Stopping) -> Verdict:
        """Every species has as many samples, and counts by its share of the library."""
        originals, template, scores, cells = self._originals, self.prepared.template, {}, []
        count = math.ceil(stopping.samples / len(originals.bodies))
        for number, (species, bodies) in enumerate(originals.bodies.items()):
            latents = _sample(features, cycled(bodies, count), stopping, number * count)[:, 0]
            posed = in_pose(self.decoder(latents, latents), template)
            scores[species] = originals.ampcd(species, posed.to(features.mean.device))
            cells.append((species, draw(posed[0].nan_to_num().numpy(), template.faces, size=160)))
        return Verdict("AMPCD", originals.weighted(scores).total, contact_sheet(cells, 8))

    @cached_property
    def _originals(self) -> Originals:
        return Originals(self.prepared)


@dataclass(eq=False)
class CoatJudge:
    """Coats are judged before they are enlarged, as in the thesis."""

    prepared: Prepared

    def __call__(self, texture: Denoiser, stopping: Stopping) -> Verdict:
        """Classes have samples in proportion to their coats."""
        network, originals = _library_features(self, stopping.inception, texture.mean.device)
        owners = self.prepared.coat_body
        labels = [int(owners[i * len(owners) // stopping.samples]) for i in range(stopping.samples)]
        coats = _pictures(_sample(texture, labels, stopping)[:, :3])
        cells = [
            (self.prepared.names[label][0], coat.resize((128, 128)))
            for label, coat in list(zip(labels, coats, strict=True))[
                :: math.ceil(len(coats) / SHOWN)
            ]
        ]
        return Verdict("FID", fid(network(coats), originals), contact_sheet(cells, 8))


@lru_cache(maxsize=1)
def _library_features(
    judge: CoatJudge, source: str | None, device: torch.device
) -> tuple[Inception, Tensor]:
    network, coats = Inception(source or DEFAULT, device), torch.from_numpy(judge.prepared.coats)
    small = torch.cat([F.avg_pool2d(to_tones(part), SCALE) for part in coats.split(8)])
    features = network(_pictures(small))
    return network, features.expand(max(len(features), 2), -1)  # A lone coat has no spread.


def _sample(model: Denoiser, labels: list[int], stopping: Stopping, first_seed: int = 0) -> Tensor:
    """Seeds are the same at every check, so that scores differ by the weights alone."""
    parts = [
        model.sample(
            [labels[row] for row in rows],
            [first_seed + row for row in rows],
            stopping.guidance,
            stopping.steps,
        )
        for rows in map(Tensor.tolist, torch.arange(len(labels)).split(BATCH))
    ]
    return torch.cat(parts).cpu()


def _pictures(tones: Tensor) -> list[Image.Image]:
    return [Image.fromarray(texels) for texels in to_texels(tones).numpy()]
