"""Processes that encode files, for devices that sample faster than one process can encode."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace

from dartide_core.pipelines.animal import Animal
from dartide_core.spec import DartideError


class Exporters:
    def __init__(self, count: int) -> None:
        self._count, self._pool = count, _start(count)

    def encode(self, animals: Iterable[Animal]) -> Iterator[Animal]:
        """The same animals in order, each holding its encoded files."""
        waiting: deque[tuple[Animal, Future[dict[str, bytes]]]] = deque()
        errors: list[Exception] = []
        try:
            for animal in self._until_error(animals, errors):
                waiting.append((animal, self._pool.submit(Animal.binary_files, animal)))
                if len(waiting) > 2 * self._count:
                    yield _encoded(*waiting.popleft())
            while waiting:
                yield _encoded(*waiting.popleft())
        except BrokenProcessPool:
            self._pool = _start(self._count)
            raise DartideError("a process that encodes files ended early") from None
        if errors:
            raise errors[0]

    @staticmethod
    def _until_error(animals: Iterable[Animal], errors: list[Exception]) -> Iterator[Animal]:
        """The animals before an error are still delivered."""
        try:
            yield from animals
        except Exception as error:
            errors.append(error)


def _encoded(animal: Animal, files: Future[dict[str, bytes]]) -> Animal:
    return replace(animal, encoded=files.result())


def _start(count: int) -> ProcessPoolExecutor:
    """Spawned, because a fork would copy CUDA's state and the locks of other threads."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    """The parent handles Ctrl-C, and no exporter outlives it."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
