from contextlib import ExitStack

import pytest
from processes import eventually, running
from rig import Rig

from dartide_core.pipelines import Generator
from dartide_core.spec import read_manifest


@pytest.fixture(scope="session")
def manifest(tiny_model):
    return read_manifest(tiny_model)


@pytest.fixture(scope="session")
def species(manifest):
    return manifest.species[0]


@pytest.fixture(scope="package")
def served(tiny_model, tmp_path_factory):
    with running(tmp_path_factory.mktemp("serve"), "serve", "--model", tiny_model) as serve:
        yield serve


@pytest.fixture
def client(served):
    with served.client() as client:
        eventually(lambda: client.get("/readyz").is_success)
        yield client


@pytest.fixture(scope="package")
def loaded(tiny_model):
    return Generator(tiny_model)


@pytest.fixture
def rig(tiny_model, loaded, tmp_path):
    with ExitStack() as stack:
        yield Rig(stack, tmp_path, tiny_model, loaded)


@pytest.fixture
def service(rig):
    """With an API, and no worker yet."""
    rig.api()
    return rig
