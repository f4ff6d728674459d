import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dartide_core.spec import FACTORS, Manifest, RequestError, limits, parse_request, resolve
from dartide_core.spec.coats import Checkpoint, CoatSizes
from dartide_core.spec.fields import CLIPS

MANIFEST = Manifest(
    variants={"deer": ("doe", "stag"), "Sea Lion": ("bull", "cow", "pup"), "zebra": ("plains",)},
    guidance=1.5,
    steps=6,
    credit="",
    licence="",
    files={},
)


def recipes(**request):
    return resolve(parse_request(request), MANIFEST)


def test_a_species_alone_gives_one_animal_with_the_models_defaults():
    (recipe,) = recipes(species="deer")

    assert (recipe.guidance, recipe.steps, recipe.formats) == (1.5, 6, ("glb",))
    assert recipe.model == MANIFEST.id
    assert len({recipe.factor(name).seed for name in FACTORS}) == 4
    for name in FACTORS:
        assert recipe.factor(name).model_dump(exclude={"own_seed"}) == {
            **dict(recipe.own(name)),
            "mix": 1,
        }


def test_a_seed_left_out_is_random():
    assert len({recipes(species="deer")[0].seed for _ in range(5)}) > 1


def test_zero_is_a_value_and_not_a_blank():
    (recipe,) = recipes(species="deer", seed=0, guidance=0, shape={"seed": 0, "mix": 0})

    assert (recipe.seed, recipe.guidance, recipe.shape.seed, recipe.shape.mix) == (0, 0, 0, 0)


def test_null_and_empty_objects_mean_left_out():
    blanks = {"count": None, "variant": None, "edits": {}, "shape": {"mix": None}, "texture": None}

    assert recipes(species="deer", seed=1, **blanks) == recipes(species="deer", seed=1)


def test_names_ignore_case_and_spaces_and_take_the_models_spelling():
    (recipe,) = recipes(species=" sea lion ", variant="PUP\n", seed=3, formats=[" OBJ", "glb"])

    assert (recipe.species, recipe.variant, recipe.formats) == ("Sea Lion", "pup", ("glb", "obj"))
    assert recipe.name == "Sea_Lion-3"


def test_count_equals_requests_for_consecutive_seeds():
    herd = recipes(species="deer", seed=7, count=4)

    assert herd == [recipes(species="deer", seed=seed)[0] for seed in (7, 8, 9, 10)]
    assert {recipe.variant for recipe in herd} == {"doe", "stag"}


def test_a_given_factor_seed_stays_fixed_and_all_share_the_first_variant():
    herd = recipes(species="deer", seed=7, count=10, shape={"seed": 1})

    assert {recipe.variant for recipe in herd} == {recipes(species="deer", seed=7)[0].variant}
    assert len({recipe.shape for recipe in herd}) == 1
    assert len({recipe.texture for recipe in herd}) == 10


def test_a_fixed_borrowed_coat_is_one_coat():
    herd = recipes(species="deer", count=6, texture={"species": "sea lion", "seed": 3})

    assert len({recipe.texture for recipe in herd}) == 1


def test_a_factors_seed_changes_nothing_else():
    (plain,) = recipes(species="deer", seed=4)
    for seed in range(6):
        (redrawn,) = recipes(species="deer", seed=4, texture={"seed": seed})

        assert redrawn.model_dump(exclude={"texture"}) == plain.model_dump(exclude={"texture"})
        assert redrawn.texture.variant == plain.variant
        assert redrawn.own("texture") == plain.own("texture")


def test_factors_inherit_the_variant_unless_they_name_another_species():
    (recipe,) = recipes(
        species="deer",
        variant="stag",
        seed=2,
        shape={"species": "DEER"},
        articulation={"variant": "doe"},
        texture={"species": "zebra"},
    )

    assert [recipe.factor(name).variant for name in FACTORS] == ["stag", "doe", "plains", "stag"]


def test_the_digest_tells_animals_apart_but_not_formats():
    def digest(**fields):
        return recipes(species="deer", seed=1, **fields)[0].digest

    assert digest() == digest(formats=["obj"])
    assert len({digest(), digest(steps=2), digest(shape={"mix": 0.5, "seed": 1})}) == 3


def test_a_coat_above_the_models_size_needs_a_checkpoint_which_the_recipe_then_demands():
    ours, other = (Checkpoint(name=f"{digit}.pth", sha256=digit * 64) for digit in "01")

    def recipe(loaded, **fields):
        request = parse_request({"species": "deer"} | fields)
        return resolve(request, MANIFEST, CoatSizes(256, loaded))[0]

    large = recipe(ours, texture_size=1024)

    assert [large.esrgan, recipe(ours, texture_size=256).esrgan] == [ours, None]
    assert recipe(ours, **large.model_dump()) == large
    for loaded in None, other:
        with pytest.raises(RequestError, match=r"needs the Real-ESRGAN checkpoint '0\.pth'"):
            recipe(loaded, **large.model_dump())
    with pytest.raises(RequestError, match=r"one of 64, 128, 256 \(got 512\); more needs"):
        recipe(None, texture_size=512)
    with pytest.raises(RequestError, match=r"one of 64, 128, 256, 512, 1024 \(got 2048\)$"):
        recipe(ours, texture_size=2048)


