"""Moves a puppet's sites to where the encoders see them. It needs no rendering, so it is quick."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dartide_core.reconstruction.puppet import Puppet, camera_of
from dartide_core.reconstruction.sighting import Sighting

NEAR = 0.13  # body radii: how far a pixel lies from its site in a good fit
EVIDENCE = 600.0  # how many independent pixels a sighting is worth
DEPTH = 0.3  # the weight of an error in depth against one across the picture
_STRAY = -7.0  # the log-likelihood of a pixel that belongs to no site
_STEP = 2e-3
_DAMPING = 2.0


@dataclass(frozen=True)
class Match:
    puppet: Puppet
    state: Tensor  # [P]
    cost: float
    curvature: Tensor  # [P, P] of the cost


def seen(puppet: Puppet, states: Tensor, posed: Tensor) -> Tensor:  # [B, S, 3]
    """The sites' places in the picture, and their depths."""
    return camera_of(states).project(posed[:, puppet.sites])[..., :3]


def affinity(sites: Tensor, sighting: Sighting, near: float) -> Tensor:  # [S, 3] -> [N, S + 1]
    """Log-likelihoods that each of the sighting's places is each site, or none."""
    places, scale = sighting.places, -0.5 / near**2
    squares = places.square().sum(1, keepdim=True) + sites[:, :2].square().sum(1)
    odds = torch.addmm(sighting.sites + scale * squares, places, sites[:, :2].T, alpha=-2 * scale)
    return torch.nn.functional.pad(odds.clamp(min=-30), (0, 1), value=_STRAY)


def aim(puppet: Puppet, state: Tensor, sighting: Sighting) -> Tensor:
    """The state with the zoom and shift that best lay its sites over the sighting's."""
    state, odds = state.clone(), sighting.sites.exp()
    state[3:6] = state.new_tensor([1, 0, 0])
    own = odds @ seen(puppet, state[None], puppet.posed(state[None]))[0, :, :2]
    state[3] = (sighting.places.var(0).sum() / own.var(0).sum().clamp(min=1e-2)).sqrt()
    state[4:6] = sighting.places.mean(0) - state[3] * own.mean(0)
    return state


def match(puppet: Puppet, state: Tensor, sighting: Sighting, reaches: list[float]) -> Match:
    """Expectation-maximisation with one damped Gauss-Newton step at each reach, in body radii.

    The Jacobian comes from finite differences: one batch of them costs about one backward pass.
    """
    eye = torch.eye(len(state), device=state.device)
    nudges, zoom = torch.cat([eye[:1] * 0, eye * _STEP]), float(state[3])
    known = torch.cat([sighting.places, sighting.depth[:, None]], dim=1)
    units = state.new_tensor([1 / zoom, 1 / zoom, DEPTH]) / NEAR
    for reach in reaches:
        posed = puppet.posed(states := state + nudges)
        sites = seen(puppet, states, posed)
        shares = affinity(sites[0], sighting, reach * zoom).softmax(1)[:, :-1]
        mass = shares.sum(0)[:, None] + 1e-6
        errors = (sites - shares.T @ known / mass) * units * (mass * EVIDENCE / len(known)).sqrt()
        residuals = torch.cat([errors.flatten(1), puppet.surprise(states, posed)], dim=1)
        slopes = (residuals[1:] - residuals[0]) / _STEP
        curvature = slopes @ slopes.T + _DAMPING * eye
        state = state - torch.linalg.solve(curvature, slopes @ residuals[0])
    posed = puppet.posed(state[None])
    cost = mismatch(puppet, state[None], posed, sighting, zoom)
    cost += puppet.surprise(state[None], posed).square().sum() / 2
    return Match(puppet, state, float(cost), curvature)


def mismatch(
    puppet: Puppet, state: Tensor, posed: Tensor, sighting: Sighting, zoom: float
) -> Tensor:  # [1, P], [1, V, 3] -> []
    """The negative log-likelihood of the sighting's places."""
    odds = affinity(seen(puppet, state, posed)[0], sighting, NEAR * zoom)
    return -EVIDENCE * odds.logsumexp(1).mean()
