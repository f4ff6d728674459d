"""What docker-compose.yml would run in containers, run as processes."""

import json
import re
import subprocess
from contextlib import ExitStack

import httpx
import pytest
from deployment import DEPLOY, ROOT, image, instructions, queries, read_yaml
from processes import PATIENCE, eventually, running
from prometheus_client.parser import text_string_to_metric_families

import dartide
from dartide import embedded_redis
from dartide.child import child
from dartide_common.settings import PREFIX, Settings

SERVICES = read_yaml(ROOT / "docker-compose.yml")["services"]
KEY = "a-key-of-sixteen-letters"


def test_the_containers_commands_make_animals_and_the_metrics_that_are_watched(
    tiny_model, species, tmp_path, tmp_path_factory
):
    socket = tmp_path_factory.mktemp("r") / "s"

    def start(name):
        """Only addresses, paths, the model and the key differ from the container's."""
        (program, *arguments), variables, _ = image(SERVICES[name]["build"]["target"])
        variables |= SERVICES[name]["environment"]
        settings = {k.removeprefix(PREFIX).lower(): v for k, v in variables.items() if PREFIX in k}
        local = {"host": "127.0.0.1", "api_keys": KEY, "redis_url": f"unix://{socket}"}
        settings |= {name: value for name, value in local.items() if name in settings}
        settings |= {"data": f"{tmp_path}{settings['data']}", "model": tiny_model}
        return stack.enter_context(
            running(tmp_path, *arguments, program=("-m", program), **settings)
        )

    with ExitStack() as stack:
        options = [*SERVICES["redis"]["command"][1:], "--port", "0", "--unixsocket", str(socket)]
        stack.enter_context(child([embedded_redis._find_program(), *options, "--dir", tmp_path]))
        eventually(socket.exists)
        api, worker = start("api"), start("worker")
        url = api.logged(r"Listening on (\S+) ")[1]
        with dartide.Client(url, KEY) as client:
            job = client.wait(client.submit({"species": species, "count": 2}), PATIENCE)
            paths = client.save(job, tmp_path / "out")
        probe = dict(instructions("api"))["HEALTHCHECK"].partition("CMD ")[2]
        probe = json.loads(probe.replace("http://127.0.0.1:8000", url))
        subprocess.run([api.process.args[0], *probe[1:]], check=True)
        scraped = httpx.get(f"{url}/metrics", headers={"Host": "api:8000"}, trust_env=False)
        worker.process.terminate()
        assert worker.process.wait(PATIENCE) == 0

    assert len(paths) == 2
    assert all(json.loads(line) for line in (api.log + worker.log).splitlines())
    families = text_string_to_metric_families(scraped.raise_for_status().text)
    reported = {sample.name for family in families for sample in family.samples}
    assert set(re.findall(r"dartide_\w+", " ".join(queries()))) <= reported


@pytest.mark.parametrize("name", ["api", "worker", "worker-gpu"])
def test_no_image_runs_as_root(name):
    _, _, user = image(SERVICES[name]["build"]["target"])

    assert int(user) > 0


def test_ports_are_published_on_loopback_alone():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]

    assert [port.split(":")[0] for port in ports] == ["127.0.0.1"] * 3


def test_every_variable_in_the_files_is_a_setting():
    files = [ROOT / "docker-compose.yml", *filter(lambda path: path.is_file(), DEPLOY.rglob("*"))]

    named = {name for path in files for name in re.findall(r"DARTIDE_(\w+)", path.read_text())}

    assert "REDIS_URL" in named
    assert named <= set(map(str.upper, Settings.model_fields))
