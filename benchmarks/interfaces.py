"""Each way of asking for animals, as a function from requests to their finished files."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx

import dartide
from dartide_core.spec import DartideError

Request = dict[str, Any]

CALLERS = 64  # at once, so that a batching server always has a full batch waiting


def python(model: dartide.Model, requests: Sequence[Request]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        dartide.save(model.stream(model.recipes(requests)), folder)


def command_line(model: Path, requests: Sequence[Request]) -> None:
    """A new process each time, so start-up counts."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "requests.json")).write_text(json.dumps(requests))
        command("-m", "dartide", "generate", "--request", file, "--model", model, "-o", folder)


def command(*arguments: object) -> None:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise DartideError(f"`python {' '.join(map(str, arguments))}` failed: {done.stderr}")


def http(client: httpx.Client, requests: Sequence[Request]) -> None:
    """Until the caller holds the files: one animal's own, or the archive of a batch."""
    if len(requests) == 1:
        fetch(client, "/generate", requests[0])
    else:
        archive(client, finished(client, "/batches", {"requests": requests}))


def finished(client: httpx.Client, route: str, body: Request) -> dict[str, Any]:
    job = client.post(route, json=body, params={"wait": 300}).raise_for_status().json()
    if job["status"] != "succeeded":
        raise DartideError(f"a job is {job['status']}: {job['failures'][:1]}")
    return job


def fetch(client: httpx.Client, route: str, body: Request) -> None:
    for path in finished(client, route, body)["assets"][0]["files"].values():
        client.get(path).raise_for_status()


def archive(client: httpx.Client, job: dict[str, Any]) -> None:
    with client.stream("GET", f"/jobs/{job['id']}/archive") as answer:
        for _ in answer.raise_for_status().iter_raw():
            pass


def assembly(client: httpx.Client, requests: Sequence[Request]) -> None:
    def ask(request: Request) -> None:
        if not client.post("/predict", json=request).raise_for_status().content.startswith(b"glTF"):
            raise DartideError("the assembly did not answer with a GLB")

    crowd(ask, requests)


def crowd(ask: Callable[[Request], None], requests: Sequence[Request]) -> None:
    """One call for each animal, from many callers."""
    with ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(ask, requests))
