import shutil

import numpy as np
import pytest
import torch
from pygltflib import GLTF2

from dartide_core.diffusion.steering import interpolated
from dartide_core.pipelines import Generator
from dartide_core.pipelines.blends import Blend, Samples, Source
from dartide_core.pipelines.model import Model
from dartide_core.spec import ModelError, between, edited, parse_request, resolve, write_manifest

RAW = {"shape": "shape_pc1", "articulation": "pose_pc1", "texture": "coat_pc1"}


@pytest.fixture(scope="module")
def generator(tiny_model):
    return Generator(tiny_model, cache=False)


@pytest.fixture
def recipe(generator):
    defaults = {"species": generator.manifest.species[0], "seed": 1, "clips": []}
    return lambda **fields: resolve(parse_request(defaults | fields), generator.manifest)[0]


def samples(generator, recipes):
    """Each factor's numbers, a row for each recipe."""
    parts = *generator.latents(recipes), torch.stack(generator.coats(recipes)).float() / 255
    return {factor: part.flatten(1) for factor, part in zip(RAW, parts, strict=True)}


def test_shifts_are_linear_between_their_timesteps_and_level_beyond():
    shift = interpolated(torch.tensor([[[1.0], [3.0], [-1.0]]]), [10, 20, 60])

    assert [shift(time).item() for time in (0, 10, 15, 50, 60, 999)] == [1, 1, 2, 0, -1, -1]


@pytest.mark.parametrize("sampler", [{}, {"steps": 7, "guidance": 2}])
@pytest.mark.parametrize("factor", RAW)
def test_an_edit_changes_its_own_factor_alone_in_any_batch(generator, recipe, factor, sampler):
    batch = [recipe(**sampler), recipe(**sampler, edits={RAW[factor]: 1}), recipe(seed=2)]
    together = samples(generator, batch)
    plain, moved = (samples(generator, [each]) for each in batch[:2])

    assert {name for name in RAW if (plain[name] - moved[name]).abs().max() > 1e-3} == {factor}
    for name in RAW:
        assert (together[name][:2] - torch.cat([plain[name], moved[name]])).abs().mean() < 1e-3


def test_an_edit_samples_only_the_factor_that_it_changes(tiny_model, recipe, monkeypatch):
    calls, sample = [], Model.sample
    monkeypatch.setattr(Model, "sample", lambda *a: calls.append((a[1], len(a[2]))) or sample(*a))
    generator, earlier = Generator(tiny_model), recipe(clips=["walk_loop"])
    generator.generate([earlier])

    for changes, expected in [
        ({"edits": {"shape_pc1": 1}}, [("features", 1)]),
        ({"edits": {"pose_pc1": 1}}, [("features", 1)]),
        ({"texture": {"seed": 9}}, [("texture_distilled", 1)]),
        ({"motion": {"seed": 9}}, [("motion", 1)]),
        ({"height": 2, "formats": ["obj"]}, []),
    ]:
        calls.clear()
        generator.generate(resolve(edited(earlier, changes), generator.manifest))
        assert calls == expected


def test_only_the_samples_last_used_are_kept():
    made = []

    def make(sources):
        made.extend(source.seed for source in sources)
        return [torch.tensor(source.seed) for source in sources]

    kept = Samples(make, kept=2)
    seeds = [1, 2, 1, 3, 1, 2]

    assert [int(kept.realise([Blend.only(Source(0, s, 0, 1))])[0]) for s in seeds] == seeds
    assert made == [1, 2, 3, 2]


def test_interpolation_runs_linearly_between_any_two_animals(generator, recipe):
    lender = {"species": generator.manifest.species[1], "mix": 0.3}
    first = recipe(texture=lender)
    second = recipe(species=lender["species"], seed=5, steps=2, shape={"seed": 3, "mix": 0.6})
    path = [resolve(between(first, second, m, {}), generator.manifest)[0] for m in (0, 0.25, 1)]

    for start, end, *steps in samples(generator, [first, second, *path]).values():
        assert not torch.equal(start, end)
        for step, mix in zip(steps, (0, 0.25, 1), strict=True):
            assert (step - start.lerp(end, mix)).abs().max() < 1.01 / 255


@pytest.mark.parametrize("fields", [{}, {"triangles": 900}, {"atlas": "unique"}])
def test_a_morph_target_at_weight_one_is_the_edit_by_one(generator, recipe, fields):
    names, edits = ["shape_pc2", "shape_pc1"], {"shape_pc1": -0.5}
    morphing, raised = generator.generate(
        [recipe(morphs=names, edits=edits, **fields), recipe(edits={"shape_pc1": 0.5}, **fields)]
    )

    gltf = GLTF2.load_from_bytes(morphing.glb())
    (mesh,) = gltf.meshes

    def vectors(index):
        view = gltf.bufferViews[gltf.accessors[index].bufferView]
        return np.frombuffer(
            gltf.binary_blob(), "<f4", view.byteLength // 4, view.byteOffset
        ).reshape(-1, 3)

    base, target = mesh.primitives[0].attributes, mesh.primitives[0].targets[1]
    assert (mesh.extras["targetNames"], mesh.weights) == (names, [0, 0])
    assert np.abs(vectors(target["POSITION"])).max() > 1e-3
    wanted = raised.body.vertices[raised.template.corner_vertex]
    assert np.allclose(vectors(base.POSITION) + vectors(target["POSITION"]), wanted, atol=1e-4)
    normals = vectors(base.NORMAL) + vectors(target["NORMAL"])
    assert np.allclose(np.linalg.norm(normals, axis=1), 1, atol=1e-4)


def test_morph_targets_are_scaled_with_the_body(generator, recipe):
    natural, tall = generator.generate(recipe(morphs=["shape_pc1"], height=h) for h in (None, 9))
    scale = 9 / natural.body.vertices[:, 1].max()

    morphs = [animal.lods[0].morphs["shape_pc1"] for animal in (natural, tall)]
    assert np.allclose(morphs[0] * scale, morphs[1], atol=1e-3)


def test_directions_are_refused_once_a_network_has_changed(tiny_model, generator, tmp_path):
    folder, card = shutil.copytree(tiny_model, tmp_path / "model"), generator.manifest
    content = bytearray((folder / "features.safetensors").read_bytes())
    content[-2] ^= 1
    (folder / "features.safetensors").write_bytes(content)
    write_manifest(folder, card.names, card.guidance, card.steps, "", "")

    with pytest.raises(ModelError, match="its directions and networks do not fit together"):
        Generator(folder)
