"""Species from pictures with masks."""

import shutil

import numpy as np
import pytest
import torch
from bodies import body, capsules
from PIL import Image

from benchmarks.learning import draw_album
from dartide_core.gltf.reader import read_glb
from dartide_core.pipelines.model import Model
from dartide_core.spec import DartideError
from dartide_training.library import open_library
from dartide_training.pictures.settings import TINY
from dartide_training.preparation import prepare_library

BLUE = 40, 70, 190


@pytest.fixture(scope="module")
def pictured(tmp_path_factory):
    """A blue animal with a longer neck than any of the tiny model's."""
    folder = tmp_path_factory.mktemp("pictured")
    body(capsules(leg=0.4, neck=0.55), BLUE).export(folder / "true.glb")
    draw_album(read_glb(folder / "true.glb"), 32, folder / "library" / "Browser")
    return folder / "library"


def album_of(library):
    (album,) = open_library(library).albums.values()
    return album


def test_pictures_add_their_shape_and_colour_to_a_model(pictured, tiny_model, tmp_path):
    earlier = Model.load(tiny_model, torch.device("cpu"))

    prepared, _ = prepare_library(open_library(pictured), 64, tmp_path, earlier, TINY)

    assert prepared.names == (("browser", "browser"), *earlier.manifest.names)
    sizes = np.ptp(prepared.vertices, axis=1)
    learned, *known = sizes[:, 1] / sizes[:, 2]
    true = (0.55 + 0.55 + 0.078 + 0.014) / (0.64 + 0.688)
    assert abs(learned - true) < 0.5 * min(abs(each - true) for each in known)
    red, _, blue = np.median(prepared.part(0)["coats"], axis=(0, 1, 2))
    assert blue > 2 * red
    assert (tmp_path / "pictures-Browser.png").exists()


@pytest.mark.parametrize("mask", ["{}.mask.png", "{}_Mask.PNG", "Masks/{}.png"])
def test_a_mask_beside_a_picture_is_as_good_as_its_alpha(pictured, tmp_path, mask):
    (tmp_path / "browser" / "Masks").mkdir(parents=True)
    for path in (pictured / "Browser").iterdir():
        Image.open(path).convert("RGB").save(tmp_path / "browser" / path.name)
        Image.open(path).getchannel("A").save(tmp_path / "browser" / mask.format(path.stem), "png")

    assert torch.equal(album_of(tmp_path).pictures[:, 3], album_of(pictured).pictures[:, 3])


def test_pictures_without_masks_and_damaged_ones_are_all_named(pictured, tmp_path):
    folder = shutil.copytree(pictured / "Browser", tmp_path / "browser")
    Image.open(folder / "003.png").convert("RGB").save(folder / "003.png")
    (folder / "007.png").write_bytes(b"not a picture")

    with pytest.raises(DartideError, match=r"003\.png: has no mask.*007\.png: is not a whole"):
        _ = album_of(tmp_path).pictures


def test_pictures_alone_need_a_model_to_start_from(pictured, tmp_path):
    with pytest.raises(DartideError, match="add a mesh, or use --from"):
        prepare_library(open_library(pictured), 64, tmp_path)


def test_a_folder_of_textures_is_no_species(pictured, tmp_path):
    shutil.copytree(pictured / "Browser", tmp_path / "my textures")
    (tmp_path / "cow.gltf").write_text('{"images": [{"uri": "my%20textures/001.png"}]}')

    assert open_library(tmp_path).species == {"cow"}
