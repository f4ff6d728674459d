import io
import shutil
import weakref
import zipfile
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
import torch
import trimesh
from toy import egg

from dartide_core.gltf.buffer import read_document
from dartide_core.gltf.reader import move, read_glb
from dartide_core.networks import weights
from dartide_core.pipelines import Generator
from dartide_core.spec import (
    FACTORS,
    BrokenAnimal,
    ModelError,
    RequestError,
    parse_request,
    read_manifest,
    resolve,
    write_manifest,
)

NETWORKS = "decoder", "features", "texture", "upscaler"


@pytest.fixture(scope="module")
def generator(tiny_model):
    return Generator(tiny_model, batch_size=5, cache=False)


@pytest.fixture
def recipes(generator):
    """Recipes of the model's first species, unless the fields name another."""
    manifest = generator.manifest
    defaults = {"species": manifest.species[0], "seed": 1, "steps": 3}
    return lambda **fields: resolve(parse_request(defaults | fields), manifest)


@pytest.fixture
def animal(generator, recipes):
    return lambda **fields: generator.generate(recipes(**fields))[0]


@pytest.fixture
def sampled(generator, monkeypatch):
    """The number of rows in each call of the two samplers."""
    rows = {"features": [], "texture": []}
    for name, calls in rows.items():
        denoiser = getattr(generator.model, name)

        def spy(labels, *rest, calls=calls, sample=denoiser.sample):
            calls.append(len(labels))
            return sample(labels, *rest)

        monkeypatch.setattr(denoiser, "sample", spy)
    return rows


def changed(first, second):
    """The factors that differ by more than rounding does between batches."""
    head = first.template.joint_names.index("head")  # Legs are fitted to the body, and this is not.

    def alike(clip):
        return np.allclose(*(a.clips[clip].rotations[:, head] for a in (first, second)), 0, 2e-5)

    same = {
        "shape": np.allclose(first.body.vertices, second.body.vertices, rtol=0, atol=2e-5),
        "articulation": alike(0),
        "texture": np.abs(first.coat.astype(int) - second.coat).mean() < 0.01,
        "motion": alike(1),
    }
    return {factor for factor in FACTORS if not same[factor]}


def test_a_recipe_gives_the_same_animal_alone_and_anywhere_in_a_mixed_batch(
    generator, recipes, tiny_model
):
    rng, species, batch = np.random.default_rng(0), generator.manifest.species, []
    for seed in range(12):
        factor = {"species": rng.choice(species), "mix": rng.choice([0, 0.3, 1])}
        sampler = {"steps": rng.choice([1, 2, 4]), "guidance": rng.choice([0, 1, 2.5])}
        batch += recipes(
            species=rng.choice(species), seed=seed, **sampler, **{FACTORS[seed % 4]: factor}
        )
    batch += batch[:2]

    together, restarted = generator.generate(batch), Generator(tiny_model, cache=False)

    assert [animal.recipe for animal in together] == batch
    for animal in together:
        (alone,) = restarted.generate([animal.recipe])
        assert not changed(animal, alone)
        for ours, theirs in zip(animal.clips, alone.clips, strict=True):
            assert np.abs(ours.rotations - theirs.rotations).max() < 2e-3


@pytest.mark.parametrize("factor", FACTORS)
def test_redrawing_or_borrowing_a_factor_changes_only_that_factor(generator, animal, factor):
    assert changed(animal(), animal(**{factor: {"seed": 5}})) == {factor}
    lender = {"species": generator.manifest.species[1]}
    assert changed(animal(), animal(**{factor: lender})) == {factor}


@pytest.mark.parametrize("setting", [{"seed": 2}, {"steps": 1}, {"guidance": 9}])
def test_seed_steps_and_guidance_reach_the_samplers(animal, setting):
    assert changed(animal(), animal(**setting)) == set(FACTORS)


def test_mix_runs_linearly_from_the_animals_own_factor_to_the_borrowed_one(generator, recipes):
    lender = {"species": generator.manifest.species[1], "seed": 5}
    batch = recipes()
    for mix in 0, 0.25, 1:
        batch += recipes(**dict.fromkeys(FACTORS, lender | {"mix": mix}))

    coats = torch.stack(generator.coats(batch)).float()
    shapes, poses = generator.latents(batch)

    for (plain, none, quarter, whole), rounding in (shapes, 1e-5), (poses, 1e-5), (coats, 0.5):
        assert torch.equal(plain, none)
        assert not torch.equal(plain, whole)
        assert (quarter - (0.75 * plain + 0.25 * whole)).abs().max() <= rounding


def test_identical_and_unused_draws_are_not_sampled(generator, recipes, sampled):
    fixed = {"shape": {"seed": 1}, "texture": {"seed": 2}, "articulation": {"seed": 3, "mix": 0}}
    first, second, *_ = generator.generate(recipes(count=4, **fixed))

    assert sampled == {"features": [1 + 4], "texture": [1]}
    assert changed(first, second) == {"articulation", "motion"}
    assert not np.shares_memory(first.coat, second.coat)


