"""Keys, limits and webhooks."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from processes import eventually
from rig import metrics, refusal
from standardwebhooks import Webhook

from dartide_api import webhooks
from dartide_common.settings import Settings
from dartide_core.spec import RequestError

ART, ART_NEW, LEVELS = "a" * 20, "n" * 20, "l" * 20
KEYS = f"art:{ART}, art:{ART_NEW}, {LEVELS}"
SECRET = base64.b64encode(bytes(range(32))).decode()


def bearing(key):
    return {"authorization": f"Bearer {key}"}


def test_with_keys_only_health_metrics_and_pages_are_open(rig):
    client = rig.api(api_keys=KEYS)
    document = client.get("/openapi.json").json()

    statuses = {
        (method, path): client.request(method, path.replace("{index}", "0")).status_code
        for path, operations in document["paths"].items()
        for method in operations
    }

    opened = {path for (_, path), status in statuses.items() if status != 401}
    assert opened == {"/healthz", "/readyz", "/metrics"}
    assert [client.get(path).status_code for path in ("/", "/docs")] == [200, 200]
    for wrong in (ART[:-1], f"art:{ART}", "art"):
        assert refusal(client.get("/model", headers=bearing(wrong))) == (401, "unauthorized", None)
    assert client.get("/model", headers=bearing(ART) | {"host": "animals.example"}).is_success


def test_one_key_cannot_see_anothers_jobs(rig):
    client = rig.api(api_keys=KEYS)
    rig.worker()
    once = {"Idempotency-Key": "night"}
    job = rig.post(params={"wait": 60}, headers=bearing(ART) | once).json()
    (asset,), path = job["assets"], f"/jobs/{job['id']}"
    client.headers.update(bearing(LEVELS))

    answers = [client.get(f"{path}{end}") for end in ("", "/events", "/archive", "/sheet")]
    answers += [client.post(f"{path}/cancel"), client.delete(path)]
    answers += [
        client.get(asset["files"]["glb"]),
        client.post("/edit", json={"asset": asset["id"]}),
    ]

    assert {refusal(answer) for answer in answers} == {(404, "not_found", None)}
    assert client.get("/jobs").json()["jobs"] == []
    assert rig.submit(headers=once) != job["id"]
    assert client.get(path, headers=bearing(ART_NEW)).json() == job
    stored = b"".join(file.read_bytes() for file in (rig.folder / "redis").rglob("*.aof"))
    assert job["id"].encode() in stored
    assert not any(key.encode() in stored for key in (ART, LEVELS))


def test_each_key_has_its_own_rate_and_a_local_server_has_none(rig):
    keyed, local = rig.api(api_keys=KEYS, rate_limit=3), rig.api(rate_limit=3)

    answers = [keyed.get("/jobs", headers=bearing(ART)) for _ in range(8)]  # A minute may turn.

    refused = next(answer for answer in answers if not answer.is_success)
    assert all(answer.is_success for answer in answers[:3])
    assert refusal(refused) == (429, "too_many_requests", None)
    assert 1 <= int(refused.headers["retry-after"]) <= 60
    assert keyed.get("/jobs", headers=bearing(LEVELS)).is_success
    assert all(local.get("/jobs").is_success for _ in range(8))


def test_a_full_queue_refuses_that_key_until_there_is_room(rig):
    client = rig.api(api_keys=KEYS, queue_limit=50)
    client.headers.update(bearing(ART))
    job = rig.submit(count=45, headers={"Idempotency-Key": "night"})

    answer = rig.post(count=6)

    assert refusal(answer) == (429, "too_many_requests", None)
    assert int(answer.headers["retry-after"]) > 0
    assert refusal(rig.post(count=51)) == (422, "invalid_request", "count")
    assert rig.submit(count=45, headers={"Idempotency-Key": "night"}) == job
    assert rig.post(count=6, headers=bearing(LEVELS)).is_success
    client.post(f"/jobs/{job}/cancel")
    assert rig.post(count=6).is_success


def test_a_full_disk_refuses_new_work_and_loses_none(service):
    job, full = service.submit(1), service.api(reserve_mb=10**12)

    answer = full.post("/generate", json={"species": service.species})
    stuck = service.worker(reserve_mb=10**12)
    eventually(lambda: metrics(full)["store_errors_total"])
    stuck.stop()
    service.worker()

    assert refusal(answer) == (507, "storage_full", None)
    assert "disk is full" in answer.json()["error"]["message"]
    assert service.seeds(job) == [1]
    assert full.delete(f"/jobs/{job}").is_success


def test_a_full_redis_refuses_the_whole_job(service):
    service.redis.config_set("maxmemory", 1)

    answer = service.post(count=100)

    service.redis.config_set("maxmemory", 0)
    assert refusal(answer) == (507, "storage_full", None)
    assert service.keys() == set()


def test_a_redis_that_can_lose_jobs_is_reported(service, caplog):
    assert "can lose jobs" not in "".join(map(str, caplog.get_records("setup")))
    service.redis.config_set("appendonly", "no")

    service.api()

    assert "can lose jobs" in caplog.text


@pytest.fixture
def receiver():
    """Answers with `statuses` in turn, and keeps the `calls`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.calls.append((self.path, body, dict(self.headers)))
            self.send_response(server.statuses.pop(0))
            self.send_header("location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("last", "ending"), [(204, "delivered"), (500, "abandoned")])
def test_a_webhook_is_signed_and_tried_again(rig, receiver, monkeypatch, last, ending):
    monkeypatch.setattr(webhooks, "PAUSES", (0.1, 0.1))
    receiver.statuses = [500, 307, last]
    for _ in range(2):
        rig.api(webhook_hosts=receiver.host, webhook_secret=SECRET)
    job = rig.submit(params={"webhook": f"http://{receiver.host}/done"})
    assert (rig.job(job, wait=0)["webhook"], receiver.calls) == ("pending", [])

    rig.worker()
    eventually(lambda: rig.job(job)["webhook"] == ending)

    assert [(path, h["webhook-id"]) for path, _, h in receiver.calls] == [("/done", job)] * 3
    message = Webhook(SECRET).verify(*receiver.calls[-1][1:])
    assert (message["data"]["id"], message["data"]["status"]) == (job, "succeeded")
    figures = metrics(rig.client)
    assert (figures["webhooks_total:retried"], figures[f"webhooks_total:{ending}"]) == (2, 1)


def test_a_server_that_lists_no_host_queues_no_webhook(service, receiver):
    answer = service.post(params={"webhook": f"http://{receiver.host}/"})

    assert refusal(answer) == (422, "invalid_request", "webhook")
    assert service.keys() == set()


@pytest.mark.parametrize(
    ("address", "allowed"),
    [
        ("https://hooks.example/a?b=c", True),
        ("HTTP://Hooks.Example:80/", True),
        ("https://build.example:8443/", True),
        ("https://secure.example/", True),
        ("http://secure.example/", False),
        ("https://hooks.example:8443/", False),
        ("https://build.example/", False),
        ("https://hooks.example.other.example/", False),
        ("https://hooks.example@other.example/", False),
        ("ftp://hooks.example/", False),
        ("hooks.example", False),
        ("http://[", False),
        ("", False),
    ],
)
def test_only_listed_hosts_and_ports_pass_the_check(address, allowed):
    settings = Settings(webhook_hosts="hooks.example, Build.example:8443 secure.example:443")

    if allowed:
        assert webhooks.check_address(address, settings) == address
    else:
        with pytest.raises(RequestError):
            webhooks.check_address(address, settings)
