import pytest

from dartide.cli import main
from dartide_core.spec import read_manifest


@pytest.fixture
def species(tiny_model):
    return read_manifest(tiny_model).species[0]


@pytest.fixture
def generate(tiny_model, tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives its exit code, lines and error text."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(["generate", "--model", str(tiny_model), *map(str, arguments)])
        out, err = capsys.readouterr()
        return code, out.splitlines(), err

    return run
