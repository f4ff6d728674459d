import runpy

import pytest

from benchmarks.procedure import launch, losses

# A table of patterns makes some gradients sparse, and three rows part unevenly.
SCRIPT = """
import sys, torch
from pathlib import Path
from dartide_core.diffusion.denoiser import DenoiserConfig
from dartide_core.networks.positions import Look
from dartide_training import processes
from dartide_training.denoiser import DenoiserSettings, train_denoiser
from dartide_training.loop import LoopSettings
from dartide_training.presets import PRESETS

def work(folder):
    texture = PRESETS["tiny"].coats.texture
    looks = tuple(Look(0, pattern) for pattern in range(4))
    config = DenoiserConfig((2, 16, 16), (0,), texture.size, "x0", looks=looks)
    for rows in 3, 1:
        def draw(generator):
            labels = torch.randint(4, (rows,), generator=generator)
            noise = torch.randn(rows, *config.shape, generator=generator)
            return labels[:, None, None, None] + noise, labels
        settings = DenoiserSettings(LoopSettings(8, 0.01, (("patterns", 0.1),)))
        train_denoiser(config, draw, settings, Path(folder, f"rows{rows}"))

if __name__ == "__main__":
    processes.together(lambda: work(sys.argv[1]))
"""


def test_two_processes_follow_the_losses_of_one(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    runpy.run_path(tmp_path / "script.py")["work"](tmp_path / "one")

    launch(tmp_path / "script.py", tmp_path / "two")

    for name in "rows3", "rows1":
        one, two = (losses(tmp_path / run, name) for run in ("one", "two"))
        assert len(one) == 8
        assert two == pytest.approx(one, rel=1e-3)
