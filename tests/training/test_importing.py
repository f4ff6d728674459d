"""Bodies as artists export them, against capsule animals whose true form is known."""

import json

import numpy as np
import pygltflib
import pytest
import trimesh
from bodies import body, capsules
from PIL import Image
from scipy.spatial.transform import Rotation

from dartide_core.gltf.reader import read_glb
from dartide_core.spec import DartideError
from dartide_training.check import SHEET, check_library
from dartide_training.geometry.target import sample
from dartide_training.library import open_library
from dartide_training.run import train

TURNS = Rotation.create_group("O").as_matrix().round()
Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


def cartoon():
    """A head as large as the torso, stubby legs, and a long tail held straight out."""
    parts = capsules(leg=0.14, neck=0.14, girth=0.14)
    head = parts["skull"][0]
    parts["skull"] = head, head + (0, 0, 0.01), 0.2
    parts["muzzle"] = head, head + (0, -0.06, 0.2), 0.06
    parts["ear"] = head + (0.08, 0.15, -0.03), head + (0.17, 0.3, -0.04), 0.028
    parts["tail"] = (0, 0.33, -0.3), (0, 0.36, -0.67), 0.022
    return parts


@pytest.fixture(scope="module")
def meshes():
    return [body(parts, pitch=0.024) for parts in (capsules(horns=True), cartoon())]


def exported(folder, mesh, name="beast.glb", matrix=None, **notes):
    mesh = mesh.copy()
    mesh.vertices = mesh.vertices @ (np.eye(3) if matrix is None else matrix).T
    folder.mkdir(exist_ok=True)
    mesh.export(folder / name)
    if notes:
        (folder / "library.json").write_text(json.dumps({"format": 1, **notes}), "utf-8-sig")
    return open_library(folder).sources["beast", "beast"]


def colours(source):
    (surface,) = source.scene.surfaces
    return sample(np.asarray(surface.coats[0], float), surface.uv)[:, :3] * surface.tints


@pytest.mark.parametrize("seed", range(8))
def test_any_unit_up_axis_and_facing_give_the_same_body(meshes, tmp_path, seed):
    random, mesh = np.random.default_rng(seed), meshes[seed % 2]
    yaw = Rotation.from_euler("y", random.uniform(0, 7) * (seed > 3)).as_matrix()
    matrix = random.choice([0.01, 1, 100]) * TURNS[random.integers(24)] @ yaw
    found = exported(tmp_path, mesh, matrix=matrix).placement.matrix
    np.testing.assert_allclose(found @ matrix, np.eye(3), atol=0.01)


def test_notes_override_orientation_and_height_and_points_follow(meshes, tmp_path):
    own = {"Beast/Beast ": {"height": 3, "facing": "+Y", "eye": [0, 0, 100]}}
    source = exported(tmp_path, meshes[0], matrix=100 * Z_UP, up="z", bodies=own)
    assert str(source.placement) == "up +z, facing +y"
    assert np.ptp(source.scene.surfaces[0].vertices[:, 1]) == pytest.approx(3)
    assert source.marks.eye == pytest.approx((0, 3 / meshes[0].extents[1], 0))


@pytest.mark.parametrize("name", ["beast.obj", "beast.GLB", "beast.gltf"])
def test_each_format_gives_the_same_coat(meshes, tmp_path, name):
    mesh = meshes[0].copy()
    if name.endswith("gltf"):
        for part, content in trimesh.exchange.gltf.export_gltf(mesh.scene()).items():
            (tmp_path / part.replace("model", "beast")).write_bytes(content)
        source = open_library(tmp_path).sources["beast", "beast"]
    else:
        source = exported(tmp_path, mesh, name)
    heights = source.scene.surfaces[0].vertices[:, 1]
    assert colours(source)[heights < 0.05].max() == pytest.approx(10)
    assert colours(source)[heights > 0.3].max(0) == pytest.approx([150, 100, 60])


@pytest.mark.parametrize(("name", "gamma"), [("beast.obj", 1), ("beast.glb", 2.2)])
def test_vertex_colours_are_the_coat(meshes, tmp_path, name, gamma):
    mesh, wanted = meshes[0].copy(), np.array([200, 120, 60])
    stored = np.tile(255 * (wanted / 255) ** gamma, (len(mesh.vertices), 1)).round()
    mesh.visual = trimesh.visual.ColorVisuals(mesh, vertex_colors=stored.astype(np.uint8))
    assert colours(exported(tmp_path, mesh, name)).mean(0) == pytest.approx(wanted, abs=2)


