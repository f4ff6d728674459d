import io
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

import dartide
from dartide.cli import main
from dartide_core.gltf.reader import read_glb
from dartide_core.points.skin import Soup
from dartide_core.spec import DartideError
from dartide_training.points.library import check_library
from dartide_training.points.settings import PointsPreset
from dartide_training.points.views import SIZE, draw_views, orbit

BRIEF = """
points = 256
steps = 8
[fit]
visits = 40
least_steps = 40
ray_visits = 2
[diffusion]
least_steps = 250
visits = 1
"""
PLAIN = "guidance = 1\n" + BRIEF.replace("250", "3") + "size = {fold = 1, embedded = false}\n"
RED, GREEN = (200, 30, 30), (30, 160, 60)


def painted(mesh, colour):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=[colour] * len(mesh.vertices))


@pytest.fixture(scope="module")
def props(tmp_path_factory):
    folder = tmp_path_factory.mktemp("props")
    linear = np.rint(255 * (np.array(RED) / 255) ** 2.2).astype(np.uint8)  # as glTF stores it
    painted(trimesh.creation.torus(0.4, 0.15), linear).export(folder / "ring.glb")
    painted(trimesh.creation.box([2, 1, 1.4]), GREEN).export(folder / "crate.obj")
    return folder


@pytest.fixture(scope="module")
def views(props, tmp_path_factory):
    """The ring in SRN's layout."""
    folder = tmp_path_factory.mktemp("srn") / "rings" / "first"
    soup = Soup.of(read_glb(props / "ring.glb"))
    cameras = [
        type(c)(c.axes, c.position, np.array([1.8, 0.5, 0.5])) for c in orbit(soup.mesh[0], 24, 0)
    ]
    for part in "rgb", "pose":
        (folder / part).mkdir(parents=True)
    (folder / "intrinsics.txt").write_text(f"{1.8 * SIZE} 64 64 0\n0 0 0\n1\n{SIZE} {SIZE}\n")
    for number, picture in enumerate(draw_views(soup, [0], cameras).pictures[0]):
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = cameras[number].axes, cameras[number].position
        Image.fromarray(picture[..., :3]).save(folder / "rgb" / f"{number:06}.png")
        np.savetxt(folder / "pose" / f"{number:06}.txt", pose.reshape(1, 16))
    return folder


def trained(library, settings, folder):
    (folder / "settings.toml").write_text(settings)
    options = ["--engine", "points", "--preset", "quick", "--settings"]
    assert (
        main(
            [
                "train",
                str(library),
                *options,
                str(folder / "settings.toml"),
                "-o",
                str(folder / "model"),
            ]
        )
        == 0
    )
    return dartide.Model(folder / "model")


def test_props_keep_their_topology_size_and_colour(props, tmp_path):
    ring, crate = trained(props, BRIEF, tmp_path).generate(["ring", "crate"], seed=1)

    for statue, euler, extents, colour in (
        (ring, 0, [1.1, 1.1, 0.3], RED),
        (crate, 2, [2, 1, 1.4], GREEN),
    ):
        assert trimesh.Trimesh(statue.posed, statue.prop.faces).euler_number == euler
        assert trimesh.load_mesh(io.BytesIO(statue.glb()), "glb").extents == pytest.approx(
            extents, rel=0.3
        )
        assert statue.prop.colours.mean(0) == pytest.approx(colour, abs=45)


def test_posed_views_train_the_posters_kind_of_transformer(views, tmp_path):
    model = trained(views.parents[1], PLAIN, tmp_path)

    cloud, _ = model.engines.points.cloud(*model.recipes("rings", guidance=2))

    assert model.manifest.variants == {"rings": ("any",)}
    assert cloud.values.shape == (256, 25)


def test_posed_views_give_the_objects_surface_and_colour(views):
    (entry,) = check_library(views.parents[1]).values()

    subject = entry.prepare(PointsPreset(points=256))

    x, y, z = (subject.shape[:, :3] * 1.1).T
    assert np.median(np.abs(np.hypot(np.hypot(x, y) - 0.4, z) - 0.15)) < 0.02
    assert np.median(subject.colours[0], axis=0) == pytest.approx(RED, abs=12)


def turned_away(path):
    pose = np.loadtxt(path).reshape(4, 4)
    pose[:3, 3] += 0.6 * pose[:3, 0]
    np.savetxt(path, pose)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("pose/000003.txt", lambda path: path.unlink(), "view 000003: no camera"),
        ("rgb/000004.png", lambda path: path.unlink(), "view 000004: no picture"),
        ("pose/000005.txt", lambda path: path.write_text("1 2 3"), "000005: the pose is not 16"),
        ("pose/000006.txt", lambda path: path.write_text("2 " * 16), "000006: .* not a rotation"),
        ("pose/000007.txt", turned_away, "view 000007: the camera disagrees"),
        ("intrinsics.txt", lambda path: path.unlink(), r"intrinsics\.txt is missing"),
    ],
)
def test_a_missing_or_inconsistent_camera_is_named(views, tmp_path, file, damage, message):
    shutil.copytree(views, tmp_path / "first")
    damage(tmp_path / "first" / file)

    with pytest.raises(DartideError, match=message):
        check_library(tmp_path)
