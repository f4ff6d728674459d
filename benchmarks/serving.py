"""Servers on this machine for the speed benchmark, and their peak memory from Linux's /proc."""

import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from dartide.child import child
from dartide_common.settings import PREFIX
from dartide_core.spec import DartideError

_PATIENCE = 300  # seconds


class Server(NamedTuple):
    client: httpx.Client
    process: psutil.Process


@contextmanager
def server(command: Sequence[str], ready: str, variables: Mapping[str, str]) -> Iterator[Server]:
    """Run a command until its own port answers 200 at the path `ready`."""
    defaults = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    deadline = time.monotonic() + _PATIENCE
    with (
        ExitStack() as last,
        child(command, defaults | dict(variables)) as started,
        httpx.Client(timeout=_PATIENCE + 10, trust_env=False) as client,
    ):
        last.callback(_end_group, started.pid)
        process = psutil.Process(started.pid)
        while not _is_ready(process, client, ready):
            if started.poll() is not None or time.monotonic() > deadline:
                raise DartideError(f"`{' '.join(command[1:])}` did not start")
            time.sleep(0.1)
        try:
            yield Server(client, process)
        except httpx.HTTPError as error:
            raise DartideError(f"`{' '.join(command[1:])}` failed: {error}") from None


@contextmanager
def dartide_server(model: Path) -> Iterator[Server]:
    command = [sys.executable, "-m", "dartide", "serve", "--port", "0", "--model", str(model)]
    with (
        tempfile.TemporaryDirectory() as data,
        server([*command, "--data", data], "/readyz", {f"{PREFIX}LOG_LEVEL": "warning"}) as running,
    ):
        yield running


def peak_bytes(serve: psutil.Process) -> tuple[int, int]:
    """The greatest resident sizes so far of the API, which is `dartide serve`, and its worker."""
    (worker,) = (each for each in serve.children() if "worker" in each.cmdline())
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in (serve, worker))
    api, peak = (1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", each)[0]) for each in statuses)
    return api, peak


def _end_group(leader: int) -> None:
    """LitServe's workers outlive it."""
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def _is_ready(process: psutil.Process, client: httpx.Client, path: str) -> bool:
    with suppress(httpx.TransportError, psutil.NoSuchProcess):
        for each in process.net_connections("tcp"):
            if each.status == psutil.CONN_LISTEN:
                client.base_url = httpx.URL(f"http://127.0.0.1:{each.laddr.port}")
                return client.get(path).is_success
    return False
