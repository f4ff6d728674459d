import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import trimesh
from glb_view import recipe_in, same_animal
from PIL import Image

import dartide
from dartide_core.pipelines import Generator
from dartide_core.spec import read_manifest


def listing(folder):
    return json.loads((folder / "manifest.json").read_text())["animals"]


def contents(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def test_it_writes_each_seed_of_each_species_and_lists_them(generate, tiny_model, tmp_path):
    first, second = read_manifest(tiny_model).species[:2]

    code, lines, _ = generate(first.upper(), second, "--count", 2, "--seed", 5)

    names = [f"{name}-{seed}.glb" for name in (first, second) for seed in (5, 6)]
    assert (code, lines) == (0, [f"out/{name}" for name in names])
    for entry, name in zip(listing(tmp_path / "out"), names, strict=True):
        assert entry["files"] == {"glb": name}
        assert entry["recipe"] == recipe_in((tmp_path / "out" / name).read_bytes())


@pytest.mark.parametrize("format", ["glb", "obj", "skeleton", "thumbnail"])
@pytest.mark.parametrize("manifest_kept", [True, False])
def test_a_different_animal_gains_a_hash_and_the_same_one_does_not(
    generate, species, tmp_path, format, manifest_kept
):
    out, request = tmp_path / "out", [species, "--seed", 1, "--format", format]
    _, plain, _ = generate(*request)
    before = contents(out, f"{species}-1[._]*")
    if not manifest_kept:
        (out / "manifest.json").unlink()

    _, hashed, _ = generate(*request, "--steps", 1, "--guidance", 0.25)

    assert contents(out, f"{species}-1[._]*") == before
    assert hashed != plain
    assert generate(*request)[1] == plain
    assert generate(*request, "--steps", 1, "--guidance", 0.25)[1] == hashed
    assert len(listing(out)) == 2


def test_options_reach_the_files_and_the_manifest_measures_them(generate, species, tmp_path):
    options = "--lods --height 2.5 --clips run_loop,death --root-motion --atlas unique"
    formats = "--no-normal-map --texture-size 64 --format glb,obj --format skeleton"
    code, lines, _ = generate(species, "--seed", 1, *options.split(), *formats.split())

    (entry,) = listing(tmp_path / "out")
    assert (code, lines) == (0, [f"out/{file}" for file in entry["files"].values()])
    assert entry["files"]["glb_lod2"] == f"{species}-1_LOD2.glb"
    assert [entry["recipe"][key] for key in ("root_motion", "normal_map")] == [True, False]
    assert [clip["name"] for clip in entry["clips"]] == ["pose", "run_loop", "death"]
    meshes = [trimesh.load_mesh(tmp_path / line, process=False) for line in lines[:6]]
    assert [len(mesh.faces) for mesh in meshes] == 2 * entry["lods"]
    assert [meshes[0].bounds[1, 1], entry["height"]] == pytest.approx([2.5, 2.5], abs=0.005)
    assert meshes[5].visual.material.image.size == (128, 64)
    assert 0 < entry["capsule"]["radius"] <= entry["capsule"]["center"][1] < 2.5


def test_each_batch_of_thumbnails_has_its_own_contact_sheet(generate, species, tmp_path):
    _, first, _ = generate(species, "--seed", 1, "--count", 3, "--format", "thumbnail")
    _, second, _ = generate(species, "--seed", 4, "--format", "thumbnail")

    assert first[:3] == [f"out/{species}-{seed}_thumbnail.png" for seed in (1, 2, 3)]
    sheets = [Image.open(tmp_path / lines[-1]) for lines in (first, second)]
    assert [sheet.size for sheet in sheets] == [(512, 512), (256, 256)]


def test_a_broken_animal_is_named_and_the_others_are_written(generate, species, monkeypatch):
    decode = Generator.bodies

    def sunk(self, recipes):
        bodies = decode(self, recipes)
        bodies.vertices[::2] -= 1
        return bodies

    monkeypatch.setattr(Generator, "bodies", torch.inference_mode(sunk))
    code, lines, error = generate(species, "--seed", 1, "--count", 3)

    assert (code, lines) == (1, [f"out/{species}-2.glb"])
    assert [line.split(";")[0] for line in error.splitlines()] == [
        f"dartide: {species}-{n} failed inspection: its body is off the ground" for n in (1, 3)
    ]


def test_a_checkpoint_without_spandrel_names_the_extra(generate, species, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "spandrel", None)
    (tmp_path / "x4.pth").touch()

    code, lines, error = generate(species, "--esrgan", "x4.pth", "--texture-size", 128)

    assert (code, lines, error.count("\n")) == (1, [], 1)
    assert 'pip install ".[esrgan]"' in error


def test_a_renamed_obj_finds_its_own_coat(generate, species, tmp_path):
    generate(species, "--seed", 1)

    _, (path,), _ = generate(species, "--seed", 1, "--guidance", 0.25, "--format", "obj")

    assert path.startswith(f"out/{species}-1-")
    assert trimesh.load_mesh(tmp_path / path).visual.material.image is not None


def test_a_second_format_joins_the_same_animal(generate, species, tmp_path):
    generate(species, "--seed", 1)
    generate(species, "--seed", 1, "--format", "obj")

    (entry,) = listing(tmp_path / "out")
    assert entry["files"] == {"glb": f"{species}-1.glb", "obj": f"{species}-1.obj"}


@pytest.mark.parametrize("suffix", [".glb", ".obj", ".jpg"])
def test_someone_elses_file_is_kept(generate, species, tmp_path, suffix):
    theirs = tmp_path / f"{species}-1{suffix}"
    theirs.write_text("a week of sculpting")

    code, _, _ = generate(species, "--seed", 1, "--format", "obj", "--format", "glb", "-o", ".")

    assert (code, theirs.read_text()) == (0, "a week of sculpting")


def test_someone_elses_manifest_is_refused(generate, species, tmp_path):
    (tmp_path / "manifest.json").write_text('{"dependencies": {}}')

    code, _, error = generate(species, "-o", ".")

    assert code == 1
    assert "manifest.json is not a list of animals" in error
    assert contents(tmp_path) == {"manifest.json": b'{"dependencies": {}}'}


def test_a_request_file_may_be_a_glbs_recipe(generate, species, tmp_path):
    _, (path,), _ = generate(species, "--image-format", "png")
    glb = (tmp_path / path).read_bytes()
    (tmp_path / "again.json").write_text(json.dumps(recipe_in(glb)))

    _, (again,), _ = generate("--request", "again.json", "-o", "again")

    assert same_animal((tmp_path / again).read_bytes(), glb)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{0} {0}x", "the nearest is '{0}'"),
        ("{0} --count 0", "count: should be greater than or equal to 1"),
        ("{0} --seed -1", "seed: should be greater than or equal to 0"),
        ("{0} --format fbx", "should be 'glb', 'obj', 'skeleton', 'ply'"),
        ("{0} --clips walk_loop,fly", "'attack' or 'death' (got 'fly')"),
        ("{0} --lods 900,9", "lods: should be from 500"),
        ("{0} --texture-size 128", "texture_size: should be one of 64 (got 128)"),
        ("{0} --esrgan x4.pth", "there is no Real-ESRGAN checkpoint at x4.pth"),
        ("{0} --model nowhere", "nowhere is not a model folder"),
        ("{0} -o herd.csv", "herd.csv is not a folder"),
        ("{0} --set texture", "--set takes NAME=VALUE, not 'texture'"),
        ("{0} --set texture.mix=2", "texture.mix: should be less than or equal to 1"),
        ("{0} --edit sideways=1", "edits"),
        ("{0} --server http://127.0.0.1:8000", "--server uses the server's model"),
        ("", "name a species"),
        ("--request missing.csv", "missing.csv: No such file"),
        ("--request herd.csv", "herd.csv: row 3: count: should be a valid integer"),
        ("--request herd.csv --count 2", "--request takes no"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(generate, species, tmp_path, arguments, message):
    (tmp_path / "herd.csv").write_text(f"species,count\n{species},1\n{species},many\n")

    code, lines, error = generate(*arguments.format(species).split())

    assert (code, lines, error.count("\n")) == (1, [], 1)
    assert message.format(species) in error
    assert list(contents(tmp_path)) == ["herd.csv"]


def test_a_damaged_model_gives_one_line_and_no_file(generate, species, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    (model / "decoder.safetensors").write_bytes(b"cut short")

    code, _, error = generate(species, "--model", model)

    assert (code, error.count("\n")) == (1, 1)
    assert "decoder.safetensors does not match" in error
    assert not (tmp_path / "out").exists()


def test_a_full_disk_leaves_only_whole_listed_animals(species, tiny_model, tmp_path):
    import resource

    model = dartide.Model(tiny_model)
    (small,), (large,) = model.generate(species, seed=1), model.generate(species, formats=["obj"])
    limit = len(small.glb())
    assert max(map(len, large.obj().values())) > limit
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            dartide.save([small, large], tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    assert set(contents(tmp_path)) == {".dartide.lock", "manifest.json", f"{species}-1.glb"}
    assert len(listing(tmp_path)) == 1


def test_runs_that_share_a_folder_lose_nothing(species, tiny_model, tmp_path):
    requests = [{"species": species, "seed": 1, "guidance": n / 4} for n in range(8)]
    animals = dartide.Model(tiny_model).generate(requests)

    with ThreadPoolExecutor(8) as pool:
        paths = [path for (path,) in pool.map(lambda a: dartide.save([a], tmp_path), animals)]

    assert [recipe_in(p.read_bytes())["guidance"] for p in paths] == [n / 4 for n in range(8)]
    assert len(listing(tmp_path)) == 8


def test_a_terminal_gets_a_progress_bar_and_the_paths_stay_clean(generate, species, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")

    code, lines, bar = generate(species, "--seed", 1, "--count", 2, "--clips", "none")

    assert (code, lines) == (0, [f"out/{species}-{seed}.glb" for seed in (1, 2)])
    assert "2/2" in bar


def test_a_mistyped_option_gives_one_line():
    command = [sys.executable, "-m", "dartide", "generate", "--cuont", "2"]

    result = subprocess.run(command, capture_output=True, text=True)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "--cuont" in result.stderr
