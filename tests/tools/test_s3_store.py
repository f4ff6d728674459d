"""Two APIs and two workers that share only a Redis and a bucket, on a real SeaweedFS."""

import io
import json
import os
import socket
import zipfile
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from glb_view import recipe_in
from obstore.store import S3Store
from processes import eventually, running
from redis import Redis

from dartide.child import child
from dartide.embedded_redis import embedded_redis
from dartide_common.store import Bucket
from dartide_core.spec import DartideError, read_manifest

ACCESS, SECRET = "tester", "a-secret-for-this-test"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture(scope="module")
def weed(tmp_path_factory):
    """Its bucket is `animals`. The AWS_* variables lead to it, and nowhere else."""
    folder = tmp_path_factory.mktemp("weed")
    credentials = [{"accessKey": ACCESS, "secretKey": SECRET}]
    identity = {"name": ACCESS, "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{p}.port{kind}" for p in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3": "true"}
    options |= {"s3.config": folder / "s3.json", "s3.port.iceberg": 0, "master.telemetry": "false"}
    options |= {"master.volumeSizeLimitMB": 64, "volume.max": 20, "volume.preStopSeconds": 0}
    options |= {f"{part}.localSocket": folder / part[0] for part in ("filer", "s3")}
    command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
    variables = {"ACCESS_KEY_ID": ACCESS, "SECRET_ACCESS_KEY": SECRET, "REGION": "us-east-1"}
    variables["ENDPOINT_URL"] = f"http://127.0.0.1:{ports['s3.port']}"

    def has_bucket():
        with suppress(httpx.TransportError), httpx.Client(trust_env=False) as client:
            client.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/animals/")
            client.get(variables["ENDPOINT_URL"])
            return bucket().put("ready", b"yes")

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        with child(command) as process:
            for name, value in variables.items():
                patch.setenv(f"AWS_{name}", value)
            eventually(has_bucket)
            yield psutil.Process(process.pid)
            process.kill()


def bucket():
    return S3Store("animals", client_options={"allow_http": True})


def stored():
    return sorted(file["path"] for file in bucket().list("made").collect())


def test_any_process_can_serve_what_any_other_made(weed, tiny_model, tmp_path):
    species = read_manifest(tiny_model).species[0]
    with ExitStack() as stack:
        redis = stack.enter_context(embedded_redis(tmp_path / "redis"))
        settings = {"model": tiny_model, "redis_url": redis.url, "s3_url": "s3://animals/made"}
        apis, workers = (
            [stack.enter_context(running(tmp_path, verb, **settings)) for _ in range(2)]
            for verb in ("api", "worker")
        )
        first, second = (stack.enter_context(api.client()) for api in apis)
        for worker in workers:
            worker.logged("Worker ready")

        weed.suspend()  # Each worker holds a pass until the store is back.
        request = {"species": species, "seed": 0, "count": 48}
        job = first.post("/generate", json=request).json()["id"]
        eventually(lambda: leases(redis.url) == 2)
        weed.resume()
        assets = second.get(f"/jobs/{job}?wait=120").json()["assets"]

        files = [first.get(asset["files"]["glb"]).content for asset in assets]
        assert [recipe_in(glb)["seed"] for glb in files] == list(range(48))
        assert all(job in worker.log for worker in workers)
        archive = zipfile.ZipFile(io.BytesIO(second.get(f"/jobs/{job}/archive").content))
        assert [archive.read(f"{asset['name']}.glb") for asset in assets] == files
        assert stored() == sorted(f"made/{job}/{index}.glb" for index in range(48))
        assert not (tmp_path / "dartide-data").exists()

        bucket().delete(f"made/{job}/0.glb")
        assert first.get(assets[0]["files"]["glb"]).status_code == 404
        assert second.delete(f"/jobs/{job}").status_code == 204
        assert stored() == []


def leases(url):
    with Redis.from_url(url) as redis:
        return sum(map(redis.zcard, redis.scan_iter("*:leases")))


def test_a_missing_bucket_or_a_wrong_secret_gives_one_line(weed, monkeypatch):
    with pytest.raises(DartideError, match="cannot use the bucket") as missing:
        Bucket("s3://no-such-bucket")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(DartideError, match="cannot use the bucket") as refused:
        Bucket("s3://animals")

    assert all(str(error.value).isprintable() for error in (missing, refused))
    assert "wrong-secret" not in str(refused.value)
