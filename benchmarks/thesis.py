"""The cost of the thesis's two networks, on the library that the thesis was built on."""

import importlib
import importlib.util
import site
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.harness import seconds
from dartide_core.spec import DartideError

RIVALS = Path(sys.prefix, "rivals")  # where docs/speed.md installs benchmarks/rivals.txt
LIBRARY = "denoising_diffusion_pytorch"
CLASSES = 16
# 100 and 50 DDIM steps, each with a conditional and an unconditional pass.
PASSES = {"G_features": 200, "G_texture": 100}


@torch.inference_mode()
def seconds_an_animal(batch: int, timed: int) -> dict[str, float]:
    """For each network: the median of `timed` passes after a warm-up, times its count of passes."""
    times, labels = torch.randint(1000, (batch,)), torch.randint(CLASSES, (batch,))
    # The library has no 1D network with classes. This one lacks only their embedding.
    line = _module(f"{LIBRARY}_1d").Unet1D(128, dim_mults=(1, 2, 4, 8), channels=1)
    square = _module("classifier_free_guidance").Unet(128, CLASSES, 0.0, dim_mults=(1, 2, 4))
    passes: dict[str, Callable[[], object]] = {
        "G_features": partial(line.eval(), torch.randn(batch, 1, 512), times),
        "G_texture": partial(square.eval(), torch.randn(batch, 3, 64, 64), times, labels),
    }
    spent = {name: [seconds(one) for _ in range(1 + timed)][1:] for name, one in passes.items()}
    return {name: PASSES[name] * statistics.median(spent[name]) / batch for name in PASSES}


def _module(name: str) -> Any:
    """The package's own __init__ is not run: it needs torchvision, for training alone."""
    site.addsitedir(str(RIVALS))
    if not (spec := importlib.util.find_spec(LIBRARY)):
        raise DartideError(f"{RIVALS} lacks {LIBRARY}: see docs/speed.md for the command")
    sys.modules.setdefault(LIBRARY, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{LIBRARY}.{name}")
