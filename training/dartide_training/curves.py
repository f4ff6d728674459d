"""Curves and sheets for TensorBoard, in the work folder's `tensorboard/`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from torch.utils.tensorboard import SummaryWriter

WIDEST = 2400  # pixels


def open_run(work: Path, name: str, first_step: int = 0) -> SummaryWriter:
    """What an earlier run of this name wrote from `first_step` on is hidden."""
    return SummaryWriter(work / "tensorboard" / name, purge_step=first_step, flush_secs=20)


def add_sheet(run: SummaryWriter, name: str, sheet: Image.Image, step: int = 0) -> None:
    small = sheet.convert("RGB")
    small.thumbnail((WIDEST, 4 * WIDEST))
    run.add_image(name, np.asarray(small), step, dataformats="HWC")


@contextmanager
def recording_sheets(work: Path) -> Iterator[None]:
    """Each contact sheet that is drawn meanwhile goes to TensorBoard too."""

    def sheets() -> set[tuple[Path, int]]:
        return {(path, path.stat().st_mtime_ns) for path in work.glob("*.png")}

    before = sheets()
    yield
    for path, _ in sorted(sheets() - before):
        with open_run(work, f"sheets/{path.stem}") as run, Image.open(path) as sheet:
            add_sheet(run, path.stem, sheet)
