"""Making one batch of animals, so that a bad one fails alone and a large one still fits."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import torch

from dartide_common.jobs import Slot, stored_name
from dartide_common.logs import about
from dartide_common.queue import Outcome
from dartide_core.engines import Engines
from dartide_core.mesh.obj import zipped
from dartide_core.pipelines.product import Product
from dartide_core.spec import BrokenAnimal, DartideError, Output, RequestError
from dartide_worker.attachments import Attachments, Put

_WRITERS = 8  # Each mostly waits, for a disk or a network.
_CALM_BATCHES = 100  # After this many, a halved size doubles again: the shortage may have passed.

log = logging.getLogger(__name__)


class Maker:
    def __init__(
        self,
        engines: Engines,
        attachments: Attachments,
        put: Put,
        size: int,
        advanced: Callable[[], None],
    ) -> None:
        self._engines, self._attachments = engines, attachments
        self._put, self._advanced = put, advanced
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._largest = self.size = size
        self._calm = 0
        self.counts: dict[str, float] = defaultdict(float)  # for the metrics

    def make(self, slots: Sequence[Slot]) -> list[Outcome]:
        """One outcome for each animal, with its files stored.

        What is left of a batch that raises is halved, until the cause is alone.
        """
        outcomes: list[Outcome] = []
        writes: list[Future[object]] = []
        # A picture goes alone, and last: it is slow, and often refused.
        groups = deque([[s for s in slots if not s.hints], *([s] for s in slots if s.hints)])
        while groups:
            group, before = groups.popleft(), len(outcomes)
            if not group:
                continue
            if len(group) > self.size:
                groups.extendleft([group[self.size :], group[: self.size]])
                continue
            try:
                outcomes += self._made(group, writes)  # Keeps those yielded before an error.
            except Exception as error:
                left = group[len(outcomes) - before :]
                if _is_out_of_memory(error):
                    self._shrink(len(group))
                if len(group) == 1:
                    outcomes.append(_failed(group[0], error))
                else:
                    half = len(left) // 2
                    groups.extendleft([left[half:], left[:half]])
        with self._timed("store"):
            for write in writes:
                write.result()
        return outcomes

    def _made(self, slots: list[Slot], writes: list[Future[object]]) -> Iterator[Outcome]:
        self.counts[f"batch_size:{len(slots)}"] += 1
        self._advanced()
        with self._timed("generate"):
            ready = [self._attachments.ready(slot) for slot in slots]
            inputs = {name: content for each in ready for name, content in each.inputs.items()}
            animals = self._engines.stream([each.slot.recipe for each in ready], None, inputs)
        for slot, _, notices in ready:
            with self._timed("generate"):
                animal = next(animals)
            with self._timed("export"):
                files = {o: _file(animal, slot.name, o) for o in slot.recipe.outputs()}
                for output, content in files.items():
                    name = stored_name(slot.index, output)
                    writes.append(self._writers.submit(self._put, slot.job_id, name, content))
                asset = slot.asset(animal.measures.model_copy(update={"notices": notices}))
            self._advanced()
            yield Outcome(slot.job_id, asset)
        self._calm += 1
        if self._calm % _CALM_BATCHES == 0:
            self.size = min(2 * self.size, self._largest)

    def _shrink(self, tried: int) -> None:
        """An animal that does not fit alone was the cause, and others need not pay for it."""
        self.size, self._calm = tried // 2 or self._largest, 0
        self.counts["out_of_memory"] += 1
        log.warning("Out of memory with %d animals; batches now hold %d", tried, self.size)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.counts[f"stage_seconds:{stage}"] += time.perf_counter() - start


def _file(animal: Product, name: str, output: Output) -> bytes:
    """An OBJ names its material and image, so it must know what it is called."""
    if output.format == "obj" and name != animal.recipe.name:
        return zipped(animal.obj(name, output.level))
    return animal.file(output)


def _is_out_of_memory(error: Exception) -> bool:
    # On the CPU, torch raises a plain RuntimeError.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "CPUAllocator" in str(error)


def _failed(slot: Slot, error: Exception) -> Outcome:
    expected = isinstance(error, DartideError)
    message = f"the worker met a {type(error).__name__}; its log has the details"
    if expected:
        message = str(error)
    elif _is_out_of_memory(error):
        message = "it does not fit in the worker's memory, even alone"
    extra = about(slot.job_id, index=slot.index)
    log.error("Animal %d failed: %s", slot.index, message, exc_info=not expected, extra=extra)
    reason = "inspection" if isinstance(error, BrokenAnimal) else "error"
    field = error.field if isinstance(error, RequestError) else None
    return Outcome(slot.job_id, slot.failure(message, field), f"failures:{reason}")
