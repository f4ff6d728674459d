"""`dartide serve`: the API in this process, with a worker and Redis as its children."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from redis import RedisError

from dartide.child import child
from dartide.embedded_redis import embedded_redis
from dartide_api.server import Server, listen, shorten_pauses
from dartide_common.connection import worker_name
from dartide_common.logs import start_logging
from dartide_common.queue import Queue
from dartide_common.settings import Settings
from dartide_core.spec import DartideError, read_manifest

_CHECK_SECONDS = 0.2

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    """Serve until a signal arrives. Then the API ends first, the worker next and Redis last."""
    start_logging(settings)
    manifest = read_manifest(settings.model)
    received = _catch_signals()
    with listen(settings) as listener, ExitStack() as stack:
        redis = None
        if settings.redis_url is None:
            redis = stack.enter_context(embedded_redis(settings.data / "redis"))
            settings = settings.model_copy(update={"redis_url": redis.url})
            log.info("Data is kept in %s, and Redis is at %s", settings.data, redis.url)
        server = Server(settings, manifest)
        shorten_pauses()
        worker = stack.enter_context(closing(_Worker(settings, server.queue)))
        api = stack.enter_context(_serving(server, listener))
        while not received:
            if not api.is_alive():
                raise DartideError("the API stopped; start again to resume the queued jobs")
            if redis and redis.process.poll() is not None:
                log.warning("Redis stopped; starting it again")
                redis.start()
            worker.keep_alive()
            time.sleep(_CHECK_SECONDS)


class _Worker:
    """Replaced when it dies or falls silent."""

    def __init__(self, settings: Settings, queue: Queue) -> None:
        self._settings, self._queue = settings, queue
        self._stack = ExitStack()
        self._has_worked = False
        self._missed: int | None = None  # checks in a row that it has missed, once it is ready
        self._start()

    def keep_alive(self) -> None:
        if (code := self._process.poll()) is not None:
            if code > 0 and not self._has_worked:  # It has said why, and would only say so again.
                raise DartideError("the worker stopped; start again to resume the queued jobs")
            log.warning("The worker stopped; starting another")
            self._start()
        with suppress(RedisError):
            if worker_name(self._process.pid) in self._queue.workers():
                self._has_worked, self._missed = True, 0
            elif self._missed is not None:
                self._missed += 1
        if (self._missed or 0) * _CHECK_SECONDS > self._settings.lease_seconds:
            log.warning("The worker has fallen silent; ending it")
            self._process.kill()

    def close(self) -> None:
        self._stack.close()

    def _start(self) -> None:
        self._stack.close()
        command = [sys.executable, "-P", "-m", "dartide", "worker"]
        environment = os.environ | self._settings.environment()
        self._process = self._stack.enter_context(child(command, environment))
        self._missed = None


def _catch_signals() -> list[int]:
    received: list[int] = []
    for number in signal.Signals:
        # A hang-up stays ignored under nohup.
        hangup = number.name == "SIGHUP" and signal.getsignal(number) != signal.SIG_IGN
        if hangup or number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, frame: received.append(number))
    return received


@contextmanager
def _serving(server: Server, listener: socket.socket) -> Iterator[threading.Thread]:
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()
