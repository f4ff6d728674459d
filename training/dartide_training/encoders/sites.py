"""What the encoders keep of the model: sites on its template, and a Gaussian for each class."""

import torch
from torch import Tensor

from dartide_core.mesh.normals import smooth_normals
from dartide_core.pipelines.model import Model
from dartide_training.encoders.scenes import centred

DRAWS = 128  # of each class
SHARED = 0.5  # the part that all classes' spread has in each one's
_FACING = 0.06  # the distance, in body radii, that one unit between normals counts for


def summarise(model: Model, components: int) -> tuple[Tensor, Tensor]:  # [C, L], [C, R, L]
    """Each class's mean, and rows whose squares add up to its covariance: shape, then pose."""
    classes, split = len(model.manifest.names), model.decoder.config.shape_dims
    labels = torch.arange(classes).repeat_interleave(DRAWS)
    drawn = model.features.sample(labels, range(len(labels)), 0, model.manifest.steps)
    drawn = drawn[:, 0].unflatten(0, (classes, DRAWS)).double()
    means = drawn.mean(1)
    own = (drawn - means[:, None]).mT @ (drawn - means[:, None]) / DRAWS
    spread = own.lerp(own.mean(0), SHARED)
    bases, poses = means.new_zeros(classes, components, means.shape[1]), components // 3
    for rows, part in (slice(-poses), slice(split)), (slice(-poses, None), slice(split, None)):
        values, vectors = torch.linalg.eigh(spread[:, part, part])
        leading = (vectors * values.clamp(min=0).sqrt()[:, None]).mT.flip(1)
        bases[:, rows, part] = leading[:, : bases[:, rows].shape[1]]
    return means.float(), bases.float()


def choose_sites(model: Model, means: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Vertices [S] spread over every class's body, in mirrored pairs, and vertices' odds [V, S].

    The odds fall with distance, so that together they tell a place more finely than one site does.
    """
    mirror, bodies = (
        torch.tensor(model.template.mirror).long(),
        model.decoder(means, means).vertices,
    )
    shapes = torch.stack([centred(body, mirror) for body in bodies])
    normals = [torch.from_numpy(smooth_normals(b.numpy(), model.template.faces)) for b in bodies]
    places = torch.cat([shapes, _FACING * torch.stack(normals)], dim=2).transpose(0, 1).flatten(1)
    places = places / len(bodies) ** 0.5
    sites: list[int] = []
    nearest = torch.full((len(mirror),), torch.inf)
    while len(sites) < count:
        site = int(nearest.argmax())
        for each in {site, int(mirror[site])}:
            sites.append(each)
            nearest = nearest.minimum((places - places[each]).norm(dim=1))
    chosen = torch.tensor(sites[:count])
    distances = torch.cdist(places, places[chosen]) / (0.55 * nearest.max())
    return chosen, (-distances.square() / 2).softmax(1)
