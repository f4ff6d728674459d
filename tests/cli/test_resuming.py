import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from glb_view import recipe_in

from dartide.output import Folder
from dartide.tickets import ticket
from dartide_core.pipelines import Generator

SIGNAL_BEFORE_THE_THIRD_IS_LISTED = """
import signal
from dartide.ledger import Ledger

append, signals = Ledger.append, [0, 0, {}]

def signalled(*arguments):
    if number := signals.pop(0):
        signal.raise_signal(number)
    append(*arguments)

Ledger.append = signalled
import dartide.__main__
"""


def animals(folder):
    """The recipe of each GLB by name, once the manifest is seen to list exactly those."""
    found = {path.stem: recipe_in(path.read_bytes()) for path in folder.glob("*.glb")}
    listed = json.loads((folder / "manifest.json").read_text("utf-8"))["animals"]
    assert sorted(entry["name"] for entry in listed) == sorted(found)
    assert all(entry["recipe"] == found[entry["name"]] for entry in listed)
    return found


def stop_after(count, monkeypatch):
    add, calls = Folder.add, iter(range(count, -(10**6), -1))

    def interrupted(*arguments):
        if next(calls) == 0:
            raise KeyboardInterrupt
        add(*arguments)

    monkeypatch.setattr(Folder, "add", interrupted)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_batch_without_seeds_ends_as_exactly_its_animals(
    generate, tiny_model, species, tmp_path, number
):
    (tmp_path / "herd.csv").write_text("species,clips\n" + f"{species},none\n" * 6)
    command = [sys.executable, "-c", SIGNAL_BEFORE_THE_THIRD_IS_LISTED.format(int(number))]
    out = tmp_path / "out"
    subprocess.run([*command, "generate", "--request", "herd.csv", "--model", tiny_model])
    before = {path: path.stat().st_ino for path in out.glob("*.glb")}
    assert len(before) == 3
    assert (out / "manifest.json").exists() == (number == signal.SIGTERM)
    (out / ".0123456789abcdef.partial").touch()
    with (out / ".dartide.log").open("a") as log:
        log.write('\n{"height": 1.')

    code, lines, _ = generate("--request", "herd.csv")

    assert (code, len(lines), len(animals(out))) == (0, 6, 6)
    assert sum(path.stat().st_ino != inode for path, inode in before.items()) == 1
    assert not [*out.glob("*.partial"), *out.glob("*.log")]


def test_a_finished_file_makes_only_what_was_added_until_it_is_fresh(
    generate, species, tmp_path, monkeypatch
):
    herd, out = tmp_path / "herd.csv", tmp_path / "out"
    herd.write_text(f"species,name\n{species},a\n{species},b\n")
    _, lines, _ = generate("--request", herd)
    first = animals(out)

    with monkeypatch.context() as patch:
        patch.delattr(Generator, "stream")
        code, again, note = generate("--request", herd)
    herd.write_text(f"name;species\nnew;{species}\nb;{species}\na;{species}\n")
    generate("--request", herd)

    assert (code, again) == (0, lines)
    assert "2 of these were in out already" in note
    assert animals(out) == first | {"new": animals(out)["new"]}
    generate("--request", herd, "--fresh")
    assert len(animals(out)) == 6


def test_a_command_resumes_once_and_then_gives_new_animals(
    generate, species, tmp_path, monkeypatch
):
    stop_after(2, monkeypatch)

    counts = []
    for _ in range(3):
        code, _, _ = generate(species, "--count", 4, "--clips", "none")
        counts.append((code, len(animals(tmp_path / "out"))))

    assert counts == [(130, 2), (0, 4), (0, 8)]
    assert [path.name for path in (tmp_path / "out").glob(".*")] == [".dartide.lock"]


def test_commands_side_by_side_draw_different_seeds(tmp_path):
    def salt():
        with ticket(tmp_path, "zebra", lasting=False) as other:
            return other

    with ticket(tmp_path, "zebra", lasting=False) as first, ThreadPoolExecutor() as pool:
        assert pool.submit(salt).result() != first


@pytest.mark.parametrize(
    ("file", "kept"),
    [("a.glb", None), ("a.glb", 0), ("a.glb", -100), ("a.mtl", None), ("a.jpg", -100)],
)
def test_a_lost_or_shortened_file_is_made_again(generate, species, tmp_path, file, kept):
    request = species, "--seed", 1, "--name", "a", "--format", "glb,obj"
    _, lines, _ = generate(*request)
    path = tmp_path / "out" / file
    whole = path.read_bytes()
    path.unlink()
    if kept is not None:
        path.write_bytes(whole[:kept])

    assert generate(*request)[1] == lines
    assert path.read_bytes() == whole


def test_hostile_names_stay_inside_the_folder_and_apart(generate, species, tmp_path):
    labels = ["../x", "=1+1", "NUL", "Rex", "rex", str(tmp_path / "y"), "z\xe8bre", "manifest"]
    rows = [{"species": species, "name": label, "seed": n} for n, label in enumerate(labels)]
    (tmp_path / "herd.json").write_text(json.dumps(rows))

    generate("--request", "herd.json")
    generate(species, "--name", "REX")

    names = list(animals(tmp_path / "out"))
    assert len({name.lower() for name in names}) == 9
    assert {"x", "1_1", "NUL_", "Rex", "z\xe8bre"} < set(names)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["herd.json", "out"]
    listed = json.loads((tmp_path / "out/manifest.json").read_text("utf-8"))["animals"]
    assert [entry["label"] for entry in listed] == [*labels, "REX"]
