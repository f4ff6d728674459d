"""Fit bodies as they are, and as Blender exports them under other conventions."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import run, table, verdict
from benchmarks.outside import BLENDER_PYTHON
from dartide_core.mesh.raster import Floats
from dartide_training.geometry.assembly import halves
from dartide_training.geometry.source import Source
from dartide_training.importing.notes import BodyNotes

TOLERANCE = 0.01  # of the diagonal, for every vertex


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="GLB")
    rows = [
        (path.stem, name, gap)
        for path in parser.parse_args().files
        for name, gap in departures(path).items()
    ]
    table(["body", "export", "farthest vertex"], [(*row, f"{gap:.3%}") for *row, gap in rows])
    worst = max(gap for *_, gap in rows)
    return verdict(f"fits differ by {worst:.3%} at most ({TOLERANCE:.0%})", worst <= TOLERANCE)


def departures(path: Path) -> dict[str, float]:
    """For each export, how far its fit is from the original's, as a share of the diagonal."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, script = Path(scratch), Path(__file__).with_name("reexport.py")
        subprocess.run([BLENDER_PYTHON, script, path, folder], check=True, capture_output=True)
        original = _in_metres(path, folder)
        diagonal = np.linalg.norm(np.ptp(original, axis=0))
        gaps = {file.stem: _in_metres(file, folder) - original for file in folder.glob("*.glb")}
    return {name: float(np.linalg.norm(gap, axis=1).max() / diagonal) for name, gap in gaps.items()}


def _in_metres(path: Path, work: Path) -> Floats:
    source = Source(path, BodyNotes())
    return halves().whole(source.fit(work)) * source.target.scale


if __name__ == "__main__":
    run(main)
