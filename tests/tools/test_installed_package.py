"""The package as a user gets it: built without Node.js, outside the checkout, and run offline."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from glb_view import recipe_in
from processes import running
from studio_page import studio_of

from benchmarks.chromium import chromium
from dartide_core.spec import BUNDLED, read_manifest

ROOT = Path(__file__).parents[2]
NO_NETWORK = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("the network was used:", event, file=sys.stderr, flush=True)
        os._exit(9)

sys.addaudithook(refuse)
"""
EXECUTE = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The `bin` folder of a new virtual environment, with Git as its only other program."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    (folder / "bin" / "git").symlink_to(shutil.which("git"))
    return folder / "bin"


@pytest.fixture(autouse=True)
def kept_bytecode(monkeypatch):
    """Or each start would compile torch again."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def pip(scripts, *arguments):
    run(scripts / "pip", *arguments, env=os.environ | {"PATH": str(scripts)})


def install(scripts, *packages):
    # Every dependency comes as a wheel, so no compiler is needed.
    options = "--only-binary", ":all:", "--no-compile", "-c", ROOT / "constraints.txt"
    pip(scripts, "install", *options, *packages)


@pytest.fixture(scope="module")
def installed(request, scripts, tmp_path_factory):
    """The `dartide` command, without extras."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        pip(scripts, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        install(scripts, *folder.glob("*.whl"))
    elif request.param == "git":
        install(scripts, f"git+{ROOT.as_uri()}")
    else:  # as `make serve` does
        run("git", "clone", ROOT, folder)
        install(scripts, "--editable", folder)
    yield scripts / "dartide"
    pip(scripts, "uninstall", "--yes", "dartide")


@pytest.mark.parametrize("installed", ["wheel", "git"], indirect=True)
def test_an_installed_package_generates_offline(installed, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    offline = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}

    run(installed, "generate", "zebra", **offline)

    (path,) = (tmp_path / "out").glob("zebra-*.glb")
    assert recipe_in(path.read_bytes())["model"] == read_manifest(BUNDLED).id


@pytest.mark.parametrize("installed", ["wheel", "git", "clone"], indirect=True)
def test_an_installed_package_serves_the_whole_studio(installed, scripts, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    install(scripts, *project["optional-dependencies"]["server"])

    with (
        running(tmp_path, "serve", program=("-c", EXECUTE, installed)) as server,
        chromium() as browser,
        studio_of(server, browser) as studio,
    ):
        studio.open(species="zebra")

        assert studio.page.locator("#transport").is_visible()
        assert studio.errors == []
        assert all(studio.origin in request.url for request in studio.requests)
