"""The Python client and `--server`, against a real service."""

import json
import socket
import subprocess
import sys
import threading
import zipfile
from collections import Counter

import httpx
import pytest
import trimesh
from glb_view import recipe_in, same_animal
from processes import PATIENCE

import dartide
from dartide import client as client_module
from dartide.cli import main
from dartide.output import Folder

KEY = "a-key-of-sixteen-letters"


@pytest.fixture
def url(rig, monkeypatch):
    monkeypatch.setenv("DARTIDE_API_KEY", KEY)
    monkeypatch.setattr(client_module, "_PAGE", 2)
    return str(rig.api(api_keys=KEY).base_url)


@pytest.fixture
def remote(url):
    with dartide.Client(url, patience=PATIENCE) as client:
        yield client


@pytest.fixture
def light(rig):
    return {"species": rig.species, "clips": []}


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(["generate", *map(str, arguments)])
        out, err = capfd.readouterr()
        return code, out.splitlines(), err

    return run


def on_the_wire(monkeypatch, meddle):
    """`meddle(request, send)` gives each answer."""
    send = httpx.HTTPTransport.handle_request
    monkeypatch.setattr(
        httpx.HTTPTransport,
        "handle_request",
        lambda self, request: meddle(request, lambda: send(self, request)),
    )


def test_it_generates_edits_lists_and_deletes(rig, remote, light, tmp_path):
    rig.worker()

    first, second = remote.generate(light, seed=4, count=2)
    (taller,) = remote.edit(first.asset, height=3)

    assert recipe_in(second.files["glb"])["seed"] == 5
    assert (taller.recipe.seed, taller.measures.height) == (4, pytest.approx(3))
    assert dartide.save([first], tmp_path / "out") == [tmp_path / f"out/{rig.species}-4.glb"]
    newest, oldest = remote.jobs()
    remote.archive(oldest, tmp_path / "all.zip")
    assert len(zipfile.ZipFile(tmp_path / "all.zip").namelist()) == 3
    remote.delete(newest)
    remote.delete(newest)
    assert [job.id for job in remote.jobs()] == [oldest.id]


def test_a_refusal_names_the_row_and_the_field(rig, remote, tmp_path):
    (tmp_path / "herd.csv").write_text(f"Herd\nspecies;count\n{rig.species};0\n")

    with pytest.raises(dartide.ServiceError) as caught:
        remote.submit(tmp_path / "herd.csv")

    assert (caught.value.status, caught.value.place, caught.value.field) == (422, "row 3", "count")


def test_lost_answers_and_busy_spells_cost_no_animal_and_add_no_job(
    rig, remote, light, monkeypatch, tmp_path
):
    class Cut(httpx.SyncByteStream):
        def __iter__(self):
            yield b"glTF"
            raise httpx.RemoteProtocolError("cut short")

    def unreliable(request, send):
        tries[request.url] += 1
        if tries[request.url] == 1:
            return httpx.Response(429, headers={"Retry-After": "0"})
        if tries[request.url] == 2:
            send().read()
            return httpx.Response(200, stream=Cut())
        return send()

    tries = Counter()
    on_the_wire(monkeypatch, unreliable)
    rig.worker()

    paths = remote.save(remote.submit(light | {"seed": 1, "count": 5}), tmp_path / "out")

    assert [recipe_in(path.read_bytes())["seed"] for path in paths] == [1, 2, 3, 4, 5]
    assert len(list(remote.jobs())) == 1


def test_downloads_run_side_by_side(rig, remote, light, monkeypatch):
    def meet(request, send):
        if request.url.path.startswith("/files/"):
            together.wait(PATIENCE)
        return send()

    together = threading.Barrier(3)
    on_the_wire(monkeypatch, meet)
    rig.worker()

    assert [a.recipe.seed for a in remote.generate(light, seed=1, count=3)] == [1, 2, 3]


def test_a_failed_animal_is_named_and_tried_again_by_the_next_run(rig, url, command, tmp_path):
    def poison(seeds):
        if poisoned.intersection(seeds):
            raise ValueError("poison")

    (tmp_path / "herd.csv").write_text(f"species,seed,count,clips\n{rig.species},1,3,none")
    poisoned = {2}
    rig.worker(poison)

    code, lines, error = command("--request", "herd.csv", "--server", url)

    assert (code, lines) == (1, [f"out/{rig.species}-{seed}.glb" for seed in (1, 3)])
    assert error.count(f"{rig.species}-2") == error.count("\n") == 1
    poisoned.clear()
    rig.batches.clear()
    code, lines, _ = command("--request", "herd.csv", "--server", url)
    assert (code, len(lines), rig.batches) == (0, 3, [[2]])


