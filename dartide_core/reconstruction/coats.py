"""The coat: what the picture shows, mirrored and unlit, and G_texture's draw for the rest."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.detail.texels import spread
from dartide_core.mesh.normals import smooth_normals
from dartide_core.networks.tones import to_texels, to_tones
from dartide_core.pipelines.blends import Source
from dartide_core.pipelines.model import Model
from dartide_core.reconstruction import masks
from dartide_core.reconstruction.encoders import Encoders
from dartide_core.reconstruction.puppet import Puppet
from dartide_core.reconstruction.sighting import Sighting
from dartide_core.rendering.lifting import Lifter
from dartide_core.rendering.renderer import View, sample

RIM = 0.008, 0.022  # of the square: a pixel this far inside the mask is doubted, and trusted
ASTRAY = 0.45, 0.25  # body radii between the encoders' site and the mesh's, likewise
FOREIGN = 1.2, 0.2  # the log-odds that its colour is the background's, likewise
FACING = 0.1, 0.3  # the lifter's weight, likewise
UNLIGHT = 0.8  # the share of the fitted light that is taken out
REACH = 0.14  # body radii over which hidden parts take after the seen ones
WHOLE = 0.004  # the weight of far parts, so that a glimpse of a leg cannot tint all of it
CONTRAST = 0.3, 1.0  # the least and most that they keep of the drawn markings' contrast,
HUE = 0.25  # and the share that they keep of their hues
_SEEDS, _LOOKS, _COARSE = 32, 4, 56


class Tailor:
    def __init__(self, model: Model, encoders: Encoders, device: torch.device) -> None:
        self._model, self._encoders, size = model, encoders, model.upscaler.config.size
        self._lifter = Lifter(model.template, size, device)
        covered = self._lifter.texel
        nearest = torch.from_numpy(spread(covered.numpy(force=True), size)).to(device).flatten()
        nearest = nearest.clamp(min=0)  # Gutters take their chart's edge.
        self._source = covered[nearest]
        self._corners = self._lifter.corners[nearest]
        self._barycentric = self._lifter.barycentric[nearest]

    def sew(
        self, puppet: Puppet, view: View, sighting: Sighting, picture: Tensor
    ) -> tuple[Tensor, int]:
        """Texels [S, S, 3] and G_texture's seed. `picture` [3, P, P] is the sighting's, finer."""
        places = puppet.points[len(self._model.template.parents) :].clone()
        places[:, 0].abs_()  # The two sides share their texels.
        trust = self._trust(view, sighting, places)
        tones = to_tones((picture * 255).round().byte().permute(1, 2, 0)[None])
        coarse = F.interpolate(tones, view.size, mode="bilinear", antialias=True)
        drawn, seed = self._draw(puppet.label, view, sighting, coarse, trust)
        light = _light(view, coarse - view.textured(drawn), trust)
        light, trust = (F.interpolate(x, tones.shape[2:], mode="bilinear") for x in (light, trust))
        tones = tones - UNLIGHT * light
        foreign = -masks.ownness(picture, sighting.mask)[None]
        foreign = F.max_pool2d(F.avg_pool2d(foreign, 3, 1, 1), 5, 1, 2)
        trust = trust * _ramp(foreign, *FOREIGN)
        seen, weight = (
            each.flatten(2).index_select(2, self._source).view_as(each)
            for each in self._lifter(view, tones, trust)
        )
        share = _ramp(weight, *FACING)
        if share.any():
            drawn = self._recoloured(drawn, seen, share, places)
        return to_texels(drawn.lerp(seen, share))[0], seed

    def _trust(self, view: View, sighting: Sighting, places: Tensor) -> Tensor:  # [1, 1, S, S]
        """Well inside the mask, where the encoders see the part of the body that the mesh has."""
        eye = torch.eye(2, 3, device=places.device)[None]
        grid = F.affine_grid(eye, [1, 1, _COARSE, _COARSE], align_corners=False).flatten(1, 2)
        sites, _ = self._encoders.locate(sighting.maps, grid)
        own = sample(view.painted(places[None]) / view.silhouette.clamp(min=1e-3), grid)
        apart = (sites.exp() * torch.cdist(own, places[None, self._encoders.sites])).sum(2)
        apart = (apart * (sample(view.covered, grid)[..., 0] > 0)).view(1, 1, _COARSE, _COARSE)
        agreed = _ramp(F.interpolate(apart, view.size, mode="bilinear"), *ASTRAY)
        return agreed * _ramp(masks.inward(sighting.mask), *RIM) * view.covered

    def _draw(
        self, label: int, view: View, sighting: Sighting, tones: Tensor, trust: Tensor
    ) -> tuple[Tensor, int]:
        """Of the looks that the encoders favour, the one most like the picture."""
        model, manifest = self._model, self._model.manifest
        looks = model.texture.choose_looks([label] * _SEEDS, range(_SEEDS)).tolist()
        odds = sighting.guess.looks[0].tolist()
        favoured = sorted(set(looks), key=lambda look: -odds[look])[:_LOOKS]
        sources = [
            Source(label, looks.index(k), manifest.guidance, manifest.steps) for k in favoured
        ]
        maps = model.sample(model.texture_for(manifest.guidance, manifest.steps), sources)
        errors = [((view.textured(m[None, :3]) - tones).square() * trust).sum() for m in maps]
        best = int(torch.stack(errors).argmin())
        coat = model.upscaler.paint(
            maps[best, None], torch.tensor([favoured[best]]).to(maps.device)
        )
        return to_tones(coat), sources[best].seed

    def _recoloured(self, drawn: Tensor, seen: Tensor, weight: Tensor, places: Tensor) -> Tensor:
        """The drawn coat's markings, in the colours and contrast of what is seen near them."""
        both = torch.cat([drawn, seen], dim=1)
        usual = self._smoothed(both, weight, places)
        own, pictured = (both - usual).chunk(2, dim=1)
        spreads = [(each.mean(1).square() * weight).sum() + 1e-6 for each in (own, pictured)]
        contrast = (spreads[1] / spreads[0]).sqrt().clamp(*CONTRAST)
        return usual[:, 3:] + contrast * own.mean(1, keepdim=True).lerp(own, HUE)

    def _smoothed(self, values: Tensor, weight: Tensor, places: Tensor) -> Tensor:
        """Over the body, and carried into its hidden parts. All are [1, C, S, S]."""
        cells, sites = self._encoders.cells[self._corners[:, 0]], places[self._encoders.sites]
        known = torch.cat([values * weight, weight], dim=1)[0].flatten(1)
        sums = known.new_zeros(len(known), len(sites)).index_add(1, cells, known).T
        squares = (torch.cdist(places, sites) / REACH).square()
        sums = ((1 + squares).pow(-2.5) + WHOLE) @ sums
        means = sums[:, :-1] / sums[:, -1:].clamp(min=1e-9)
        texels = F.embedding_bag(
            self._corners, means.contiguous(), per_sample_weights=self._barycentric, mode="sum"
        )
        return texels.T.reshape(values.shape)


def _light(view: View, excess: Tensor, trust: Tensor) -> Tensor:  # [1, 1, S, S]
    """The part of the picture's tones, over the drawn coat's, that is linear in the normal."""
    faces = view.renderer.template.faces
    normals = np.asarray(smooth_normals(view.vertices[0].numpy(force=True), faces))
    seen = view.painted(torch.from_numpy(normals).to(excess)[None])[0].flatten(1)
    weights = trust.flatten() / trust.sum().clamp(min=1)
    seen = (seen - (seen @ weights)[:, None]) * view.covered.flatten()
    gram = (seen * weights) @ seen.T + 0.03 * torch.eye(3, device=seen.device)
    toward = torch.linalg.solve(gram, (seen * weights) @ excess.mean(1).flatten())
    return (toward @ seen).view_as(trust)


def _ramp(values: Tensor, zero: float, one: float) -> Tensor:
    return ((values - zero) / (one - zero)).clamp(0, 1)
