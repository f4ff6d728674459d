"""The points engine's parts against known answers, and the bundled model as a whole."""

import io
import json
import re

import numpy as np
import pytest
import torch
import trimesh
from glb_view import recipe_in

import dartide
from dartide.cli import main
from dartide_core.diffusion.constraints import pinned
from dartide_core.diffusion.sampler import SeededNoise, ddim
from dartide_core.diffusion.schedule import cosine_schedule
from dartide_core.networks.transformer import POSTER_40M, POSTER_300M, Transformer, TransformerSize
from dartide_core.points import extraction
from dartide_core.points.cloud import Cloud, choose_points
from dartide_core.points.field import Field, FieldConfig, FieldSize
from dartide_core.points.rays import render
from dartide_core.points.skin import surface_of_triangles
from dartide_core.spec import BUNDLED, RequestError
from dartide_core.surfaces import surface_input

SMALL = {"engine": "points", "triangles": 1000, "texture_size": 128}


def cloud_of(mesh, logits=lambda places: 0 * places):
    shape = choose_points(surface_of_triangles(mesh.triangles).astype(float), 1024)
    values = np.hstack([shape, logits(shape[:, :3]), np.zeros((1024, 16))])
    return Cloud(torch.from_numpy(values).float())


@pytest.fixture(scope="module")
def field():
    """Untrained, it blends the points' tangent planes and tints."""
    field = Field(FieldConfig(FieldSize())).requires_grad_(False)
    for parameter in field.g[-1].parameters():
        parameter.zero_()
    return field


@pytest.fixture(scope="module")
def model():
    return dartide.Model()


@pytest.mark.parametrize("inverted", [False, True])
def test_a_ring_is_extracted_with_its_hole_and_volume(field, inverted):
    ring = trimesh.creation.torus(0.35, 0.13)
    given = trimesh.Trimesh(ring.vertices, ring.faces[:, ::-1]) if inverted else ring

    vertices, faces = extraction.decimated(*extraction.surface(field, cloud_of(given)), 2000)

    found = trimesh.Trimesh(vertices, faces)
    assert (found.is_watertight, found.euler_number, len(faces) <= 2000) == (True, 0, True)
    assert found.volume == pytest.approx(ring.volume, rel=0.1)


def test_a_ray_that_grazes_one_ball_goes_on_to_the_next(field):
    balls = [
        trimesh.creation.icosphere(3, r).apply_translation([0, 0, z])
        for r, z in ((0.15, 0.35), (0.3, -0.2))
    ]
    cloud = cloud_of(
        trimesh.util.concatenate(balls),
        lambda p: np.where(p[:, 2:] > 0.15, [9, -9, -9], [-9, 9, -9]),
    )
    across = np.linspace(0, 0.45, 451)
    origins = np.column_stack([across, 0 * across, 2 + 0 * across])

    red, green, blue = render(field, cloud, origins, np.tile([0, 0, -1.0], (451, 1)), 0.01).T

    assert red[:130].min() > 0.95
    assert green[180:280].min() > 0.95
    assert blue[:280].max() < 0.1  # No white shows through the first ball's outline.
    assert blue[330:].min() > 0.95


def test_pinned_channels_stay_and_the_others_follow_them():
    alpha_bar, known = cosine_schedule(), torch.full((1, 2, 2000), 1.5)

    def estimate(x, time):  # exact, for a unit normal that both channels share
        a = alpha_bar[time]
        return (a.sqrt() * x.sum(1, keepdim=True) / (1 + a)).expand_as(x)

    noise = SeededNoise([0], (2, 2000))
    hold = pinned(known, torch.tensor([[True], [False]]), noise())
    x = ddim(estimate, alpha_bar, noise, 200, eta=1, constrain=hold)

    assert torch.equal(x[:, 0], known[:, 0])
    assert x[:, 1].mean() == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize(("size", "millions"), [(POSTER_40M, 40), (POSTER_300M, 311)])
def test_the_posters_transformers_have_its_sizes(size, millions):
    with torch.device("meta"):
        network = Transformer(size, (38, 512), (0,), ())
    count = sum(parameter.numel() for parameter in network.parameters())
    assert count == pytest.approx(millions * 1e6, rel=0.03)


def test_the_posters_transformer_ignores_the_order_of_points():
    torch.manual_seed(0)
    network = Transformer(TransformerSize(16, 2, 2), (9, 20), (0,), ())
    torch.nn.init.normal_(network.head[1].weight)
    x, order, zero = torch.randn(1, 9, 20), torch.randperm(20), torch.zeros(1, dtype=torch.long)

    assert torch.allclose(
        network(x[..., order], zero, zero), network(x, zero, zero)[..., order], atol=1e-4
    )