def test_a_stream_is_lazy_and_keeps_no_animal_of_an_earlier_batch(generator, recipes, sampled):
    stream = generator.stream(recipes(seed=seed)[0] for seed in count())
    first = weakref.ref(next(stream).coat)

    assert len(list(islice(stream, 10))) == 10
    assert 10 < sum(sampled["texture"]) <= 20  # at most one batch ahead
    assert first() is None


def test_no_recipes_give_no_animals(generator):
    assert generator.generate([]) == []


def test_loading_and_generating_leave_the_global_random_stream_alone(tiny_model, recipes):
    before = torch.get_rng_state()
    Generator(tiny_model).generate(recipes())

    assert torch.equal(torch.get_rng_state(), before)


def test_the_obj_is_the_glb_in_its_pose_and_both_stand_on_the_ground(animal, tmp_path):
    made = animal(formats=["glb", "obj"])
    files = made.files()
    (tmp_path / "a.glb").write_bytes(files["glb"])
    zipfile.ZipFile(io.BytesIO(files["obj"])).extractall(tmp_path)

    scene = read_glb(tmp_path / "a.glb")
    (surface,) = scene.surfaces
    posed = move(surface.vertices, surface.nodes, surface.weights, scene.clips["pose"][0])
    obj = trimesh.load_mesh(tmp_path / f"{made.recipe.name}.obj", process=False)

    assert np.abs(obj.triangles - posed[surface.faces]).max() < 2e-4
    assert np.abs(posed - surface.vertices).max() > 1e-3
    assert [surface.vertices[:, 1].min(), posed[:, 1].min()] == pytest.approx([0, 0], abs=1e-4)


def test_a_glb_carries_the_credit_and_a_recipe_that_makes_the_same_files(generator, animal):
    made = animal(formats=["glb", "obj"], image_format="png", texture={"seed": 4, "mix": 0.5})
    data = made.glb()
    asset = read_document(data)["asset"]

    recipe = resolve(parse_request(asset["extras"]["recipe"]), generator.manifest)

    assert generator.generate(recipe)[0].files() == made.files()
    assert asset["copyright"] == generator.manifest.credit
    assert read_document(data)["images"][0]["mimeType"] == "image/png"
    assert list(animal().files()) == ["glb"]


def test_a_recipe_of_another_model_is_refused(generator, recipes):
    with pytest.raises(RequestError, match="load that model"):
        generator.generate([recipes()[0].model_copy(update={"model": "0" * 16})])


def truncate(folder, model):
    (folder / "texture.safetensors").write_bytes((folder / "texture.safetensors").read_bytes()[:99])


def copier(source, target):
    return lambda folder, model: shutil.copy(
        folder / f"{source}.safetensors", folder / f"{target}.safetensors"
    )


def foreign_template(folder, model):
    egg()[0].save(folder / "template.safetensors")


def open_template(folder, model):
    replace(model.template, faces=model.template.faces[1:]).save(folder / "template.safetensors")


def not_finite(name):
    def damage(folder, model):
        path = folder / f"{name}.safetensors"
        network = weights.load(type(getattr(model, name)), path)
        list(network.parameters())[-1].fill_(torch.nan)
        weights.save(network, path)

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (truncate, "texture.safetensors cannot be loaded"),
        (copier("decoder", "upscaler"), "upscaler.safetensors cannot be loaded"),
        (copier("decoder", "template"), "template.safetensors cannot be loaded"),
        (copier("template", "decoder"), "decoder.safetensors cannot be loaded"),
        (copier("texture", "features"), "features and decoder do not fit"),
        (copier("features", "texture"), "texture and upscaler do not fit"),
        (foreign_template, "template and decoder do not fit"),
        (open_template, "its template is not closed"),
        *((not_finite(name), f"{name}.safetensors .* not finite") for name in NETWORKS),
    ],
)
@pytest.mark.parametrize("sealed", [False, True])
def test_a_damaged_model_is_refused_in_one_line(
    generator, tiny_model, tmp_path, damage, cause, sealed
):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    damage(folder, generator.model)
    if sealed:
        write_manifest(folder, generator.manifest.names, 1, 2, "credit", "licence")

    with pytest.raises(ModelError, match=cause if sealed else "does not match its hash") as caught:
        Generator(folder)
    assert "\n" not in str(caught.value)


def test_a_manifest_with_classes_that_the_networks_lack_is_refused(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    names = read_manifest(folder).names
    write_manifest(folder, [*names, (names[0][0], "another")], 1, 2, "credit", "licence")

    with pytest.raises(ModelError, match="variants and networks do not fit"):
        Generator(folder)


def test_a_body_that_overflows_is_never_delivered(tiny_model, recipes):
    generator = Generator(tiny_model)
    for parameter in generator.model.decoder.parameters():
        parameter.fill_(1e4)

    with pytest.raises(BrokenAnimal, match="not finite"):
        generator.generate(recipes())
