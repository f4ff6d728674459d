"""How well clouds give back the views that training never saw."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel

from dartide_core.points.extraction import to_bytes
from dartide_core.points.rays import picture
from dartide_training.points.autodecoder import HELD_OUT, Autodecoder
from dartide_training.sheets import save_sheet

SHOWN = 48


class Psnr(BaseModel, frozen=True):
    """Decibels, as the mean over views. The foreground is the pixels at least half covered."""

    whole: float
    foreground: float
    views: int

    @classmethod
    def mean(cls, parts: Iterable["Psnr"]) -> "Psnr":
        *values, views = np.array([[p.whole, p.foreground, p.views] for p in parts]).T
        whole, foreground = np.average(values, axis=1, weights=views)
        return cls(whole=whole, foreground=foreground, views=int(views.sum()))

    def __str__(self) -> str:
        return (
            f"PSNR {self.whole:.2f} over the whole picture and {self.foreground:.2f} on the "
            f"foreground, in {self.views} views not used in training"
        )


@torch.no_grad()
def held_out_psnr(model: Autodecoder, looks: Iterable[int], sheet: Path) -> list[Psnr]:
    """One for each look. The sheet shows renders beside the views that they should match."""
    scores, cells = [], []
    for look in looks:
        (number, coat), cloud, own = model.looks[look], model.cloud(look), []
        views = model.subject(number).views
        for camera, truth in list(zip(views.cameras, views.pictures[coat], strict=True))[
            -HELD_OUT:
        ]:
            found = picture(model.field, cloud, camera, views.size)
            errors = np.square(found - truth[..., :3] / 255).mean(2) + 1e-10
            whole, near = -10 * np.log10([errors.mean(), errors[truth[..., 3] > 127].mean()])
            own.append(Psnr(whole=whole, foreground=near, views=1))
        scores.append(Psnr.mean(own))
        pair = {f"{whole:.1f}, {near:.1f}": to_bytes(found), "": truth[..., :3]}
        cells += [
            (text, Image.fromarray(pixels).resize((128, 128))) for text, pixels in pair.items()
        ]
    save_sheet(cells[: 2 * SHOWN], sheet, columns=12)
    return scores
