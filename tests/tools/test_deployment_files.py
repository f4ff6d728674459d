"""The deployment files, before the programs that will read them. No image is built."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from deployment import DEPLOY, ROOT, image, instructions, queries
from processes import eventually

from dartide.child import child


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_compose_accepts_its_file_and_finds_what_it_mounts():
    result = run("docker-compose", "--profile", "gpu", "config", "--format", "json", cwd=ROOT)

    services = json.loads(result.stdout)["services"]
    assert set(services) == {"api", "worker", "worker-gpu", "redis", "prometheus", "grafana"}
    mounts = [m for service in services.values() for m in service["volumes"]]
    assert all(Path(m["source"]).exists() for m in mounts if m["type"] == "bind")


def test_prometheus_accepts_its_settings_and_every_query(tmp_path):
    rules = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(queries())]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))

    run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    checked = run("promtool", "check", "rules", tmp_path / "rules.yml")

    assert f"{len(rules)} rules found" in checked.stdout


def test_alerts_fire_in_trouble_and_only_then():
    assert (
        "SUCCESS" in run("promtool", "test", "rules", Path(__file__).with_name("alerts.yml")).stdout
    )


@pytest.fixture
def kubectl(tmp_path):
    """On a private API server with no nodes."""
    (tmp_path / "tokens").write_text("secret,admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", tmp_path / "key")
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    etcd = f"""etcd --data-dir {tmp_path}/etcd --logger zap --log-level error
        --listen-client-urls {clients} --advertise-client-urls {clients} --listen-peer-urls {peers}
        --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"""
    server = f"""kube-apiserver --etcd-servers {clients} --cert-dir {tmp_path} --secure-port {port}
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none
        --token-auth-file {tmp_path}/tokens --service-cluster-ip-range 10.0.0.0/24
        --service-account-issuer test --service-account-key-file {tmp_path}/key
        --service-account-signing-key-file {tmp_path}/key"""
    (tmp_path / "config").touch()
    command = f"""kubectl --kubeconfig {tmp_path}/config --cache-dir {tmp_path}/cache --token secret
        --server https://127.0.0.1:{port} --certificate-authority {tmp_path}/apiserver.crt"""
    with child(etcd.split()), child(server.split()):
        ready = [*command.split(), "get", "--raw", "/readyz"]
        eventually(lambda: subprocess.run(ready, capture_output=True).returncode == 0)
        yield command.split()


def test_kubernetes_accepts_the_manifests_under_its_restricted_policy(kubectl):
    objects = list(yaml.safe_load_all(run("kubectl", "kustomize", DEPLOY).stdout))
    (scaler,) = [each for each in objects if each["kind"] == "ScaledObject"]  # KEDA's own kind
    objects.remove(scaler)

    apply = "apply", "--validate=strict", "--warnings-as-errors", "--filename=-"
    run(*kubectl, *apply, input=yaml.safe_dump_all(objects))

    target = f"deployment/{scaler['spec']['scaleTargetRef']['name']}"
    found = run(*kubectl, "get", target, "-n", scaler["metadata"]["namespace"], "-o", "json")
    (worker,) = json.loads(found.stdout)["spec"]["template"]["spec"]["containers"]
    names = [variable["name"] for variable in worker["env"]]
    assert names.index("REDIS_PASSWORD") < names.index("DARTIDE_REDIS_URL")  # which quotes it


def test_the_api_images_steps_give_a_server_without_torch(tmp_path):
    source, installed = tmp_path / "src", tmp_path / "dartide"
    source.mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            copy = shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy
            copy(ROOT / line[1:], source / line[1:])
    environment = os.environ | {"UV_PYTHON_DOWNLOADS": "never"}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"

    for keyword, text in instructions("api-packages"):
        text = text.replace("/opt/dartide", str(installed))
        if keyword == "ENV":
            environment |= dict(pair.split("=") for pair in shlex.split(text))
            environment |= {"UV_NO_CACHE": "0", "UV_COMPILE_BYTECODE": "0"}  # for speed
        elif keyword == "RUN" and not text.startswith("pip install"):  # uv is here already.
            run("sh", "-c", text, cwd=source, env=environment)

    (program, *arguments), _, _ = image("api")
    result = subprocess.run([installed / "bin" / program, *arguments], capture_output=True)
    assert result.stderr.startswith(b"dartide: set DARTIDE_REDIS_URL")
    assert not list(installed.glob("lib/*/site-packages/torch"))
