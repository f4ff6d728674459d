"""The sweep over class dropout and guidance (thesis section 5.1.2)."""

import itertools
import json
import math
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.spec.fields import Guidance
from dartide_core.spec.files import write_atomically
from dartide_training.loop import Share
from dartide_training.stopping import Verdict


@dataclass(frozen=True)
class Sweep:
    """The defaults are the thesis's grid."""

    dropouts: Annotated[tuple[Share, ...], Field(min_length=1)] = (0.1, 0.3, 0.5)
    guidances: tuple[Guidance, ...] = (0.5, 3.0)
    seeds: PositiveInt = 3


def sweep(
    grid: Sweep,
    fit: Callable[[float, int], Denoiser],  # for a dropout and a seed
    judge: Callable[[Denoiser, float], Verdict],  # at a strength of guidance
    guidance: float,
    table: Path,
) -> Denoiser:
    """The network that is best at `guidance`. Every score goes into the table, a JSON file.

    The thesis trains again for each strength. Training never sees it, so here one run serves all.
    """
    scores: dict[tuple[float, float], list[float]] = {}
    best, least, kept = None, math.inf, {}
    for dropout, seed in itertools.product(dict.fromkeys(grid.dropouts), range(grid.seeds)):
        model = fit(dropout, seed)
        for omega in dict.fromkeys([*grid.guidances, guidance]):
            measure, score, _ = judge(model, omega)
            scores.setdefault((dropout, omega), []).append(score)
            if omega == guidance and (best is None or score < least):
                best, least, kept = model, score, {"dropout": dropout, "seed": seed}
    assert best is not None
    cells = [{"dropout": p, "guidance": omega, "scores": s} for (p, omega), s in scores.items()]
    content = {"format": 1, "measure": measure, "kept": kept, "cells": cells}
    write_atomically(table, f"{json.dumps(content, indent=2)}\n".encode())
    for (dropout, omega), own in scores.items():
        figure = f"{statistics.fmean(own):.4g} ({min(own):.4g} to {max(own):.4g})"
        print(f"{measure} at dropout {dropout:g}, guidance {omega:g}: {figure}", file=sys.stderr)
    return best
