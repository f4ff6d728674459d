"""From an album to one more body of the prepared set, with its poses and coats."""

from pathlib import Path

import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor

from dartide_core.reconstruction import masks
from dartide_core.reconstruction.framing import to_image
from dartide_core.rendering.lifting import Lifter
from dartide_core.rendering.renderer import View
from dartide_training.pictures.album import Album
from dartide_training.pictures.form import Known
from dartide_training.pictures.learner import CHUNK, Learner
from dartide_training.pictures.parts import PartFinder
from dartide_training.pictures.settings import PictureSettings
from dartide_training.prepared import Part, Prepared
from dartide_training.sheets import save_sheet

POSES, LIFTED, COATS, SHOWN = 32, 48, 3, 24  # pictures used for each
RIM = 0.008  # of a picture: how far inside its mask a pixel is trusted


def learn_species(
    known: Prepared,
    album: Album,
    finder: PartFinder | None,
    settings: PictureSettings,
    work: Path,
    key: str,
) -> Part:
    """It takes its clips from the known body that it most resembles, and its size too."""
    name, pictures = album.folder.name, album.pictures
    learner = Learner(Known(known), pictures, finder(album) if finder else None, settings)
    learner.learn(work, name, key)
    with torch.no_grad():
        ranked = _ranked(learner)
        _review(learner, work / f"pictures-{name}.png")
        good, nearest = ranked[: len(ranked) // 2], known.part(int(learner.form.blend.argmax()))
        body = learner.form.body(learner.sightings.codes(good).mean(0))
        vertices, like = torch.from_numpy(body.vertices), torch.as_tensor(nearest["vertices"])[0]
        scale = like.var(0).sum().sqrt() / vertices.var(0).sum().sqrt()
        if album.notes.height:
            scale = album.notes.height / vertices[:, 1].max()
        joints = torch.from_numpy(body.joints) * scale
        joints[0] = 0
        poses = learner.sightings.poses(good)
        calm = poses[poses.square().sum(1).argsort()[:POSES]]
        return {
            **nearest,
            "vertices": (vertices * scale)[None],
            "joints": joints[None],
            "weights": body.weights[None],
            "poses": (calm @ learner.spread.T).unflatten(1, (-1, 3)),
            "coats": _coats(learner, album, good[:LIFTED], known.coats.shape[1]),
        }


def _view(learner: Learner, rows: Tensor) -> View:
    return learner.comparison().view(learner.form(), learner.sightings, rows, rows)


def _ranked(learner: Learner) -> Tensor:
    """The pictures, those whose outline is best explained first."""
    comparison = learner.comparison()
    errors = [
        comparison.outline_errors(_view(learner, rows), comparison.targets(rows)[1])
        for rows in learner.rows.split(CHUNK)
    ]
    return torch.cat(errors).argsort(stable=True)


def _coats(learner: Learner, album: Album, rows: Tensor, size: int) -> Tensor:  # [T, S, S, 3]
    """Each is what one picture shows, over the mean of those that are most like it in colour."""
    lifter, lifted = Lifter(learner.known.template, size, rows.device), []
    for row in rows:
        picture, mask, _ = album.cut(album.files[row], size).split([3, 1, 1])
        trust = (masks.inward(mask) > RIM).float()
        lifted.append(lifter(_view(learner, row[None]), picture[None], trust[None]))
    colours, weights = map(torch.cat, zip(*lifted, strict=True))
    tones = (colours * weights).sum((2, 3)) / weights.sum((2, 3)).clamp(min=1e-6)
    gaps, fullest = torch.cdist(tones, tones), weights.sum((1, 2, 3))
    chosen = [int(fullest.argmax())]
    while len(chosen) < COATS and (apart := gaps[chosen].amin(0)).max() > 0.15:
        chosen.append(int((fullest * (apart > 0.15)).argmax()))
    coats = []
    for own in chosen:
        shares = weights**2 * (1 + (gaps[own] / 0.05) ** 2)[:, None, None, None] ** -2
        shares[own] *= 8 * len(rows)  # Markings differ, and a mean would blur them.
        total = shares.sum(0)
        coat = (colours * shares).sum(0) / total.clamp(min=1e-12)
        nearest = ndimage.distance_transform_edt(total[0].numpy() < 1e-9, None, False, True)
        coats.append(coat[:, *torch.from_numpy(nearest).long()].permute(1, 2, 0))
    return (torch.stack(coats).clamp(0, 1) * 255).round().byte()


def _review(learner: Learner, sheet: Path) -> None:
    """Pictures, each beside the body as it explains that picture."""
    rows = learner.rows[:: -(-len(learner.rows) // SHOWN)]
    view, (picture, mask, _) = _view(learner, rows), learner.comparison().targets(rows)
    pairs = torch.stack(
        [picture * mask + 1 - mask, view.textured(learner.coat) + 1 - view.silhouette], 1
    )
    cells: list[tuple[str, Image.Image]] = [("", to_image(each)) for each in pairs.flatten(0, 1)]
    save_sheet(cells, sheet)