def test_each_factor_changes_its_own_half_of_the_cloud(model):
    changes = (
        {},
        {"texture": {"seed": 1}},
        {"texture": {"species": "tiger"}},
        {"shape": {"seed": 1}},
    )
    first, recoated, striped, reshaped = (
        model.generate("wolf", seed=4, **SMALL, **each)[0].prop for each in changes
    )

    for other in recoated, striped:
        assert np.array_equal(other.points, first.points)
        assert np.abs(other.colours.astype(float) - first.colours).mean() > 2
    assert np.array_equal(reshaped.features, first.features)
    assert np.abs(reshaped.points - first.points).mean() > 0.003


def test_every_format_is_written_and_makes_the_object_again(model, tmp_path):
    formats = ["glb", "obj", "ply", "thumbnail", "turntable"]
    (statue,) = model.generate("pig", seed=1, height=0.5, formats=formats, **SMALL)
    glb, obj, ply, *_ = paths = dartide.save([statue], tmp_path)

    mesh = trimesh.load_mesh(glb)
    assert mesh.bounds[:, 1] == pytest.approx([0, 0.5], abs=1e-4)
    edges = trimesh.geometry.faces_to_edges(statue.prop.faces)
    assert sorted(edges.tolist()) == sorted(edges[:, ::-1].tolist())  # no hole
    assert np.allclose(trimesh.load_mesh(obj).bounds, mesh.bounds, atol=1e-3)
    assert np.allclose(trimesh.load(ply).vertices, statue.prop.points, atol=1e-5)
    assert {dartide.editing.recipe_of(path) for path in paths[:5]} == {statue.recipe}
    assert model.edit(ply)[0].glb() == statue.glb()
    assert dartide.save([statue], tmp_path) == paths


def test_a_users_mesh_is_the_shape_and_travels_in_the_glb(model, tmp_path, capsys):
    ring = trimesh.creation.torus(2, 0.7).apply_translation([5, 5, 5])
    ring.export(tmp_path / "Ring.STL", "stl")
    words = [
        "generate",
        "zebra",
        "--mesh",
        tmp_path / "Ring.STL",
        "--triangles",
        1000,
        "-o",
        tmp_path,
    ]
    assert main(list(map(str, words))) == 0
    path = tmp_path / capsys.readouterr().out.strip()

    (tiger,) = model.edit(path, texture={"species": "tiger"})

    mesh = trimesh.load_mesh(io.BytesIO(tiger.glb()), "glb")
    assert mesh.extents == pytest.approx(ring.extents, rel=0.05)
    assert mesh.volume == pytest.approx(ring.volume, rel=0.1)
    assert np.array_equal(mesh.vertices, trimesh.load_mesh(path).vertices)
    with pytest.raises(RequestError, match=r"surface: .* which its GLB holds"):
        model.generate(recipe_in(path.read_bytes()))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.fbx", b"", "should end in"),
        ("a.glb", b"glTF", "mesh: "),
        ("a.obj", b"v 0 0 0", "no triangles"),
    ],
)
def test_an_unusable_mesh_is_named(model, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RequestError, match=message):
        model.generate("zebra", mesh=tmp_path / name)


@pytest.mark.parametrize(
    "fields",
    [
        {"clips": ["walk_loop"]},
        {"articulation": {"seed": 1}},
        {"motion": {"species": "fox"}},
        {"root_motion": True},
        {"edits": {"leg_length": 0.5}},
        {"morphs": ["leg_length"]},
        {"toward": {"species": "fox"}},
        {"lods": True},
        {"formats": ["skeleton"]},
        {"atlas": "mirrored"},
        {"guidance": 2},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_what_the_engine_cannot_honour_is_refused_by_name(model, fields):
    with pytest.raises(RequestError, match=f"^{re.escape(*fields)}: the points engine"):
        model.recipes("wolf", engine="points", **fields)


def test_a_copy_of_the_model_keeps_both_engines_and_the_encoders(model, tmp_path):
    model.copy(tmp_path / "copy")

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.safetensors")}

    assert files(tmp_path / "copy") == files(BUNDLED)
    assert dartide.Model(tmp_path / "copy").manifest.whole_id == model.manifest.whole_id


def test_the_bundled_additions_stay_small():
    for folder, mebibytes in ("points", 10), ("picture", 5):
        assert 0 < sum(p.stat().st_size for p in (BUNDLED / folder).iterdir()) <= mebibytes * 2**20


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"accessors": [{"count": 10**9, "componentType": 5126, "type": "VEC3"}]},
            "unpacks to over",
        ),
        ({"buffers": [{"uri": "beside.bin", "byteLength": 4}]}, "a file of its own"),
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "requires KHR_draco"),
    ],
)
def test_an_uploaded_gltf_is_bounded_and_reads_no_other_file(change, message):
    mesh = {"primitives": [{"attributes": {"POSITION": 0}}]}
    document = {"scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}], "meshes": [mesh]} | change

    with pytest.raises(RequestError, match=message):
        surface_input(json.dumps(document).encode(), "a.gltf")