SPECIES = st.sampled_from(MANIFEST.species)
SEEDS = st.integers(0, limits.MAX_SEED - 3)
FACTOR = st.fixed_dictionaries(
    {}, optional={"species": SPECIES, "seed": SEEDS, "mix": st.floats(0, 1)}
)


@settings(derandomize=True, deadline=None)
@given(
    st.fixed_dictionaries(
        {"species": SPECIES},
        optional={
            "seed": SEEDS,
            "count": st.integers(1, 3),
            **dict.fromkeys(FACTORS, FACTOR),
            "clips": st.lists(st.sampled_from(CLIPS)),
            "height": st.floats(0.01, 100),
            "lods": st.booleans() | st.lists(st.integers(500, 9000), max_size=6),
        },
    )
)
def test_a_recipe_is_a_request_for_itself(data):
    for recipe in recipes(**data):
        assert recipes(**json.loads(recipe.model_dump_json())) == [recipe]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"species": "zerba"}, "species: unknown species 'zerba'; the nearest is 'zebra'"),
        ({"variant": "stagg"}, "variant: unknown deer variant 'stagg'; the nearest is 'stag'"),
        ({"texture": {"species": "dear"}}, "texture.species: unknown species 'dear'"),
        ({"shape": {"species": "zebra", "variant": "doe"}}, "shape.variant: unknown zebra variant"),
        ({"species": None, "specie": "deer"}, "unknown field 'specie'; the nearest is 'species'"),
        ({"shape": {"sed": 1}}, "shape: unknown field 'sed'; the nearest is 'seed'"),
        ({"species": None}, "species: is required"),
        ({"count": 0}, "count: should be greater than or equal to 1 (got 0)"),
        ({"count": 10_001}, "count: should be less than or equal to 10000"),
        ({"seed": True}, "seed: should be a number"),
        ({"seed": 1.5}, "seed: should be a valid integer"),
        ({"seed": limits.MAX_SEED, "count": 2}, "seed: with this count, seeds would pass"),
        ({"guidance": float("nan")}, "guidance: should be"),
        ({"shape": {"mix": 1.1}}, "shape.mix: should be less than or equal to 1"),
        ({"texture": "zebra"}, "texture: should be an object"),
        (
            {"formats": ["fbx"]},
            "formats: should be 'glb', 'obj', 'skeleton', 'ply', 'thumbnail' or 'turntable' (got",
        ),
        ({"formats": "glb"}, "formats: should be a list"),
        ({"formats": []}, "formats: should name at least one"),
        ({"engine": "voxels"}, "engine: should be 'mesh' or 'points'"),
        ({"engine": "points"}, "engine: this model has only the mesh engine"),
        ({"edits": {"girth": 1}}, "edits: unknown direction 'girth'; this model has none"),
        ({"motion": {"species": "dear"}}, "motion.species: unknown species 'dear'"),
        ({"clips": ["walk"]}, "clips: should be 'idle_loop', 'walk_loop', 'run_loop', 'feed', 'a"),
        ({"height": 0}, "height: should be from 0.01 to 100 metres (got 0)"),
        ({"height": float("nan")}, "height: should be from 0.01 to 100 metres"),
        ({"triangles": 499}, "triangles: should be from 500 to 1000000 triangles (got 499)"),
        ({"lods": [900, 100]}, "lods: should be from 500 to 1000000 triangles (got 100)"),
        ({"lods": list(range(500, 507))}, "lods: should name at most 6"),
        ({"lods": 3}, "lods: should be a list"),
        ({"lods": True, "triangles": 900}, 'triangles: give either this or "lods"'),
        ({"normal_map": True}, 'normal_map: needs "triangles" or "lods"'),
        ({"atlas": "flat"}, "atlas: should be 'mirrored' or 'unique'"),
        ({"texture_size": 500}, "texture_size: should be one of 64, 128, 256, 512, 1024, 2048, 4"),
        ({"esrgan": "x4.pth"}, "esrgan: should be as a recipe gives it"),
        ({"esrgan": {"nam": "x"}}, "esrgan: unknown field 'nam'; the nearest is 'name'"),
        ({"model": "0123"}, "model: this recipe is for model '0123'"),
    ],
)
def test_a_bad_request_names_its_cause(fields, message):
    with pytest.raises(RequestError) as caught:
        recipes(**{"species": "deer", **fields})

    assert str(caught.value).startswith(message)


FIELDS = st.sampled_from(
    ["species", "variant", "seed", "shape", "mix", "formats", "model", "lods", "esrgan"]
)
TEXT = st.text(st.characters(exclude_categories=()), max_size=4) | st.just("\ud800")
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | SPECIES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS | TEXT, inner, max_size=3),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(ANY_JSON)
def test_any_json_gives_recipes_or_one_printable_line(data):
    try:
        answer = resolve(parse_request(data), MANIFEST)[0].name
    except RequestError as error:
        answer = str(error)

    assert answer.isprintable()