def test_a_cancelled_job_is_no_success(remote, light):
    job = remote.submit(light | {"count": 5})
    with pytest.raises(TimeoutError):
        remote.wait(job, timeout=0.05)

    remote.cancel(job)

    with pytest.raises(dartide.ServiceError, match="is cancelled: 5 animals were not made"):
        list(remote.download(job))


@pytest.mark.parametrize("meanwhile", ["nothing", "deleted"])
def test_a_stopped_command_resumes_with_the_same_animals(
    rig, url, remote, command, monkeypatch, tmp_path, meanwhile
):
    def stop(self, *arguments):
        add(self, *arguments)
        raise KeyboardInterrupt

    (tmp_path / "herd.csv").write_text("species,clips\n" + f"{rig.species},none\n" * 3)
    add, arguments = Folder.add, ("--request", "herd.csv", "--server", url)
    rig.worker()
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "add", stop)
        assert command(*arguments)[0] == 130
    (job,) = remote.jobs()
    names = [f"out/{asset.name}.glb" for asset in remote.wait(job).assets]
    if meanwhile == "deleted":
        remote.delete(job)

    code, lines, note = command(*arguments)

    assert (code, lines, len(list(remote.jobs()))) == (0, names, 1)
    assert "1 of these were in out already" in note


def test_a_command_whose_job_was_cancelled_can_run_again(rig, url, remote, command, monkeypatch):
    def cancel(request, send):
        if request.method == "GET" and request.url.path.startswith("/jobs/"):
            remote.cancel(request.url.path.removeprefix("/jobs/"))
        return send()

    with monkeypatch.context() as patch:
        on_the_wire(patch, cancel)
        assert "is cancelled" in command(rig.species, "--server", url)[2]
    rig.worker()

    assert command(rig.species, "--server", url)[0] == 0


def test_a_server_gives_the_folder_that_a_local_run_does_and_needs_no_torch(
    rig, url, command, tiny_model, tmp_path
):
    rows = [("../x", 1, "glb obj"), ("Rex", 2, "obj thumbnail"), ("rex", 3, "glb obj")]
    text = "".join(f"{rig.species},{name},{seed},{formats}\n" for name, seed, formats in rows)
    (tmp_path / "herd.csv").write_text(f"species,name,seed,formats\n{text}")
    script = "import sys; sys.modules['torch'] = None; import dartide.__main__"
    arguments = "generate", "--request", "herd.csv", "--server", url, "-o", "far"
    rig.worker()

    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    command("--request", "herd.csv", "--model", tiny_model, "-o", "near")

    far, near = tmp_path / "far", tmp_path / "near"
    listed = [json.loads((f / "manifest.json").read_text())["animals"] for f in (far, near)]
    assert len({str([(e["label"], e["recipe"], e["files"]) for e in each]) for each in listed}) == 1
    assert same_animal((far / "x.glb").read_bytes(), (near / "x.glb").read_bytes())
    for path in near.glob("*.obj"):
        assert trimesh.load_mesh(far / path.name).visual.material.image is not None


def test_a_bad_row_is_named_as_in_its_file_and_nothing_is_left(rig, url, remote, command, tmp_path):
    (tmp_path / "herd.csv").write_text(f"Herd\n\nspecies\n{rig.species}\nunicorn\ngriffin\n")

    code, _, error = command("--request", "herd.csv", "--server", url)

    assert (code, list(remote.jobs()), (tmp_path / "out").exists()) == (1, [], False)
    assert error.startswith("dartide: herd.csv: row 5: species: unknown species 'unicorn'")
    assert error.endswith("also check row 6\n")
    assert command("unicorn", "--server", url)[2].startswith("dartide: species: unknown")


def test_a_missing_key_or_a_bad_address_gives_one_line(rig, url, command, monkeypatch):
    monkeypatch.delenv("DARTIDE_API_KEY")

    assert command(rig.species, "--server", url)[2].endswith("set DARTIDE_API_KEY\n")
    assert "should look like http://" in command(rig.species, "--server", "127.0.0.1:8000")[2]


def test_patience_runs_out_and_no_password_is_shown():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        client = dartide.Client(f"http://me:secret@{address}", patience=0.2)

        with client, pytest.raises(dartide.ServiceError, match=f"cannot reach http://{address}:"):
            client.model()


def test_the_key_never_follows_an_address_in_an_answer(rig, remote, light, monkeypatch):
    rig.worker()
    (animal,) = remote.generate(light)
    elsewhere = animal.asset.model_copy(update={"files": {"glb": "http://example.invalid/a.glb"}})
    on_the_wire(monkeypatch, lambda request, send: pytest.fail(f"asked for {request.url}"))

    with pytest.raises(dartide.ServiceError, match="not a path on it"):
        remote.fetch(elsewhere)
