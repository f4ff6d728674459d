"""Time the geometry stages on a tenth of a library and on all of it, each in a new process."""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import run, table, verdict
from dartide_training.library import find_bodies, open_library
from dartide_training.preparation import prepare_library
from dartide_training.presets import PRESETS

SHARE = 10


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="of GLB files, about 50")
    bodies = list(find_bodies(parser.parse_args().library).items())
    rows = []
    for chosen in bodies[::SHARE], bodies:
        with tempfile.TemporaryDirectory() as scratch:
            for (species, variant), path in chosen:
                link = Path(scratch, "library", species, variant + path.suffix)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path.resolve())
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                rows.append(process.submit(_prepare, Path(scratch)).result())
    table(["bodies", "coats", "CPU seconds", "peak MB"], rows)
    library, _, spent, memory = (many / few for few, many in zip(*rows, strict=True))
    claim = f"{library:.1f} times the bodies took {spent:.1f} times the time"
    return verdict(f"{claim} and {memory:.1f} times the memory", max(spent, memory) <= library)


def _prepare(folder: Path) -> tuple[int, int, int, int]:
    start, size = time.process_time(), PRESETS["default"].coat_size
    prepared = prepare_library(open_library(folder / "library"), size, folder / "work")[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000  # Linux counts in kB.
    return len(prepared.names), len(prepared.coats), round(time.process_time() - start), peak


if __name__ == "__main__":
    run(main)
