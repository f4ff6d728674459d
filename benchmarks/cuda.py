"""Check that a GPU gives the CPU's animals, and time it."""

import os
from functools import partial

import numpy as np
import torch

import dartide
from benchmarks import interfaces
from benchmarks.harness import options, positive, run, verdict
from benchmarks.speed import by_count, requests
from dartide_core.pipelines import Animal
from dartide_core.spec import DartideError

VERTICES, TEXELS = 0.5, 4  # on another device: % of the bounding diagonal, and 255ths on average
RATE, ALONE_SECONDS = 200, 0.03  # for an H100


def main() -> bool:
    parser = options(__doc__)
    add, spare = parser.add_argument, min(max((os.cpu_count() or 1) // 2, 1), 8)
    add("--device", default="cuda", help="default: cuda")
    add("--exporters", type=int, default=spare, help=f"processes that encode (default: {spare})")
    add("--many", type=positive, default=4000, help="animals in the largest run (default: 4000)")
    add("--some", type=positive, default=32, help="animals to compare (default: 32)")
    add("--repeats", type=positive, default=10, help="of each short timing (default: 10)")
    given = parser.parse_args()
    on_gpu = torch.device(given.device).type == "cuda"
    if on_gpu and not torch.cuda.is_available():
        raise DartideError(f"torch {torch.__version__} finds no CUDA device")
    print(torch.cuda.get_device_name(given.device) if on_gpu else given.device, torch.__version__)
    model = dartide.Model(given.model, given.device, exporters=given.exporters)
    herd, manifest = partial(requests, model.manifest), model.manifest

    edits = {each.factor: each.name for each in manifest.directions if each.species is None}
    unusual: list[interfaces.Request] = [
        {"guidance": 3},
        {"edits": dict.fromkeys(edits.values(), 0.5)},
    ]
    recipes = model.recipes([*herd(given.some), *(herd(1)[0] | each for each in unusual)])
    reference = dartide.Model(given.model, "cpu", half=False)
    pairs = zip(*(m.engines.mesh.stream(recipes) for m in (model, reference)), strict=True)
    vertices, texels = np.max([differences(*pair) for pair in pairs], axis=0)
    one, _, each = by_count(partial(interfaces.python, model), herd, given)
    met = [
        verdict(f"vertices within {vertices:.3f}% of the CPU's ({VERTICES})", vertices <= VERTICES),
        verdict(f"texels within {texels:.2f}/255 of the CPU's ({TEXELS})", texels <= TEXELS),
        verdict(f"{1 / each:.0f} animals a second (at least {RATE})", 1 / each >= RATE),
        verdict(f"{1000 * one:.1f} ms for one ({1000 * ALONE_SECONDS:g})", one <= ALONE_SECONDS),
    ]
    return all(met)


def differences(ours: Animal, theirs: Animal) -> tuple[float, float]:
    """In the units of VERTICES and TEXELS."""
    points = [np.vstack([animal.body.vertices, animal.posed]) for animal in (ours, theirs)]
    apart = np.linalg.norm(points[0] - points[1], axis=1).max()
    diagonal = np.linalg.norm(np.ptp(theirs.body.vertices, axis=0))
    return float(100 * apart / diagonal), float(np.abs(ours.coat.astype(int) - theirs.coat).mean())


if __name__ == "__main__":
    run(main)
