"""Gradient descent through the renderer, with SAOR's losses and G_features as the prior."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.reconstruction.matching import Match, mismatch
from dartide_core.reconstruction.puppet import CAMERA, Puppet, camera_of
from dartide_core.reconstruction.sighting import Sighting
from dartide_core.rendering.losses import colour_loss, depth_loss, silhouette_loss
from dartide_core.rendering.renderer import Renderer

STEPS = 60
SIZE = 112
RATE = 0.5  # in deviations of the match's posterior
# Beside the negative log-likelihoods of the sites and of the Gaussian prior.
WEIGHTS = {
    "sites": 0.5,
    "silhouette": 30_000,
    "colour": 300,
    "depth": 100,
    "diffusion": 4,
    "shape": 1.5,
}
UNDERGROWTH = 0.35  # the weight of a body beyond the mask's lower part, where grass may hide it
_TIME = 100  # at which G_features is asked for the nearest animal that it would draw


@torch.enable_grad()
def refine(
    match: Match, puppet: Puppet, sighting: Sighting, renderer: Renderer, coat: Tensor
) -> Match:
    """`puppet` has every vertex, and `coat` [3, S, S] is a first guess.

    Adam works in coordinates that the match's curvature evens out, and so needs few steps. Shapes
    come from the decoder, so SAOR's smoothness losses would have nothing to do.
    """
    pictures = sighting.picture[None], sighting.mask[None], sighting.inside[None], sighting.maps
    picture, mask, inside, maps = (
        F.interpolate(each, SIZE, mode="bilinear", antialias=True) for each in pictures
    )
    coat = F.adaptive_avg_pool2d(coat, min(coat.shape[-1], SIZE))[None]
    factor = torch.linalg.cholesky(match.curvature.double())
    evened, zoom = torch.linalg.inv(factor).float(), float(match.state[3])
    heed = _heed(mask)
    label = torch.tensor([puppet.label], device=mask.device)

    def cost(state: Tensor) -> Tensor:  # [1, P]
        posed, latent = puppet.posed(state), puppet.latent(state)[None]
        view = renderer(posed, camera_of(state), SIZE)
        surplus = view.silhouette * inside - mask
        with torch.no_grad():
            likely = puppet.model.features.redraw(latent, label, latent * 0, _TIME)
        losses = {
            "sites": mismatch(puppet, state, posed, sighting, zoom),
            "silhouette": silhouette_loss(mask + surplus.where(surplus < 0, surplus * heed), mask),
            "shape": state[:, CAMERA : CAMERA + len(puppet.basis)].square(),
            "colour": colour_loss(view.textured(coat), view.silhouette, picture, mask),
            "depth": depth_loss(view.depth, maps[:, :1], mask * view.covered),
            "diffusion": (latent - likely).square(),
        }
        prior = puppet.surprise(state, posed).square().sum() / 2
        return sum((WEIGHTS[name] * loss.sum() for name, loss in losses.items()), prior)

    move = torch.zeros_like(match.state[None], requires_grad=True)
    optimiser = torch.optim.Adam([move], RATE, betas=(0.8, 0.95))
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * min(1, 2 * (1 - step / STEPS))
        optimiser.zero_grad()
        (value := cost(match.state + move @ evened)).backward()
        optimiser.step()
    state = match.state + move.detach()[0] @ evened
    return replace(match, puppet=puppet, state=state, cost=value.item())


def _heed(mask: Tensor) -> Tensor:  # [1, 1, S, S] -> [S, 1]
    rows = torch.arange(mask.shape[2], device=mask.device)[:, None]
    top, bottom = mask[0, 0].amax(1).gt(mask.max() / 2).nonzero().aminmax()
    return ((0.85 - (rows - top) / (bottom - top + 1)) / 0.25).clamp(UNDERGROWTH, 1)
