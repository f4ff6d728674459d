"""The order of work, and what becomes of it when something fails."""

import hashlib
import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from faulty_worker import HANGS, KILLS, STALLS
from processes import PATIENCE, eventually, running
from rig import metrics, refusal

from dartide_common import keys
from dartide_core.spec import BrokenAnimal

RECORDS = {"ended", "job:JOB", "job:JOB:assets", "owner:local:jobs"}


def test_waiting_requests_share_a_batch_and_leave_only_their_records(service):
    jobs = [service.submit(seed) for seed in (1, 2, 3)] + [service.submit(10, count=20)]
    assert service.client.get("/readyz").status_code == 503
    assert service.job(jobs[0], wait=0.1)["status"] == "queued"
    waiting = metrics(service.client)

    service.worker()

    assert [service.seeds(job) for job in jobs] == [[1], [2], [3], list(range(10, 30))]
    assert service.batches == [[1, 2, 3, *range(10, 18)], list(range(18, 30))]
    assert service.client.get("/readyz").status_code == 200
    assert (waiting["queue_animals"], waiting["queue_jobs"]) == (23, 4)
    assert waiting["queue_age_seconds"] == waiting["queue_stalled_seconds"] >= 0.1
    assert service.keys() == RECORDS


def test_small_jobs_go_first_and_large_ones_take_turns(service):
    first = service.submit(100, count=40)
    with service.held_at(100, batch_size=8):
        second = service.submit(200, count=33)
        service.submit(1)
        service.submit(2)

    assert [service.job(job)["status"] for job in (first, second)] == ["succeeded"] * 2
    assert service.batches[1] == [1, 2]
    assert [seeds[0] for seeds in service.batches[:6]] == [100, 1, 200, 108, 208, 116]


@pytest.mark.parametrize(("seconds", "sizes"), [(1e-9, [8] * 6), (1e9, [8, 32, 8])])
def test_passes_are_as_large_as_fits_in_their_time(service, monkeypatch, seconds, sizes):
    monkeypatch.setattr("dartide_worker.worker.PASS_SECONDS", seconds)
    job = service.submit(count=48)

    service.worker(batch_size=None)

    assert service.job(job)["status"] == "succeeded"
    assert list(map(len, service.batches)) == sizes


@pytest.mark.parametrize(
    ("error", "reason", "message"),
    [
        (RuntimeError("private"), "error", "the worker met a RuntimeError"),
        (BrokenAnimal("it", "inside out"), "inspection", "it failed inspection"),
        (MemoryError(), "error", "it does not fit"),
    ],
)
def test_an_animal_that_raises_fails_alone(service, error, reason, message):
    before, bad, after = service.submit(1), service.submit(50, count=3), service.submit(2)

    def raises(seeds):
        if 51 in seeds:
            raise error

    worker = service.worker(raises)

    job = service.job(bad)
    (failure,) = job["failures"]
    assert (job["status"], failure["index"], failure["recipe"]["seed"]) == ("failed", 1, 51)
    assert failure["message"].startswith(message)
    assert [service.seeds(j) for j in (before, bad, after)] == [[1], [50, 52], [2]]
    assert metrics(service.client)[f"failures_total:{reason}"] == 1
    assert worker._maker.size == 16


def test_running_out_of_memory_halves_this_batch_and_later_ones(service):
    job = service.submit(0, count=32)

    service.worker(lambda seeds: torch.empty(2**60 if len(seeds) > 5 else 0))

    assert service.seeds(job) == list(range(32))
    assert list(map(len, service.batches)) == [16, 8] + [4] * 8
    assert metrics(service.client)["out_of_memory_total"] == 2


def test_animals_that_kill_or_hang_workers_fail_alone(service, monkeypatch):
    monkeypatch.setattr("dartide_worker.worker.MAX_ATTEMPTS", 1)  # as in the faulty worker
    rows = [{"species": service.species, "seed": seed} for seed in (1, KILLS, 2, HANGS, 3)]
    job = service.client.post("/batches", json=rows).json()["id"]

    for _ in range(2):
        assert service.worker_process(lease_seconds=1).process.wait(PATIENCE) == -signal.SIGKILL
    hung = service.worker_process(lease_seconds=1, deadline_seconds=3)
    assert hung.process.wait(PATIENCE) == 1
    service.worker()

    failures = service.job(job)["failures"]
    assert [failure["recipe"]["seed"] for failure in failures] == [KILLS, HANGS]
    assert "a worker died or passed its deadline" in failures[0]["message"]
    assert service.seeds(job) == [1, 2, 3]
    assert "in stream" in hung.log  # where it hung


def test_a_part_taken_by_a_worker_that_died_at_once_is_recovered(service):
    job = service.submit(5, count=11)
    assert len(service.queue.take(16, lease_seconds=0.1)) == 2

    service.worker()

    assert service.seeds(job) == list(range(5, 16))
    assert metrics(service.client)["recovered_parts_total"] == 2
    assert service.keys() == RECORDS


