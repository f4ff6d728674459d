"""`dartide check`: each body of a library beside its fit, before any training."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import igl
import numpy as np
from PIL import Image

from dartide_core.spec.errors import DartideError
from dartide_training.geometry.assembly import halves
from dartide_training.geometry.extremities import sharpen_extremities
from dartide_training.geometry.layout import BUDS, POLL, layout
from dartide_training.geometry.source import Source
from dartide_training.geometry.untangling import fair
from dartide_training.library import attempt, open_library
from dartide_training.sheets import draw, save_sheet

SHEET = "check.png"
POOR = 0.015  # of the diagonal


@dataclass(frozen=True)
class Finding:
    pictures: list[Image.Image]  # the source and the fit, whole and then their heads
    placement: str
    height: float  # metres
    error: float  # 95% of the source's skin is this near the fit, as a share of its diagonal
    buds: list[str]

    def __str__(self) -> str:
        verdict = ", a poor fit" if self.error > POOR else ""
        return (
            f"{self.placement}, {self.height:.2f} m tall, error {self.error:.1%}{verdict}; "
            f"found {', '.join(self.buds)}"
        )


def check_library(
    library: Path, work: Path, notes: Path | None = None
) -> dict[str, Finding | str | DartideError]:
    """Draws `work / SHEET`. Training into the same work folder uses these fits."""
    sources, albums = open_library(library, notes)
    outcomes = attempt("fit", partial(_examine, work), sources.values())
    findings: dict[str, Finding | str | DartideError]
    findings = dict(zip(map("/".join, sources), outcomes, strict=True))
    for names, album in albums.items():
        try:
            findings["/".join(names)] = f"{len(album.pictures)} pictures with masks"
        except DartideError as error:
            findings["/".join(names)] = error
    cells: list[tuple[str, Image.Image]] = []
    for name, found in findings.items():
        if isinstance(found, Finding):
            titles = name, f"error {found.error:.1%}", found.placement, f"{found.height:.2f} m tall"
            cells += zip(titles, found.pictures, strict=True)
    if cells:
        save_sheet(cells, work / SHEET, columns=8 if len(cells) > 24 else 4)
    return findings


def _examine(work: Path, source: Source) -> Finding:
    target, faces = source.target, layout().faces()
    half = sharpen_extremities(fair(source.fit(work), faces), target, source.anatomy)
    fit, faces = halves().whole(half), halves().faces(faces)
    gaps = np.sqrt(igl.point_mesh_squared_distance(target.points[target.skin], fit, faces)[0])
    error = np.quantile(gaps, 0.95, weights=target.areas[target.skin], method="inverted_cdf")
    head = half[np.concatenate([*layout().rows["body"][POLL:], *layout().rows["ear"]])]
    frames = target.points, np.concatenate([head, head * [-1, 1, 1]])
    return Finding(
        pictures=[
            draw(*mesh, frame=frame, size=240)
            for frame in frames
            for mesh in ((target.modelled, target.faces), (fit, faces))
        ],
        placement=str(source.placement),
        height=float(np.ptp(target.modelled[:, 1]) * target.scale),
        error=float(error / np.linalg.norm(np.ptp(target.points, axis=0))),
        buds=[name for name in BUDS if name in source.anatomy.limbs],
    )
