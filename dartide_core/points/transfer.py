"""One cloud's appearance on another's points."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.points.cloud import SHAPE, Cloud
from dartide_core.points.field import TINT, Field
from dartide_core.points.matching import bent_onto

PLACES = 12  # around each point
STEPS, BATCH, RATE = 48, 6144, 0.2


def transferred(field: Field, lender: Cloud, shape: Tensor) -> Tensor:  # [M, 6] -> [M, D]
    """A point's features describe its own surroundings, so copying them would break up stripes.

    They are fitted instead, to the lender's colours where a smooth bend takes each place.
    """
    own, random = Cloud(shape), np.random.default_rng(0)
    arrays = (each.numpy(force=True) for each in (shape, lender.values[:, :SHAPE]))
    moves = bent_onto(*arrays) - own.positions
    normals, spacings = (
        x.numpy(force=True)[:, None] for x in (shape[:, 3:], own.spacings[:, None])
    )
    offsets = np.cross(normals, random.normal(size=(len(shape), PLACES, 3))) * spacings / 2
    places = (own.positions[:, None] + offsets).reshape(-1, 3)
    near = own.neighbours(places)
    rows = near.numpy(force=True)
    weights = 1 / (np.square(places[:, None] - own.positions[rows]).sum(2, keepdims=True) + 1e-5)
    wanted = field.colours_at(lender, places + (moves[rows] * weights).sum(1) / weights.sum(1))
    at, colours = (torch.from_numpy(each).to(shape) for each in (places, wanted))

    tints = colours.view(-1, PLACES, 3).mean(1).logit(1e-2)
    features = F.pad(tints, (0, lender.values.shape[1] - SHAPE - TINT)).requires_grad_()
    optimiser = torch.optim.Adam([features], RATE, betas=(0.7, 0.95), eps=1e-9)
    with torch.enable_grad():
        for step in range(STEPS):
            some = torch.from_numpy(random.integers(len(at), size=BATCH)).to(shape.device)
            found = field.colour(
                torch.cat([shape, features], 1), own.spacings, at[some], near[some]
            )
            optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
            optimiser.zero_grad()
            F.mse_loss(found, colours[some]).backward()
            optimiser.step()
    return features.detach()
