"""SIGKILL the worker, the API and Redis at random while `dartide serve` makes a batch.

Killing the API ends its children too, and then this script starts `serve` again on the same data.
A small job is sent at the moment of each kill, and sent again until it is answered.
"""

import io
import json
import random
import socket
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.harness import options, positive, run, table, verdict
from benchmarks.serving import Server, server
from dartide_common.settings import PREFIX
from dartide_core.gltf.buffer import read_document
from dartide_core.spec import DartideError, read_manifest

VICTIMS = "worker", "api", "redis"
RESUME_SECONDS = 20
SMALL_JOB = 4  # animals
_PATIENCE = 300  # seconds


def quiet_serve(ready: str, data: Path, **settings: object) -> AbstractContextManager[Server]:
    """It logs only errors, and keeps its temporary files in its data folder too."""
    settings = {"data": data, "port": 0, "log_level": "error"} | settings
    variables = {f"{PREFIX}{name.upper()}": str(value) for name, value in settings.items()}
    command = [sys.executable, "-m", "dartide", "serve"]
    return server(command, ready, variables | {"TMPDIR": str(data)})


class Service:
    def __init__(self, model: Path, data: Path, lease: float) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._serve = partial(
            quiet_serve, "/healthz", data, model=model, port=port, lease_seconds=lease
        )
        self._stack = ExitStack()
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
        self._start()

    def kill(self, victim: str) -> None:
        if victim == "api":
            self._process.kill()
            self._start()
        else:
            children = self._process.children()
            (found,) = (p for p in children if ("worker" in p.cmdline()) == (victim == "worker"))
            found.kill()

    def insist(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if (answer := self.client.request(method, path, **arguments)).status_code != 503:
                    return answer.raise_for_status()
            time.sleep(0.05)
        raise DartideError(f"{method} {path} had no answer in {_PATIENCE} s")

    def submit(self, rows: list[dict[str, Any]]) -> str:
        once = {"Idempotency-Key": f"from-{rows[0]['seed']}"}
        return self.insist("POST", "/batches", json=rows, headers=once).json()["id"]

    def jobs(self) -> list[dict[str, Any]]:
        return self.insist("GET", "/jobs?limit=1000").json()["jobs"]

    def ended(self) -> int:
        """Animals, over all jobs."""
        return sum(job["progress"]["succeeded"] + job["progress"]["failed"] for job in self.jobs())

    def reach(self, count: int) -> None:
        deadline = time.monotonic() + _PATIENCE
        while self.ended() < count:
            if time.monotonic() > deadline:
                raise DartideError(f"the work stopped at {self.ended()} animals")
            time.sleep(0.05)

    def close(self) -> None:
        self._stack.close()
        self.client.close()

    def _start(self) -> None:
        self._stack.close()
        started = self._stack.enter_context(self._serve())
        self._process: psutil.Process = started.process


def main() -> bool:
    parser = options(__doc__)
    parser.add_argument("--count", type=positive, default=2000, help="animals (default: 2000)")
    parser.add_argument("--kills", type=positive, default=30, help="default: 30")
    parser.add_argument("--lease", type=float, default=10, help="seconds (default: the server's)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the kills")
    arguments = parser.parse_args()
    if arguments.count < 2 * SMALL_JOB * arguments.kills:
        parser.error(f"--count should be at least {2 * SMALL_JOB} for each kill")
    species = cycle(read_manifest(arguments.model).species)
    rows = [{"species": next(species), "seed": n, "name": str(n)} for n in range(arguments.count)]
    with (
        tempfile.TemporaryDirectory() as data,
        closing(Service(arguments.model, Path(data), arguments.lease)) as service,
    ):
        pauses = storm(service, rows, arguments.kills, random.Random(arguments.seed))
        jobs = service.jobs()
        arrived = Counter(seed for job in jobs for seed in whole_animals(service.insist, job))
        stored = len(list(Path(data).glob("files/*/*.glb")))
    print(f"{len(rows)} animals, {arguments.kills} kills, seed {arguments.seed}")
    figures = [(v, len(s), f"{sum(s) / len(s):.1f}", f"{max(s):.1f}") for v, s in pauses.items()]
    table(["killed", "times", "mean pause, s", "longest, s"], figures)
    once = arrived == Counter(range(len(rows))) and stored == len(rows)
    longest = max(map(max, pauses.values()))
    return all(
        [
            verdict(f"each animal arrived once and whole: {arrived.total()} of {len(rows)}", once),
            verdict(f"no job was accepted twice: {len(jobs)}", len(jobs) == 1 + arguments.kills),
            verdict(f"work resumed within {RESUME_SECONDS} s", longest <= RESUME_SECONDS),
        ]
    )


def storm(
    service: Service, rows: list[dict[str, Any]], kills: int, chance: random.Random
) -> dict[str, list[float]]:
    """For each kind of victim, the seconds from each kill until another animal was finished."""
    sent = len(rows) - SMALL_JOB * kills
    victims = chance.sample(list(islice(cycle(VICTIMS), kills)), kills)
    moments = sorted(chance.randrange(1, 2 * sent // 3) for _ in victims)
    pauses: dict[str, list[float]] = {}
    service.submit(rows[:sent])
    with ThreadPoolExecutor(1) as caller:
        for victim, moment in zip(victims, moments, strict=True):
            service.reach(moment)
            time.sleep(chance.uniform(0, 0.5))  # into the middle of a pass
            sending = caller.submit(service.submit, rows[sent : sent + SMALL_JOB])
            sent += SMALL_JOB
            time.sleep(chance.uniform(0, 0.01))
            start = time.monotonic()
            service.kill(victim)
            service.reach(min(service.ended() + 1, sent))
            pauses.setdefault(victim, []).append(time.monotonic() - start)
            sending.result()
    service.reach(len(rows))
    return pauses


def whole_animals(ask: Callable[..., httpx.Response], job: dict[str, Any]) -> Iterator[int]:
    """The seed in each of a job's files that is as long as it says, and has that seed's name."""
    with zipfile.ZipFile(io.BytesIO(ask("GET", f"/jobs/{job['id']}/archive").content)) as archive:
        for entry in json.loads(archive.read("manifest.json"))["animals"]:
            glb = archive.read(entry["files"]["glb"])
            seed = read_document(glb)["asset"]["extras"]["recipe"]["seed"]
            if int.from_bytes(glb[8:12], "little") == len(glb) and entry["name"] == str(seed):
                yield seed


if __name__ == "__main__":
    run(main)
