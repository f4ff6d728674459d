"""The NPCD poster's finding: how alike one object's features are when fitted from other seeds."""

import tempfile
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.harness import options, positive, run, table, verdict
from dartide_core.pipelines.points import PointsPipeline
from dartide_core.points.cloud import SHAPE
from dartide_core.points.field import TINT
from dartide_core.spec.manifest import folder_of
from dartide_training.points.autodecoder import FitSettings, fit
from dartide_training.points.library import check_library, prepare
from dartide_training.points.settings import PointsPreset

OBJECTS, SEEDS = 3, 3
USUAL = FitSettings(least_steps=1)
SETTINGS = {  # each with the poster's figure
    "random": (replace(USUAL, first_spread=1, tv=0, kl=0), 0.03),
    "zero": (replace(USUAL, tv=0, kl=0), 0.77),
    "zero, with TV and KL": (USUAL, 0.95),
}


def main() -> bool:
    parser = options(__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--visits", type=positive, default=USUAL.visits, help="steps of each fit")
    given = parser.parse_args()
    pipeline = PointsPipeline(folder_of("points", given.model))
    entries = list(check_library(given.library).values())
    preset = PointsPreset(points=pipeline.denoiser.config.shape[1], coats=1)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        files = prepare(entries[:: max(len(entries) // OBJECTS, 1)][:OBJECTS], preset, work)

        def features(settings: FitSettings, seed: int) -> Tensor:  # [objects, M, D]
            own = replace(settings, seed=seed, visits=given.visits)
            fitted = fit(pipeline.field, files, own, work, torch.device("cpu"))
            return torch.stack([fitted.cloud(n).values[:, SHAPE:] for n in range(len(files))])

        found = []
        for settings, _ in SETTINGS.values():
            pairs = combinations([features(settings, seed).detach() for seed in range(SEEDS)], 2)
            first, second = map(torch.stack, zip(*pairs, strict=True))
            parts = (first[..., TINT:], second[..., TINT:]), (first, second)
            found.append([float(torch.cosine_similarity(*part, -1).mean()) for part in parts])
    pairs_shown = zip(SETTINGS.items(), found, strict=True)
    rows = [
        (name, *(f"{x:.2f}" for x in ours), poster) for (name, (_, poster)), ours in pairs_shown
    ]
    table(["initial features", "those that F reads", "with the tints", "the poster's"], rows)
    random, zero, regular = (own for own, _ in found)  # The poster has no tints.
    met = [
        verdict("near zero from random features (under 0.15)", abs(random) < 0.15),
        verdict("much higher from zero (by 0.4)", zero > random + 0.4),
        verdict("higher again with TV and KL", regular > zero),
    ]
    return all(met)


if __name__ == "__main__":
    run(main)
