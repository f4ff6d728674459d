"""Prometheus metrics. The figures live in Redis, so every API process reports the same ones."""

from collections.abc import Iterator
from typing import cast

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from dartide_api.backend import Backend
from dartide_common import keys
from dartide_common.connection import now

_COUNTERS = {
    "animals": "Animals made.",
    "recovered_parts": "Parts requeued after their worker fell silent.",
    "out_of_memory": "Batches halved for lack of memory.",
    "store_errors": "Writes of a file that failed, to be tried again.",
}
_LABELLED = {
    "failures": ("Animals that could not be made.", "reason", ("inspection", "error", "crash")),
    "stage_seconds": ("Time that workers spent.", "stage", ("generate", "export", "store")),
    "webhooks": ("Attempts at webhooks.", "result", ("delivered", "retried", "abandoned")),
}
_BATCH_SIZES = [2**power for power in range(11)]


class Metrics(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend, self._model = backend, backend.manifest.id

    def collect(self) -> Iterator[Metric]:
        totals = self._backend.queue.counters()
        for name, meaning, value in self._gauges(totals.get("advanced_at", 0)):
            gauge = GaugeMetricFamily(f"dartide_{name}", meaning, labels=["model"])
            gauge.add_metric([self._model], value)
            yield gauge
        for name, meaning in _COUNTERS.items():
            counter = CounterMetricFamily(f"dartide_{name}", meaning, labels=["model"])
            counter.add_metric([self._model], totals.get(name, 0))
            yield counter
        for name, (meaning, label, kinds) in _LABELLED.items():
            counter = CounterMetricFamily(f"dartide_{name}", meaning, labels=["model", label])
            for kind in kinds:
                counter.add_metric([self._model, kind], totals.get(f"{name}:{kind}", 0))
            yield counter
        yield self._batch_sizes(totals)

    def _gauges(self, advanced_at: float) -> Iterator[tuple[str, str, float]]:
        redis, unfinished = self._backend.redis, keys.unfinished(self._model)
        oldest = cast(list[tuple[bytes, float]], redis.zrange(unfinished, 0, 0, withscores=True))
        clock = now(redis)
        since = oldest[0][1] if oldest else clock
        animals = sum(map(int, redis.hvals(keys.backlog(self._model))))
        yield "queue_animals", "Animals still to be made.", animals
        yield "queue_jobs", "Jobs that have not ended.", redis.zcard(unfinished)
        yield "queue_age_seconds", "The age of the oldest of those jobs.", clock - since
        stalled = clock - max(since, advanced_at)
        yield "queue_stalled_seconds", "How long work has waited with no animal ending.", stalled
        yield "workers", "Workers that are ready.", len(self._backend.queue.workers())
        if (free := self._backend.store.free_bytes()) is not None:
            yield "store_free_bytes", "Free space on the volume of files.", free

    def _batch_sizes(self, totals: dict[str, float]) -> Metric:
        names = (name.partition("batch_size:") for name in totals)
        seen = {int(size): totals[prefix + size] for _, prefix, size in names if prefix}
        buckets = [
            (str(top), sum(times for size, times in seen.items() if size <= top))
            for top in _BATCH_SIZES
        ]
        meaning = "Animals in each pass of a worker."
        histogram = HistogramMetricFamily("dartide_batch_size", meaning, labels=["model"])
        animals = sum(size * times for size, times in seen.items())
        histogram.add_metric([self._model], [*buckets, ("+Inf", sum(seen.values()))], animals)
        return histogram
