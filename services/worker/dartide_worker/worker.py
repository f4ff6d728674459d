"""A worker: it takes parts of any jobs under a lease, makes them as one batch and records them."""

import faulthandler
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from redis import RedisError

from dartide_common.connection import connect, worker_name
from dartide_common.jobs import Slot
from dartide_common.logs import about, start_logging
from dartide_common.queue import Outcome, Part, Queue
from dartide_common.scripts import PART_SIZE
from dartide_common.settings import Settings
from dartide_common.store import Store, StoreError, open_store
from dartide_core.engines import Engines
from dartide_core.spec import CoatSizes, read_manifest
from dartide_worker.attachments import Attachments
from dartide_worker.batch import Maker

MAX_ATTEMPTS = 3  # on one animal alone, after a worker has died with it in a batch
PASS_SECONDS = 1.0  # A small job may have to wait for one pass, so they are cut to about this.
_PAUSE_SECONDS = 0.5

T = TypeVar("T")

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    """Work until SIGINT or SIGTERM, which let the current batch finish."""
    start_logging(settings)
    redis, store = connect(settings, retries=0), open_store(settings)
    options = settings.model_dump(include={"batch_size", "esrgan", "half", "exporters"})
    manifest, engines = read_manifest(settings.model), Engines(settings.model, **options)
    default = getattr(engines, manifest.engine)  # It loads now, so that a ready worker is warm.
    size = getattr(default, "batch_size", PART_SIZE)
    worker = Worker(Queue(redis, manifest.whole_id), engines, size, store, settings)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: worker.stop())
    worker.serve()


class _Interrupted(BaseException):
    """Told to stop while Redis or the store was away. The leases will run out."""


class Worker:
    def __init__(
        self, queue: Queue, engines: Engines, size: int, store: Store, settings: Settings
    ) -> None:
        self._queue, self._store, self._settings = queue, store, settings
        get, put = partial(self._patiently, store.get), partial(self._patiently, store.put)
        model = read_manifest(settings.model), CoatSizes.read(settings.model, settings.esrgan)
        attachments = Attachments(engines, *model, get, put)
        self._maker = Maker(engines, attachments, put, size, self._postpone_deadline)
        self._name = worker_name(os.getpid())
        self._held: list[Part] = []
        self._affordable = PART_SIZE  # animals in a pass, at the pace of the last
        self._stopping = False
        self._complained_at = float("-inf")
        self._deadline_lock = threading.Lock()

    def serve(self) -> None:
        done = threading.Event()
        keeper = threading.Thread(target=self._keep_leases, args=[done], daemon=True)
        keeper.start()
        log.info("Worker ready, with model %s", self._queue.model_id)
        try:
            with suppress(_Interrupted):
                while not self._stopping:
                    self._step()
        finally:
            faulthandler.cancel_dump_traceback_later()
            done.set()
            keeper.join()
            with suppress(RedisError):
                self._queue.leave(self._name)

    def stop(self) -> None:
        self._stopping = True

    def _step(self) -> None:
        self._postpone_deadline()
        room = min(self._maker.size, self._settings.batch_size or self._affordable)
        self._held = parts = self._patiently(self._queue.take, room, self._settings.lease_seconds)
        if not parts:
            self._patiently(self._queue.wait, _PAUSE_SECONDS)
        if fresh := [part for part in parts if not part.dropped]:
            slots, start = [slot for part in fresh for slot in part.slots], time.perf_counter()
            self._finish(self._maker.make(slots), fresh)
            parts_a_pass = PASS_SECONDS * len(slots) / (time.perf_counter() - start) / PART_SIZE
            self._affordable = PART_SIZE * max(1, round(parts_a_pass))
        for part in parts:
            if part.dropped:  # It may be what killed a worker, and must not take others along.
                for slot in part.slots:
                    self._finish(self._alone(slot), [])
                self._finish([], [part])

    def _alone(self, slot: Slot) -> list[Outcome]:
        attempt = self._patiently(self._queue.attempt, slot)
        if attempt <= MAX_ATTEMPTS:
            return self._maker.make([slot]) if attempt else []
        message = f"a worker died or passed its deadline on it {MAX_ATTEMPTS + 1} times"
        extra = about(slot.job_id, index=slot.index)
        log.error("Animal %d failed: %s", slot.index, message, extra=extra)
        return [Outcome(slot.job_id, slot.failure(message), "failures:crash")]

    def _finish(self, outcomes: Sequence[Outcome], parts: Sequence[Part]) -> None:
        deleted = self._patiently(self._queue.finish, outcomes, parts, self._maker.counts)
        self._maker.counts.clear()
        for job_id in deleted:
            with suppress(StoreError):  # The API's sweep of the trash tries again.
                self._store.remove(job_id)
        for job_id in dict.fromkeys(outcome.job_id for outcome in outcomes):
            indices = [outcome.answer.index for outcome in outcomes if outcome.job_id == job_id]
            extra = about(job_id, indices=indices)
            log.info("Finished animals %d to %d", min(indices), max(indices), extra=extra)

    def _patiently(self, step: Callable[..., T], *arguments: object) -> T:
        """No animal is at fault while Redis or the store is away or full, so wait for it."""
        while True:
            try:
                return step(*arguments)
            except (RedisError, StoreError) as error:
                if self._stopping:
                    raise _Interrupted from None
                if isinstance(error, StoreError):
                    with suppress(RedisError):
                        self._queue.finish([], [], {"store_errors": 1})
                if time.monotonic() - self._complained_at > 30:
                    self._complained_at = time.monotonic()
                    cause = str(error.__cause__ or error).partition("\n")[0]
                    log.warning("Waiting after a %s: %s", type(error).__name__, cause)
            self._postpone_deadline()
            time.sleep(_PAUSE_SECONDS)

    def _postpone_deadline(self) -> None:
        """A hung pass prints its stack and ends the process, even if it holds the GIL."""
        with self._deadline_lock:
            faulthandler.dump_traceback_later(self._settings.deadline_seconds, exit=True)

    def _keep_leases(self, done: threading.Event) -> None:
        seconds = self._settings.lease_seconds
        while not done.is_set():
            with suppress(RedisError):  # The main thread reports a lost Redis.
                for part in self._queue.renew(self._name, self._held, seconds):
                    job_id, first = part.split("-")
                    log.warning("Requeued animals from %s on", first, extra=about(job_id))
            done.wait(seconds / 5)