def test_a_slow_batch_keeps_its_lease_and_finishes_after_sigterm(service):
    slow = service.submit(STALLS)
    worker = service.worker_process(log_format="json")
    worker.logged("batch")
    later = service.submit(1)
    leases = keys.leases(service.queue.model_id)
    ((_, first_deadline),) = service.redis.zrange(leases, 0, -1, withscores=True)

    worker.process.terminate()
    eventually(lambda: service.redis.time()[0] > first_deadline)
    (service.folder / "go-on").touch()

    assert worker.process.wait(PATIENCE) == 0
    assert [service.job(job, wait=0)["status"] for job in (slow, later)] == ["succeeded", "queued"]
    assert metrics(service.client)["recovered_parts_total"] == 0
    assert service.client.get("/readyz").status_code == 503
    line = json.loads(worker.log.splitlines()[-1])
    assert (line["level"], line["job"], line["indices"]) == ("INFO", slow, [0])


def test_a_frozen_workers_animals_are_made_by_another_and_delivered_once(service):
    job = service.submit(STALLS, count=3)
    sleeper = service.worker_process()
    sleeper.logged("batch")
    assert service.job(job, wait=0)["status"] == "running"
    sleeper.process.send_signal(signal.SIGSTOP)
    (service.folder / "go-on").touch()
    service.worker()
    done = service.job(job)

    sleeper.process.send_signal(signal.SIGCONT)
    sleeper.logged(f"Finished animals 0 to 2 job={job}")

    assert service.job(job) == done
    assert service.seeds(job) == [STALLS, STALLS + 1, STALLS + 2]
    figures = metrics(service.client)
    assert (figures["animals_total"], figures["queue_animals"]) == (3, 0)
    assert service.keys() == RECORDS


def test_work_waits_for_a_store_that_cannot_be_written(service):
    job = service.submit(1)
    (service.files / job).touch()

    service.worker()
    eventually(lambda: metrics(service.client)["store_errors_total"])
    assert service.job(job, wait=0)["status"] == "running"
    (service.files / job).unlink()

    assert service.seeds(job) == [1]


def test_a_file_removed_by_hand_is_not_left_out_of_an_archive_unnoticed(service):
    service.worker()
    job = service.job(service.submit(1))
    shutil.rmtree(service.files / job["id"])

    answer = service.client.get(job["assets"][0]["files"]["glb"])

    assert "post its recipe" in answer.json()["error"]["message"]
    assert refusal(service.client.get(f"/jobs/{job['id']}/archive")) == (404, "not_found", None)


def test_the_api_and_a_worker_ride_out_the_loss_of_redis(service):
    job = service.submit(1, count=20)
    with service.held_at(1), ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(service.post, 50, params={"wait": 3})
        eventually(lambda: service.queue.backlog("local") == 21)
        service.server.process.kill()
        service.server.process.wait()

        answer = service.post()

        assert refusal(answer) == (503, "unavailable", None)
        assert answer.headers["retry-after"] == "1"
        assert service.client.get("/readyz").status_code == 503
        assert service.client.get("/healthz").status_code == 200
        assert waiting.result().status_code == 202
    service.server.start()

    assert service.seeds(job) == list(range(1, 21))
    assert service.seeds(waiting.result().json()["id"]) == [50]


def test_stopping_the_api_answers_those_who_wait(rig):
    with (
        running(rig.folder, "api", **rig.settings) as api,
        api.client() as client,
        ThreadPoolExecutor(1) as pool,
    ):
        waiting = pool.submit(client.post, "/generate?wait=300", json={"species": rig.species})
        api.logged("Accepted 1 animals job=")

        api.process.terminate()

        assert (waiting.result().status_code, waiting.result().json()["status"]) == (202, "queued")
    assert "Traceback" not in api.log


def test_a_worker_never_takes_another_models_jobs(service, tiny_model):
    other = shutil.copytree(tiny_model, service.folder / "other")
    manifest = json.loads((other / "model.json").read_text())
    manifest["variants"]["unicorn"] = ["white"]
    (other / "model.json").write_text(json.dumps(manifest))
    theirs = service.api(model=other)
    foreign = theirs.post("/generate", json={"species": service.species, "seed": 9}).json()["id"]

    service.worker()
    own = service.job(service.submit(1))

    assert service.batches == [[1]]
    assert theirs.get("/readyz").status_code == 503
    assert (service.job(foreign, wait=0)["status"], own["status"]) == ("queued", "succeeded")
    edit = theirs.post("/edit", json={"asset": own["assets"][0]["id"], "seed": 2})
    assert "load that model" in edit.json()["error"]["message"]
    assert service.client.post(f"/jobs/{foreign}/cancel").json()["status"] == "cancelled"
    assert metrics(theirs)["queue_animals"] == 0


def test_the_api_records_its_checkpoint_and_a_worker_without_it_refuses(rig):
    (rig.folder / "x4.pth").write_bytes(b"weights")
    client = rig.api(esrgan=rig.folder / "x4.pth")
    assert client.get("/model").json()["texture_sizes"] == [64, 128, 256]
    job = client.post("/generate", json={"species": rig.species, "texture_size": 256}).json()["id"]

    rig.worker()

    (failure,) = rig.job(job)["failures"]
    assert failure["recipe"]["esrgan"]["sha256"] == hashlib.sha256(b"weights").hexdigest()
    assert "needs the Real-ESRGAN checkpoint 'x4.pth'" in failure["message"]
