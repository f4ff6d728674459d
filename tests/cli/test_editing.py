import numpy as np
import pytest

import dartide
from dartide.cli import main
from dartide.ownership import recipe_in


@pytest.fixture(scope="module")
def model(tiny_model):
    return dartide.Model(tiny_model)


@pytest.fixture(scope="module")
def pair(model):
    requests = [{"species": name, "seed": 3} for name in model.manifest.species]
    return model.generate(requests, clips=[], formats=["glb", "obj"])


@pytest.fixture
def files(pair, tmp_path):
    return [path for path in dartide.save(pair, tmp_path / "in") if path.suffix == ".glb"]


@pytest.fixture
def run(tiny_model, tmp_path, capsys):
    def run(*words):
        status = main([*map(str, words), "--model", str(tiny_model), "-o", str(tmp_path / "in")])
        out, errors = capsys.readouterr()
        return status, [line for line in out.splitlines() if line.endswith(".glb")], errors

    return run


def test_a_file_an_animal_and_a_recipe_are_edited_alike(model, pair, files):
    earlier = pair[0]
    sources = files[0], str(files[0].with_suffix(".obj")), earlier, earlier.recipe
    later = [model.edit(source, edits={"shape_pc1": 1})[0] for source in sources]

    assert {animal.recipe for animal in later} == {
        earlier.recipe.model_copy(update={"edits": {"shape_pc1": 1}})
    }
    assert np.array_equal(later[0].coat, earlier.coat)
    assert not np.allclose(later[0].body.vertices, earlier.body.vertices)


def test_a_redraw_gives_new_coats_on_the_same_body(model, pair):
    animals = [pair[0], *model.edit(pair[0], redraw="Texture", count=3)]

    assert len({animal.coat.tobytes() for animal in animals}) == 4
    assert all(np.allclose(animal.posed, pair[0].posed, atol=1e-4) for animal in animals)


def test_an_interpolation_starts_and_ends_at_its_animals(model, pair):
    start, middle, end = model.interpolate(*pair, frames=3)

    for frame, animal in zip((start, end), pair, strict=True):
        assert np.allclose(frame.posed, animal.posed, atol=1e-4)
        assert np.abs(frame.coat.astype(int) - animal.coat).mean() < 0.1
    assert middle.recipe.toward.mix == 0.5


def test_the_edit_command_keeps_the_earlier_file(run, pair, files):
    before = files[0].read_bytes()

    status, (path,), _ = run("edit", files[0], "--edit", "pose_pc1=-1", "--redraw", "texture")

    later = recipe_in(files[0].parent / path)
    assert (status, files[0].read_bytes()) == (0, before)
    assert (later.edits, later.shape) == ({"pose_pc1": -1}, pair[0].recipe.shape)
    assert later.texture.seed != pair[0].recipe.texture.seed


def test_the_interpolate_command_writes_frames_that_sort_in_order(run, files):
    status, paths, _ = run("interpolate", *files, "--frames", 11)

    mixes = [recipe_in(files[0].parent / path).toward.mix for path in sorted(paths)]
    assert (status, mixes) == (0, [frame / 10 for frame in range(11)])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["edit", "missing.glb"], "there is no file missing.glb"),
        (["edit", __file__], "holds no recipe"),
        (
            ["edit", 0, "--redraw", "textur"],
            "redraw: unknown factor 'textur'; the nearest is 'texture'",
        ),
        (
            ["edit", 0, "--edit", "shape_pc=1"],
            "unknown direction 'shape_pc'; the nearest are shape_pc",
        ),
        (["interpolate", 0, 1, "--frames", "0"], "frames: should be from 1 to 1000"),
    ],
)
def test_a_bad_edit_gets_one_line_and_writes_nothing(run, files, words, message):
    status, paths, errors = run(*(files[w] if isinstance(w, int) else w for w in words))

    assert (status, paths, errors.count("\n")) == (1, [], 1)
    assert message in errors


def test_an_animal_of_another_model_is_refused_with_advice(files):
    with pytest.raises(dartide.DartideError, match="load that model"):
        dartide.edit(files[0], seed=1)


def test_varying_moves_a_share_of_the_way_in_the_named_factors_alone(model, pair):
    first = pair[0]

    (little,) = model.edit(first, redraw="shape", vary=0.25)
    (whole,) = model.edit(little, toward={"mix": 1})

    gaps = [np.abs(each.body.vertices - first.body.vertices).mean() for each in (little, whole)]
    assert gaps[0] / gaps[1] == pytest.approx(0.25, abs=0.05)
    assert np.array_equal(little.coat, first.coat)
    for earlier, share in (first, 2), (little, 0.5):
        with pytest.raises(dartide.DartideError, match=r"^vary: "):
            model.edit(earlier, vary=share)
