"""With the bundled encoders, and DINOv2 and Inception from the Hugging Face Hub."""

import base64
import io
import shutil

import numpy as np
import pytest
import skimage.data
import torch
from glb_view import recipe_in, same_animal
from PIL import Image, ImageDraw, ImageOps
from processes import running
from studio_page import studio_of

import dartide
from benchmarks.chromium import chromium
from benchmarks.learning import draw_album
from benchmarks.outside import validate
from benchmarks.reconstruction import GIVEN, TURNED, Trial
from dartide.cli import main
from dartide_core.gltf.reader import read_glb
from dartide_core.reconstruction.naming import Namer
from dartide_core.spec import BUNDLED, RequestError
from dartide_training.encoders.scenery import Scenery
from dartide_training.library import open_library
from dartide_training.pictures.parts import PartFinder

SECRET = "taken at 12 Secret Lane"
GREEN = 60, 140, 40


@pytest.fixture(scope="module")
def model():
    return dartide.Model()


def cut_out(model, species, **fields):
    return Image.open(io.BytesIO(model.generate(species, seed=5, **fields)[0].thumbnail(384)))


def scene(*placed, size=(520, 420)):
    noise = np.random.default_rng(0).normal(1, 0.15, (size[1] // 4, size[0] // 4, 1))
    picture = Image.fromarray((noise * GREEN).astype(np.uint8)).resize(size)
    for animal, corner in placed:
        picture.paste(animal, corner, animal)
    return picture


def jpeg(picture, **options):
    file = io.BytesIO()
    picture.convert("RGB").save(file, "jpeg", quality=92, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def photo(model, tmp_path_factory):
    """A zebra, stored on its side as a phone would, with an address in its EXIF."""
    exif, path = Image.Exif(), tmp_path_factory.mktemp("photo") / "My zebra.JPG"
    exif.update({274: 6, 270: SECRET})
    upright = scene((cut_out(model, "zebra"), (70, 20)))
    path.write_bytes(jpeg(upright.rotate(90, expand=True), exif=exif))
    return path


@pytest.fixture(scope="module")
def zebra(model, photo):
    return model.reconstruct(photo)[0]


def test_fresh_animals_are_matched_from_two_views(model):
    animals = model.generate(model.manifest.species, seed=77)
    backgrounds = [Image.fromarray(skimage.data.rocket()), Image.fromarray(skimage.data.coffee())]
    trials = (Trial(model, a, Scenery(backgrounds, 384, i)) for i, a in enumerate(animals))

    accepted, named, given, turned, _ = np.mean([each.scores(True) for each in trials], axis=0)

    assert min(accepted, named) >= 0.9
    assert given >= GIVEN
    assert turned >= TURNED


def test_it_walks_takes_an_edit_and_is_rebuilt_from_its_glb_alone(zebra, tmp_path):
    (path,) = dartide.save([zebra], tmp_path)
    other = dartide.Model()

    (again,), (taller,) = other.edit(path), other.edit(path, edits={"leg_length": 1})
    (recoated,), (stranger,) = other.edit(path, redraw="texture"), other.edit(path, seed=1)

    assert zebra.recipe.species == "zebra"
    assert validate(tmp_path) == {path.name: []}
    assert next(c for c in zebra.clips if c.name == "walk_loop").speed > 0.3
    assert again.glb() == zebra.glb()
    assert taller.measures.height > 1.03 * zebra.measures.height
    assert np.array_equal(taller.coat, zebra.coat)
    assert np.allclose(recoated.posed, zebra.posed, atol=1e-4)
    assert not np.array_equal(recoated.coat, zebra.coat)
    assert (stranger.recipe.picture, stranger.inputs) == (None, {})
    with pytest.raises(RequestError, match=r"picture: .* which its GLB holds"):
        other.generate(zebra.recipe)


def test_more_like_it_stay_nearer_than_strangers(model, zebra):
    def gaps(animals):
        return [np.abs(each.body.vertices - zebra.body.vertices).mean() for each in animals]

    near, far = (gaps(model.edit(zebra, vary=share, count=4)) for share in (0.1, 1))

    assert 0 < min(near) < max(near) < min(far)


def test_no_exif_reaches_the_output(zebra):
    for content in zebra.glb(), *zebra.inputs.values():
        assert SECRET.encode() not in content
        assert b"Exif" not in content


def test_grass_before_the_legs_stays_off_the_coat(model):
    picture, random = scene((cut_out(model, "horse"), (70, 20))), np.random.default_rng(0)
    for x, lean, height in random.uniform([0, -12, 30], [520, 12, 110], (500, 3)):
        ImageDraw.Draw(picture).line([x, 400, x + lean, 400 - height], GREEN)

    red, green, blue = model.reconstruct(jpeg(picture))[0].coat.astype(int).reshape(-1, 3).T

    assert np.mean(green > np.maximum(red, blue) + 15) < 0.005


def test_two_animals_and_a_head_are_refused_and_a_box_picks_one(model):
    wolf = cut_out(model, "wolf")
    pair = scene((ImageOps.mirror(wolf), (0, 0)), (wolf, (170, 60)), size=(560, 440))
    apart = scene((wolf, (0, 10)), (cut_out(model, "zebra"), (420, 10)), size=(820, 400))

    with pytest.raises(RequestError, match="several animals"):
        model.reconstruct(jpeg(pair), refine=False)
    with pytest.raises(RequestError, match="too little of the animal"):
        model.reconstruct(jpeg(apart.crop((410, 0, 600, 220))), refine=False)
    assert "more than one" in model.reconstruct(jpeg(apart), refine=False)[0].notices[-1]
    for box, species in ((0, 0, 400, 400), "wolf"), ((410, 0, 900, 400), "zebra"):
        assert model.reconstruct(jpeg(apart), box=box, refine=False)[0].recipe.species == species


def test_a_mask_and_a_species_overrule_what_is_seen(model):
    horse = cut_out(model, "horse")
    options = {"mask": jpeg(horse.getchannel("A")), "species": "Donkey", "refine": False}

    (animal,) = model.reconstruct(jpeg(scene((horse, (0, 0)), size=horse.size)), **options)

    assert animal.recipe.species == "donkey"


def test_an_unknown_kind_becomes_its_kin_with_a_notice(model):
    namer, imagenet = Namer(model.manifest), torch.zeros(1000)
    imagenet[288] = 0.9  # a leopard

    species, notice = namer.species(namer.kinds(imagenet), torch.zeros(len(model.manifest.names)))

    assert species in ("lion", "tiger")
    assert "a leopard, which the model lacks" in notice


def test_the_command_refuses_what_is_no_quadruped_and_goes_on(photo, tmp_path, capsys):
    for name in "coffee", "astronaut":
        Image.fromarray(getattr(skimage.data, name)()).save(tmp_path / f"{name}.webp")
    pictures, out = [*sorted(tmp_path.iterdir()), photo], tmp_path / "out"

    assert main(["reconstruct", str(pictures[0]), "-o", str(out)]) == 1
    assert not list(out.glob("*"))
    assert main(["reconstruct", *map(str, pictures), "--no-refine", "-o", str(out)]) == 1

    assert capsys.readouterr().err.count("no four-legged animal was found") == 3
    assert [path.name for path in out.glob("*.glb")] == ["My_zebra.glb"]


def test_the_client_and_the_studio_reconstruct_on_a_server(photo, zebra, tmp_path):
    drop = """([name, data]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.fromBase64(data)], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    with (
        running(tmp_path, "serve") as server,
        chromium() as browser,
        studio_of(server, browser) as studio,
    ):
        with dartide.Client(studio.origin) as client:
            (remote,) = client.reconstruct(photo, height=2)
            (edited,) = client.edit(remote.asset, height=1)
            (again,) = client.generate(remote.recipe, inputs=[remote])
        assert (remote.recipe.species, remote.asset.height, edited.asset.height) == ("zebra", 2, 1)
        assert same_animal(again.files["glb"], remote.files["glb"])

        studio.open(species="fox")
        studio.page.evaluate(drop, [photo.name, base64.b64encode(photo.read_bytes()).decode()])
        studio.page.wait_for_url("**picture.sha256**")
        studio.settle()
        first = recipe_in(studio.download())
        studio.drag(studio.page.get_by_role("slider", name="Leg length"), 0.9)
        second = recipe_in(studio.download())
        assert first["species"] == "zebra"
        assert (second["picture"], list(second["edits"])) == (first["picture"], ["leg_length"])

        studio.press("More like this one")
        studio.page.get_by_label("Candidate 2").click()
        studio.settle()
        third = recipe_in(studio.download())
        assert (third["picture"], third["toward"]["mix"]) == (first["picture"], 0.35)

        studio.control("Point cloud").check()
        studio.page.wait_for_url("**engine=points&**")
        studio.settle()
        studio.press("Redraw the coat")
        (tmp_path / "statue.glb").write_bytes(studio.download())
        assert recipe_in((tmp_path / "statue.glb").read_bytes())["engine"] == "points"
        assert validate(tmp_path) == {"statue.glb": []}
        assert studio.errors == []


def test_the_encoders_tell_the_top_of_a_pictured_body_from_its_feet(model, tmp_path):
    (path,) = dartide.save(model.generate("horse", seed=1, clips=[]), tmp_path / "made")
    draw_album(read_glb(path), 8, tmp_path / "library" / "horse")
    (album,) = open_library(tmp_path / "library").albums.values()

    parts = PartFinder(model.engines.mesh.model, BUNDLED)(album)

    inside = torch.nn.functional.avg_pool2d(album.pictures[:, 3:4].float(), 2)[:, 0] > 200
    rows, heights = inside.nonzero()[:, 1].float(), parts.of_pixels[:, 1][inside]
    assert torch.corrcoef(torch.stack([rows, heights]))[0, 1] < -0.6


def test_encoders_are_trained_for_any_model_and_leave_its_id(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    with pytest.raises(dartide.DartideError, match="train-encoders"):
        _ = dartide.Model(folder).engines.reconstructor

    assert main(["train-encoders", str(folder), "--preset", "tiny"]) == 0

    model = dartide.Model(folder)
    assert model.manifest.id == dartide.Model(tiny_model).manifest.id
    assert len(model.engines.reconstructor.sites) == 256
