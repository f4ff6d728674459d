"""Threads that each run torch on one core.

The networks are too small to share one operation between cores well. Whole tasks side by side keep
every core busy, and overlap the caller's encoding too.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Result = TypeVar("Result")

_starting = threading.Lock()


def count() -> int:
    """As many as torch would use, so OMP_NUM_THREADS and `torch.set_num_threads` still rule."""
    with _starting:
        return torch.get_num_threads()


def submit(task: Callable[..., Result], *arguments: object) -> Future[Result]:
    """Tasks start in order, and none may wait for another."""
    with _starting:
        pool = _pool(os.getpid(), torch.get_num_threads())
    return pool.submit(torch.inference_mode()(task), *arguments)


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One for each process, since a fork copies no threads."""
    pool, ready = ThreadPoolExecutor(threads, "dartide"), threading.Barrier(threads)
    turn = threading.Lock()

    def narrow() -> None:
        with turn:
            torch.get_num_threads()  # A thread's first call adopts the process's count.
            torch.set_num_threads(1)
        ready.wait()  # So each thread takes exactly one of these tasks.

    try:
        for started in [pool.submit(narrow) for _ in range(threads)]:
            started.result()
    finally:
        ready.abort()  # After an interrupt, no thread may be left waiting.
        torch.set_num_threads(threads)  # The threads also set the count that new ones adopt.
    return pool
