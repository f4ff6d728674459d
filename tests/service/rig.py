"""A real Redis, with APIs and workers as threads of the test or as processes."""

import re
import threading
from contextlib import contextmanager

import faulty_worker
import httpx
from glb_view import recipe_in
from processes import PATIENCE, eventually, running
from prometheus_client.parser import text_string_to_metric_families
from redis import Redis

from dartide.embedded_redis import embedded_redis
from dartide_api.server import Server, listen
from dartide_common.queue import Queue
from dartide_common.settings import Settings
from dartide_common.store import open_store
from dartide_core.engines import Engines
from dartide_core.spec import read_manifest
from dartide_worker.worker import Worker


def refusal(answer):
    error = answer.json()["error"]
    assert set(error) == {"code", "message", "field", "place"}
    assert error["message"].isprintable()
    return answer.status_code, error["code"], error["field"]


def metrics(client):
    """By name without `dartide_`, and with any label but the model after a colon."""
    figures = {}
    for family in text_string_to_metric_families(client.get("/metrics").text):
        for name, labels, value, *_ in family.samples:
            assert labels.pop("model")
            figures[":".join([name.removeprefix("dartide_"), *labels.values()])] = value
    return figures


class Rig:
    def __init__(self, stack, folder, model, generator):
        self.stack, self.folder, self.generator = stack, folder, generator
        self.species = generator.manifest.species[0]
        self.server = stack.enter_context(embedded_redis(folder / "redis"))
        self.redis = stack.enter_context(Redis.from_url(self.server.url))
        self.queue = Queue(self.redis, generator.manifest.whole_id)
        self.files = folder / "data" / "files"
        self.settings = {"model": model, "redis_url": self.server.url, "data": folder / "data"}
        self.batches = []  # the seeds of each batch of the workers in threads
        self.client = None

    def api(self, **settings):
        """A client of a new API. The first becomes `self.client`."""
        settings = Settings(**self.settings | {"port": 0} | settings)
        listener = self.stack.enter_context(listen(settings))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = Server(settings, read_manifest(settings.model))
        self._thread(lambda: server.run([listener]), lambda: setattr(server, "should_exit", True))
        eventually(lambda: server.started)
        client = httpx.Client(base_url=url, timeout=PATIENCE + 10, trust_env=False)
        self.client = self.client or client
        return self.stack.enter_context(client)

    def worker(self, before=lambda seeds: None, **settings):
        """`before` is called with the seeds of each batch, and may raise or wait."""

        def stream(recipes, *others):
            self.batches.append(seeds := [recipe.seed for recipe in recipes])
            before(seeds)
            return Engines.stream(engines, recipes, *others)

        engines = Engines(self.settings["model"])
        engines.mesh, engines.stream = self.generator, stream
        settings = Settings(**self.settings | {"lease_seconds": 2, "batch_size": 16} | settings)
        worker = Worker(
            self.queue, engines, settings.batch_size or 32, open_store(settings), settings
        )
        self._thread(worker.serve, worker.stop)
        return worker

    @contextmanager
    def held_at(self, seed, **settings):
        """Start a worker, and keep it at the start of this seed's batch meanwhile."""
        reached, released = threading.Event(), threading.Event()

        def before(seeds):
            if seed in seeds:
                reached.set()
                released.wait(PATIENCE)

        self.worker(before, **settings)
        assert reached.wait(PATIENCE)
        try:
            yield
        finally:
            released.set()

    def worker_process(self, **settings):
        program = [faulty_worker.__file__]
        command = running(self.folder, program=program, **self.settings | settings)
        return self.stack.enter_context(command)

    def post(self, seed=1, count=1, **options):
        request = {"species": self.species, "seed": seed, "count": count}
        return self.client.post("/generate", json=request, **options)

    def submit(self, seed=1, count=1, **options):
        return self.post(seed, count, **options).raise_for_status().json()["id"]

    def job(self, job_id, wait=PATIENCE):
        return self.client.get(f"/jobs/{job_id}", params={"wait": wait}).json()

    def seeds(self, job_id):
        """Of the job's delivered files."""
        files = [self.client.get(asset["files"]["glb"]) for asset in self.job(job_id)["assets"]]
        return [recipe_in(file.content)["seed"] for file in files]

    def keys(self):
        """Those that hold something of a job, with its id as JOB."""
        lasting = ("backlog", "bell", "counters", "workers")
        names = (key.decode().removeprefix("dartide:v2:") for key in self.redis.scan_iter())
        names = (re.sub(r"[0-9a-f]{32}", "JOB", name) for name in names)
        return {name for name in names if not name.endswith(lasting)}

    def _thread(self, run, stop):
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self.stack.callback(thread.join, PATIENCE)
        self.stack.callback(stop)