def test_a_palette_keeps_its_colours_apart_and_a_texture_transform_is_applied(tmp_path):
    mesh = trimesh.creation.box()
    palette = Image.fromarray(np.uint8([[[255, 0, 0], [0, 0, 255]]]))
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=palette)
    mesh.visual = trimesh.visual.TextureVisuals(np.full((8, 2), 0.1), material)
    gltf = pygltflib.GLTF2.load_from_bytes(mesh.export(file_type="glb"))
    gltf.samplers, gltf.textures[0].sampler = [pygltflib.Sampler(magFilter=pygltflib.NEAREST)], 0
    texture = gltf.materials[0].pbrMetallicRoughness.baseColorTexture
    texture.extensions = {"KHR_texture_transform": {"offset": [0.35, 0], "scale": [2, 1]}}
    gltf.save_binary(tmp_path / "box.glb")
    (surface,) = read_glb(tmp_path / "box.glb").surfaces
    assert (sample(np.asarray(surface.coats[0], float), surface.uv) == [0, 0, 255, 255]).all()


def test_a_changed_texture_beside_the_file_is_a_new_source(meshes, tmp_path):
    before = exported(tmp_path, meshes[0], "beast.obj").key
    Image.new("RGB", (4, 4), "red").save(next(tmp_path.glob("*.png")))
    assert open_library(tmp_path).sources["beast", "beast"].key != before


@pytest.fixture
def faulty(meshes, tmp_path):
    folder = tmp_path / "library"
    exported(folder, meshes[0], "beast.obj")
    next(folder.glob("*.png")).unlink()
    (folder / "empty.glb").write_bytes(b"")
    (folder / "damaged.glb").write_bytes(b"glTF\x02\0\0\0 and then nonsense")
    return folder


def test_every_unreadable_file_is_named_before_any_work(faulty, tmp_path):
    with pytest.raises(DartideError, match=r"beast.obj: its texture .* is missing.*damaged.*empty"):
        train(faulty, tmp_path / "model", "tiny")
    assert not list(tmp_path.glob("model*"))


def test_a_ball_and_a_biped_are_named_before_any_fit(tmp_path):
    biped = {
        "trunk": ((0, 0.55, 0), (0, 0.9, 0), 0.12),
        "head": ((0, 1.0, 0), (0, 1.1, 0.04), 0.08),
        "leg": ((0.08, 0.55, 0), (0.1, 0.03, 0), 0.045),
        "arm": ((0.1, 0.9, 0), (0.24, 0.55, 0), 0.035),
    }
    body(biped, pitch=0.03).export(tmp_path / "biped.glb")
    trimesh.creation.icosphere().export(tmp_path / "ball.glb")
    with pytest.raises(DartideError, match=r"ball.glb: it does not stand.*biped.glb: it does not"):
        train(tmp_path, tmp_path / "model", "tiny")
    assert not list(tmp_path.glob("model*"))


def test_the_check_fits_a_cartoon_of_loose_parts_and_goes_on_past_bad_files(faulty, tmp_path):
    parts = cartoon()
    groups = [("torso", "neck", "front", "hind", "tail"), ("skull", "muzzle"), ("ear",)]
    pieces = [body({name: parts[name] for name in group}, pitch=0.02) for group in groups]
    trimesh.Scene(pieces).export(faulty / "toon.glb")
    findings = check_library(faulty, tmp_path / "work")
    toon = findings.pop("toon/toon")
    assert (toon.buds, toon.placement) == (["tail", "ear"], "up +y, facing +z")
    assert toon.error < 0.01
    assert [type(fault) for fault in findings.values()] == [DartideError] * 3
    assert Image.open(tmp_path / "work" / SHEET).width > 900


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1, "bodies": {"grazer/missing": {}}}', "library lacks: grazer/missing"),
        ('{"format": 1, "bodies": {"grazer/plain": {"eye": [1, 2]}}}', r"grazer/plain\.eye"),
        ('{"format": 1, "up": "y", "bodies": {"grazer/plain": {"facing": "-y"}}}', "cannot face"),
        ('{"format": 2}', "format"),
    ],
)
def test_faulty_notes_are_refused_before_any_work(library, tmp_path, text, message):
    (tmp_path / "notes.json").write_text(text)
    with pytest.raises(DartideError, match=message):
        train(library, tmp_path / "model", "tiny", tmp_path / "notes.json")
    assert not (tmp_path / "model.work").exists()
