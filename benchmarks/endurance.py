"""One large batch through `dartide serve`: its rate, its memory, and the answers to other callers.

Sizes come from Linux's /proc.
"""

import gc
import json
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import httpx
import numpy as np
from redis import Redis

import dartide
from benchmarks import interfaces
from benchmarks.faults import quiet_serve
from benchmarks.harness import options, positive, run, seconds, table, verdict
from benchmarks.serving import Server, peak_bytes

MB = 1e6
SINGLES = 40  # on the idle server


class Sample(NamedTuple):
    animals: int
    seconds: float
    api: float  # resident MB,
    worker: float
    redis: float  # and MB of data
    temporary_files: int
    open_files: int


def main() -> bool:
    parser = options(__doc__)
    parser.add_argument("--count", type=positive, default=10_000, help="default: 10000")
    arguments = parser.parse_args()
    model, count = dartide.Model(arguments.model), max(arguments.count, 100)
    requests = ({"species": species} for species in cycle(model.manifest.species))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with quiet_serve("/readyz", folder, model=arguments.model) as service:
            single = partial(interfaces.fetch, service.client, "/generate")
            warming, baseline = list(islice(requests, 64)), list(islice(requests, count // 10))
            interfaces.python(model, warming)
            interfaces.http(service.client, warming)
            pairs = [
                (seconds(lambda r: model.generate(r)[0].glb(), request), seconds(single, request))
                for request in islice(requests, SINGLES)
            ]
            local_rate = len(baseline) / seconds(interfaces.python, model, baseline)
            gc.freeze()  # A long collection here would look like a slow server.
            before = sample(service, folder, 0, 0)
            with repeating(partial(seconds, service.client.get, "/healthz"), 0.2) as health:
                rows = list(islice(requests, count))
                job, samples, behind = batch(service, folder, rows, partial(single, rows[0]))
                download, growth = archive(service, job)
            peaks = [size / MB for size in peak_bytes(service.process)]
            service.client.delete(f"/jobs/{job['id']}").raise_for_status()
            time.sleep(1)  # Redis frees large keys in the background.
            emptied = sample(service, folder, 0, 0)
    header = "animals", "s", "API, MB", "worker, MB", "Redis, MB", "temporary files", "open files"
    table(header, [[round(figure, 1) for figure in each] for each in samples])
    alone, served = (1000 * median(times) for times in zip(*pairs, strict=True))
    rate = count / samples[-1].seconds
    print(f"The archive took {download:.1f} s more.")
    claims = {
        f"all {count} succeeded": job["progress"]["succeeded"] == count,
        f"{rate:.1f} a second, {rate / local_rate:.0%} of {local_rate:.1f} in process": rate
        >= 0.85 * local_rate,
        f"one animal: {served:.1f} ms served, {alone:.1f} ms in process": served - alone < 20,
        f"one behind the batch: {spread(behind)}": max(behind) < 2,
        f"/healthz: {spread(health.result())}": max(health.result()) < 0.1,
        f"the archive added {growth:.1f} MB to the API": growth < 20,
        f"peaks: API {peaks[0]:.0f} MB, worker {peaks[1]:.0f} MB": peaks[0] < 150
        and peaks[1] < 1500,
    }
    claims |= levelling(samples, before, emptied)
    return sum(verdict(claim, met) for claim, met in claims.items()) == len(claims)


def batch(
    service: Server, folder: Path, rows: list[dict[str, str]], single: Callable[[], None]
) -> tuple[dict[str, Any], list[Sample], list[float]]:
    """The ended job, a sample at each tenth, and the seconds of single requests in the middle."""
    sheet = "\n".join(["name,species", *(f"a{n},{row['species']}" for n, row in enumerate(rows))])
    start = time.perf_counter()
    job = service.client.post("/batches", content=sheet).raise_for_status().json()
    samples = [sample(service, folder, 0, time.perf_counter() - start)]
    behind: list[Future[float]] = []

    def late_single(delay: float) -> float:
        time.sleep(delay)  # An event marks the start of a pass. Any moment of one must do.
        return seconds(single)

    with ThreadPoolExecutor(1) as caller:
        for job in events(service.client, f"/jobs/{job['id']}/events"):  # noqa: B020
            made = job["progress"]["succeeded"] + job["progress"]["failed"]
            if made >= len(samples) * len(rows) / 10 or job["ended_at"]:
                samples.append(sample(service, folder, made, time.perf_counter() - start))
                if len(samples) <= 8:
                    behind += [caller.submit(late_single, delay) for delay in (0.02, 1.3, 1.7)]
    return job, samples, [each.result() for each in behind]


def events(client: httpx.Client, path: str) -> Iterator[dict[str, Any]]:
    with client.stream("GET", path) as answer:
        for line in answer.raise_for_status().iter_lines():
            if line.startswith("data: "):
                yield json.loads(line.removeprefix("data: "))


def sample(service: Server, folder: Path, animals: int, elapsed: float) -> Sample:
    """`folder` is both the server's data folder and its place for temporary files."""
    (worker,) = (each for each in service.process.children() if "worker" in each.cmdline())
    with Redis(unix_socket_path=(folder / "redis" / "socket.txt").read_text()) as redis:
        held = redis.info("memory")["used_memory"] / MB
    temporary = sum(p.suffix != ".glb" and not p.is_dir() for p in folder.rglob("*"))
    api_size, worker_size = (each.memory_info().rss / MB for each in (service.process, worker))
    opened = service.process.num_fds() + worker.num_fds()
    return Sample(animals, elapsed, api_size, worker_size, held, temporary, opened)


def archive(service: Server, job: dict[str, Any]) -> tuple[float, float]:
    """Its seconds, and the most MB that the API gained meanwhile."""
    before = service.process.memory_info().rss
    with repeating(lambda: service.process.memory_info().rss, 0.05) as sizes:
        elapsed = seconds(interfaces.archive, service.client, job)
    return elapsed, (max(sizes.result()) - before) / MB


def levelling(samples: list[Sample], before: Sample, emptied: Sample) -> dict[str, bool]:
    animals, elapsed, api, worker, redis, temporary, opened = np.array(samples).T
    first, last = (np.diff(animals) / np.diff(elapsed))[[0, -1]]
    half = len(samples) // 2
    api, worker, temporary, opened = (
        (figures[:half].max(), figures[half:].max()) for figures in (api, worker, temporary, opened)
    )
    record = 1000 * (redis[-1] - emptied.redis) / animals[-1]
    return {
        f"the last tenth ran at {last:.1f} a second, the first at {first:.1f}": last >= 0.9 * first,
        "memory grew under 10% from the first half to the second": all(
            late <= 1.1 * early for early, late in (api, worker)
        ),
        "temporary and open files levelled off": all(
            late <= early + 8  # A worker writes that many at once.
            for early, late in (temporary, opened)
        ),
        f"Redis kept {record:.1f} kB an animal, and {emptied.redis:.1f} MB after the delete": (
            emptied.redis <= before.redis + 1
        ),
    }


def spread(times: list[float]) -> str:
    return f"median {1000 * median(times):.0f} ms, worst {1000 * max(times):.0f} ms of {len(times)}"


@contextmanager
def repeating(measure: Callable[[], float], pause: float) -> Iterator[Future[list[float]]]:
    """Measure again and again on a thread. The figures are ready after the block."""
    done = threading.Event()

    def repeat() -> list[float]:
        figures = [measure()]
        while not done.wait(pause):
            figures.append(measure())
        return figures

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(repeat)
        finally:
            done.set()


if __name__ == "__main__":
    run(main)
