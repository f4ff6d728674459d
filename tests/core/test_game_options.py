"""Heights, clips, budgets, atlases and inspection, from a request to its files."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from dartide_core.detail import Seams
from dartide_core.gltf.buffer import read_document
from dartide_core.mesh.inspection import faults
from dartide_core.motion.clips import LOOPS
from dartide_core.pipelines import Generator, motions
from dartide_core.pipelines.coats import Painter
from dartide_core.spec import BrokenAnimal, RequestError, parse_request, resolve
from dartide_core.spec.fields import CLIPS


@pytest.fixture(scope="module")
def generator(tiny_model):
    return Generator(tiny_model, cache=False)


@pytest.fixture
def recipes(generator):
    defaults = {"species": generator.manifest.species[0], "seed": 1}
    return lambda **fields: resolve(parse_request(defaults | fields), generator.manifest)


@pytest.fixture
def animal(generator, recipes):
    return lambda **fields: generator.generate(recipes(**fields))[0]


def triangles_in(glb):
    document = read_document(glb)
    return document["accessors"][document["meshes"][0]["primitives"][0]["indices"]]["count"] // 3


def test_a_height_scales_body_and_skeleton_alone_in_its_batch_and_slows_the_pace(
    generator, recipes
):
    (plain,) = generator.generate(recipes())
    height = 4 * float(plain.body.vertices[:, 1].max())

    tall, beside = generator.generate(recipes(height=height) + recipes())

    assert tall.measures.height == pytest.approx(height, abs=1e-3)
    assert beside.body.vertices == pytest.approx(plain.body.vertices, abs=1e-4)
    assert tall.body.joints == pytest.approx(4 * plain.body.joints, abs=1e-3)
    assert tall.posed == pytest.approx(4 * plain.posed, abs=1e-3)
    for large, small in zip(tall.measures.clips[1:], plain.measures.clips[1:], strict=True):
        assert large.duration == pytest.approx(2 * small.duration, abs=1.01 / 30)  # whole frames
        stride = small.speed * small.duration
        assert large.speed * large.duration == pytest.approx(4 * stride, rel=0.01)


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({}, ["idle_loop", "walk_loop", "run_loop"]),
        ({"clips": []}, []),
        ({"clips": ["death", "run_loop"]}, ["run_loop", "death"]),
    ],
)
def test_a_glb_has_its_pose_and_the_clips_asked_for_with_their_speeds(animal, fields, names):
    made = animal(**fields)
    animations = read_document(made.glb())["animations"]

    assert [each["name"] for each in animations] == ["pose", *names]
    for each, measured in zip(animations, made.measures.clips, strict=True):
        assert each["extras"] == {"speed": measured.speed, "loop": each["name"] in LOOPS}
        assert (measured.speed > 0) == (each["name"] in ("walk_loop", "run_loop"))


def test_a_clip_does_not_depend_on_other_clips_and_a_batch_is_sampled_once(
    generator, recipes, animal, monkeypatch
):
    alone = animal(clips=["run_loop"]).clips[1]
    calls, sample = [], generator.model.motion.sample
    monkeypatch.setattr(generator.model.motion, "sample", lambda *a: calls.append(a) or sample(*a))

    batch = recipes(seed=2, clips=["feed"]) + recipes(clips=CLIPS) + recipes(seed=3)
    among = generator.generate(batch)[1].clips[3]

    assert [len(labels) for labels, *_ in calls] == [1 + 6 + 3]
    assert among.rotations == pytest.approx(alone.rotations, abs=2e-3)
    assert among.speed == pytest.approx(alone.speed, rel=1e-3)


def test_root_motion_carries_the_root_at_the_stated_speed_and_changes_nothing_else(animal):
    for still, moving in zip(animal().clips, animal(root_motion=True).clips, strict=True):
        assert still.root[-1] == pytest.approx(still.root[0])
        assert moving.root - still.root == pytest.approx(
            np.outer(still.times, [0, 0, still.speed]), abs=1e-5
        )
        assert np.array_equal(moving.rotations, still.rotations)


def test_a_skeleton_has_the_animals_joints_and_clips_and_no_mesh(animal):
    files = animal(formats=["glb", "skeleton"]).files()
    whole, bare = read_document(files["glb"]), read_document(files["skeleton"])

    assert not bare.keys() & {"meshes", "materials", "images"}
    assert bare["nodes"] == whole["nodes"][:-1]
    assert bare["skins"][0]["joints"] == whole["skins"][0]["joints"]
    assert [a["name"] for a in bare["animations"]] == [a["name"] for a in whole["animations"]]


def test_levels_keep_their_budgets_share_a_skeleton_and_are_sound(animal):
    made = animal(lods=True)
    files = made.files()

    assert list(files) == ["glb", "glb_lod1", "glb_lod2"]
    counts = tuple(map(triangles_in, files.values()))
    assert made.measures.lods == counts
    assert all(0 <= spare < 10 for spare in np.subtract((5000, 1500, 500), counts))
    documents = list(map(read_document, files.values()))
    assert documents[0]["nodes"] == documents[1]["nodes"] == documents[2]["nodes"]
    assert ["normalTexture" in d["materials"][0] for d in documents] == [False, True, True]
    for lod in made.lods:
        assert faults(lod.body.vertices, lod.template.faces) == []
        assert lod.posed[:, 1].min() == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(("triangles", "wanted"), [(5000, True), (500, False)])
def test_a_request_overrules_when_a_normal_map_is_made(animal, triangles, wanted):
    document = read_document(animal(triangles=triangles, normal_map=wanted).glb())

    assert ("TANGENT" in document["meshes"][0]["primitives"][0]["attributes"]) == wanted
    assert len(document["images"]) == 1 + wanted


def test_a_budget_above_the_whole_mesh_keeps_it(animal):
    assert np.array_equal(animal(triangles=10**6).body.vertices, animal().body.vertices)


def test_a_budgets_triangles_do_not_depend_on_what_was_made_before(generator, recipes, tiny_model):
    mixed = {"triangles": 900, "shape": {"species": generator.manifest.species[1], "mix": 0.5}}
    *_, late = generator.generate(recipes(seed=5, count=3, triangles=900) + recipes(**mixed))

    (first,) = Generator(tiny_model).generate([late.recipe])

    assert np.array_equal(first.template.faces, late.template.faces)
    assert first.body.vertices == pytest.approx(late.body.vertices, abs=1e-4)


@pytest.mark.parametrize("triangles", [None, 1000])
def test_the_unique_atlas_gives_each_side_its_own_half_and_markings(animal, triangles):
    mirrored, made = animal(triangles=triangles), animal(triangles=triangles, atlas="unique")
    template, size = made.template, len(mirrored.coat)
    x = made.body.vertices[template.faces, 0].mean(axis=1)
    u = template.corner_uv[template.corner_faces, 0].mean(axis=1)
    left, right = made.coat[:, :size][:, ::-1].astype(int), made.coat[:, size:].astype(int)

    assert np.array_equal(made.body.vertices, mirrored.body.vertices)
    assert np.array_equal(x > 0, u < 0.5)
    assert np.abs(left - mirrored.coat).mean() < np.abs(right - mirrored.coat).mean()
    assert triangles is None or made.lods[0].normal_map.shape == made.coat.shape


def test_a_smaller_coat_is_the_mean_of_the_models_own(generator, animal, monkeypatch):
    coat = torch.randint(256, (256, 256, 3), generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(Painter, "paint", lambda self, recipes: [coat.to(torch.uint8)])
    monkeypatch.setattr(Seams, "stitch", lambda self, coat: coat)

    means = coat.numpy().reshape(64, 4, 64, 4, 3).mean(axis=(1, 3))
    assert np.abs(animal(texture_size=64).coat - means).max() <= 1


def test_a_delivered_coat_is_stitched(generator, recipes, animal):
    (painted,) = generator.coats(recipes())

    assert np.array_equal(animal().coat, Seams(generator.model.template).stitch(painted.numpy()))
    assert not np.array_equal(animal().coat, painted)


def test_a_larger_coat_is_refused_without_a_checkpoint(animal):
    with pytest.raises(RequestError, match=r"should be one of 64 \(got 128\); more needs"):
        animal(texture_size=128)


def test_a_thumbnail_shows_the_whole_animal_on_nothing(animal):
    picture = Image.open(io.BytesIO(animal(formats=["thumbnail"]).files()["thumbnail"]))
    solid = np.asarray(picture)[..., 3] == 255

    assert (picture.format, picture.size) == ("PNG", (256, 256))
    assert 0.05 < solid.mean() < 0.7
    assert solid.sum() == solid[8:-8, 8:-8].sum()


@pytest.mark.parametrize(
    ("field", "factor", "offset", "fault"),
    [
        ("vertices", torch.nan, 0, "its body is not finite"),
        ("weights", torch.nan, 0, "its body is not finite"),
        ("rotations", torch.nan, 0, "its clip pose is not finite"),
        ("vertices", torch.tensor([-1, 1, 1]), 0, "its body is inside out"),
        ("vertices", 1, 0.01, "its body is off the ground"),
    ],
)
def test_a_broken_animal_fails_alone(generator, recipes, monkeypatch, field, factor, offset, fault):
    batch, broken, decode = recipes(count=3), [], generator.model.decoder.forward
    sound = generator.generate(batch)

    def damaged(*latents):
        bodies = decode(*latents)
        getattr(bodies, field)[1].mul_(factor).add_(offset)
        return bodies

    monkeypatch.setattr(generator.model.decoder, "forward", damaged)
    delivered = list(generator.stream(batch, broken.append))

    assert [a.measures for a in delivered] == [a.measures for a in sound[::2]]
    (error,) = broken
    assert str(error).startswith(f"{batch[1].name} failed inspection: {fault};")
    with pytest.raises(BrokenAnimal, match=fault):
        generator.generate(batch)


def test_a_gait_that_is_not_finite_is_never_delivered(animal, monkeypatch):
    fit = motions.fit_clip
    monkeypatch.setattr(
        motions, "fit_clip", lambda *a: replace(fit(*a), speed=torch.tensor([torch.inf]))
    )

    with pytest.raises(BrokenAnimal, match="its clip idle_loop is not finite"):
        animal()
