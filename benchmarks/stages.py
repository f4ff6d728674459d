"""Where an animal's time goes, and how near each stage comes to the machine's arithmetic."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from threading import Lock
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode

import dartide
from benchmarks.harness import seconds, table
from dartide_core.detail import Seams
from dartide_core.pipelines import Animal, Generator, lanes
from dartide_core.pipelines import generator as pipeline
from dartide_core.spec import Recipe

REST = "inspection, measures, writing to disk and the rest"

Meter = Callable[[Callable[[float], None]], AbstractContextManager[None]]  # It reports an amount.


def report(generator: Generator, recipes: list[Recipe]) -> None:
    """The generator must keep no samples, since the recipes are made twice."""
    start = time.process_time()
    spent = by_stage(generator, recipes, core_seconds)
    whole = (time.process_time() - start) / len(recipes)
    flop, rate = by_stage(generator, recipes[:2], operations), lanes.submit(matmul_rate).result()
    spent |= {REST: whole - sum(spent.values()), "total": whole}
    flop |= {REST: 0, "total": sum(flop.values())}
    rows = [
        (name, f"{1000 * took:.1f}", f"{flop[name] / 1e9:.2f}", f"{flop[name] / took / rate:.0%}")
        for name, took in spent.items()
    ]
    share = f"share of one core's {rate / 1e9:.0f} GFLOP/s in fp32"
    table(["stage, batched", "core ms an animal", "GFLOP", share], rows)


def by_stage(generator: Generator, recipes: list[Recipe], meter: Meter) -> dict[str, float]:
    """The meter's amount for one animal."""
    model, manifest = generator.model, generator.manifest
    stages = {
        "G_features, for shape and pose": (model.features, "sample"),
        "decoder": (model.decoder, "forward"),
        "planting the pose": (pipeline, "plant_pose"),
        "skinning": (pipeline, "skin"),
        "motion: three clips": (generator, "motions"),
        "G_texture": (
            getattr(model, model.texture_for(manifest.guidance, manifest.steps)),
            "sample",
        ),
        "upscaler and slide": (model.upscaler, "paint"),
        "stitching seams": (Seams, "stitch"),
        "JPEG and GLB": (Animal, "glb"),
    }
    amounts, lock = dict.fromkeys(stages, 0.0), Lock()

    def metered(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def add(amount: float) -> None:
            with lock:
                amounts[stage] += amount / len(recipes)

        def call(*arguments: Any, **keywords: Any) -> Any:
            with meter(add):
                return function(*arguments, **keywords)

        return call

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for stage, (owner, name) in stages.items():
            stack.enter_context(patch.object(owner, name, metered(stage, getattr(owner, name))))
        dartide.save(generator.stream(recipes), folder)
    return amounts


@contextmanager
def core_seconds(add: Callable[[float], None]) -> Iterator[None]:
    start = time.thread_time()
    yield
    add(time.thread_time() - start)


_counting = Lock()  # The counter hooks every module in the process.


@contextmanager
def operations(add: Callable[[float], None]) -> Iterator[None]:
    with _counting, FlopCounterMode(display=False) as counter:
        yield
    add(counter.get_total_flops())


def matmul_rate(size: int = 1024) -> float:
    matrix = torch.randn(size, size)
    spent: list[float] = []
    for _ in range(8):
        with core_seconds(spent.append):
            torch.mm(matrix, matrix)
    return 2 * size**3 / min(spent)


def cost_of_clips(generator: Generator, recipes: list[Recipe], rounds: int = 4) -> float:
    """As a share of the time without them. The two kinds take turns, so that drift cancels."""

    def save(batch: list[Recipe]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            dartide.save(generator.stream(batch), folder)

    still, spent = [r.model_copy(update={"clips": ()}) for r in recipes], Counter[bool]()
    for batch in (recipes, still, still, recipes) * (rounds // 2):
        spent[batch is recipes] += round(1e6 * seconds(save, batch))
    return spent[True] / spent[False] - 1
