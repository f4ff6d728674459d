import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dartide_core.spec import (
    FACTORS,
    Direction,
    Manifest,
    RequestError,
    between,
    edited,
    parse_request,
    resolve,
)

MANIFEST = Manifest(
    variants={"deer": ("doe", "stag"), "goat": ("buck", "nanny"), "zebra": ("plains",)},
    guidance=0,
    steps=6,
    credit="",
    licence="",
    files={},
    directions=(
        Direction(name="leg_length", factor="shape"),
        Direction(name="neck_length", factor="shape"),
        Direction(name="horn_size", factor="shape", species="deer", variants=("stag",)),
        Direction(name="horn_size", factor="shape", species="goat"),
        Direction(name="darkness", factor="texture"),
    ),
    components=(Direction(name="shape_pc1", factor="shape"),),
)


def recipe(**fields):
    return resolve(parse_request({"species": "deer", "seed": 1} | fields), MANIFEST)[0]


def after(earlier, **changes):
    return resolve(edited(earlier, changes), MANIFEST)[0]


def test_edits_are_kept_in_one_spelling_and_order_without_zeros():
    loose = recipe(edits={" Neck_Length ": "0.5", "darkness": 0, "leg_length": -1})

    assert list(loose.edits.items()) == [("leg_length", -1), ("neck_length", 0.5)]
    assert loose.digest == recipe(edits={"leg_length": -1, "neck_length": 0.5}).digest
    assert recipe(edits={"darkness": 0}) == recipe()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"edits": {"leglength": 1}}, "edits: .*'leglength'; the nearest are leg_length, neck_"),
        ({"edits": {"leglength": 0}}, "unknown direction"),
        ({"edits": {"darkness": 3}}, "edits.darkness: should be less than or equal to 2"),
        ({"edits": {"darkness": float("nan")}}, "edits.darkness: should be a finite number"),
        ({"edits": {"darkness": True}}, "edits.darkness: should be a number"),
        ({"edits": {"a\nb": "x"}}, r"edits\.'a\\nb': should be a valid number"),
        ({"edits": {"darkness": 1, "Darkness": 0}}, "edits: should name each direction once"),
        ({"edits": {f"d{n}": 1 for n in range(101)}}, "edits: should name at most 100"),
        ({"edits": ["darkness"]}, "edits: should be an object"),
        ({"species": "zebra", "edits": {"horn_size": 1}}, "suits only deer, goat, not zebra"),
        ({"morphs": ["darkness"]}, "morphs: darkness changes the texture"),
        ({"morphs": ["legs"]}, "morphs: unknown direction 'legs'"),
        ({"toward": {"species": "zerba"}}, "toward.species: unknown species"),
        (
            {"toward": {"species": "goat", "mx": 1}},
            "toward: unknown field 'mx'; the nearest is 'mix'",
        ),
        ({"toward": {"mix": 1}}, "toward.species: is required"),
    ],
)
def test_a_bad_edit_is_named_in_one_line(fields, message):
    with pytest.raises(RequestError, match=message) as caught:
        recipe(**fields)
    assert "\n" not in str(caught.value)


def test_a_species_direction_follows_the_species_that_lends_the_shape():
    borrowed = {"shape": {"species": "goat", "mix": 0.5}, "edits": {"horn_size": 1}}
    assert recipe(species="zebra", **borrowed).edits == {"horn_size": 1}
    with pytest.raises(RequestError, match="not zebra"):
        recipe(shape={"species": "zebra"}, edits={"horn_size": 1})


factors = st.fixed_dictionaries(
    {},
    optional={
        "species": st.sampled_from(MANIFEST.species),
        "seed": st.integers(0, 9),
        "own_seed": st.integers(0, 9),
        "mix": st.sampled_from([0, 0.4, 1]),
    },
)
subjects = st.fixed_dictionaries(
    {"species": st.sampled_from(MANIFEST.species), "seed": st.integers(0, 9)},
    optional=dict.fromkeys(FACTORS, factors),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(subjects, st.none() | subjects, st.sampled_from(FACTORS))
def test_an_edit_changes_what_it_names_and_nothing_else(fields, toward, name):
    earlier = recipe(**fields, toward=toward, edits={"darkness": 0.5})

    assert after(earlier) == earlier == recipe(**earlier.model_dump())
    reseeded = earlier.factor(name).model_copy(update={"seed": 77})
    assert after(earlier, **{name: {"seed": 77}}) == earlier.model_copy(update={name: reseeded})


def test_edits_add_to_earlier_ones_and_null_restores_a_default():
    earlier = recipe(edits={"darkness": 1, "leg_length": 1}, texture={"species": "zebra"}, height=2)

    later = after(earlier, edits={"Darkness": 0, "neck_length": -1})
    assert later.edits == {"leg_length": 1, "neck_length": -1}
    assert after(earlier, edits=None, texture=None, height=None) == recipe()


def test_inherited_parts_of_factors_follow_a_new_species_variant_or_seed():
    kept = {"texture": {"species": "zebra", "seed": 5}, "motion": {"species": "zebra", "mix": 0.5}}
    earlier = recipe(**kept)

    assert earlier.variant == "stag"
    assert after(earlier, species="goat") == recipe(species="goat", **kept)
    assert after(earlier, variant="doe") == recipe(variant="doe", **kept)
    assert after(earlier, seed=2) == recipe(seed=2, variant="stag", **kept)
    assert after(earlier, texture={"species": "goat"}).texture.variant == "nanny"


def test_own_seed_holds_a_mixed_factor_under_a_new_seed():
    earlier = recipe(shape={"species": "goat", "mix": 0.5})
    later = recipe(seed=3, variant=earlier.variant, shape=earlier.shape.model_dump())

    assert later.draws("shape") == earlier.draws("shape")


def test_one_kind_of_budget_replaces_the_other():
    earlier = recipe(triangles=900, normal_map=True)

    assert after(earlier, lods=True) == recipe(lods=True, normal_map=True)
    assert after(earlier, triangles=None) == recipe()


def test_an_edit_of_another_models_recipe_says_what_to_do():
    foreign = recipe().model_copy(update={"model": "0123"})

    with pytest.raises(RequestError, match='load that model, or drop "model"'):
        after(foreign, seed=2)
    assert after(foreign, model=None) == recipe()


def test_interpolation_blends_edits_and_heights():
    first = recipe(edits={"darkness": 1}, height=1)
    second = recipe(species="goat", seed=4, steps=3, edits={"leg_length": -1}, height=3)

    (middle,) = resolve(between(first, second, 0.25, {}), MANIFEST)

    assert (middle.edits, middle.height) == ({"darkness": 0.75, "leg_length": -0.25}, 1.5)
    assert (middle.toward.shape, middle.toward.steps) == (second.shape, 3)
    with pytest.raises(RequestError, match="cannot be interpolated again"):
        between(middle, second, 0.5, {})
    with pytest.raises(RequestError, match="only one of the animals was given a height"):
        between(first, recipe(), 0.5, {})
    with pytest.raises(RequestError, match="different models"):
        between(first, second.model_copy(update={"model": "0123"}), 0.5, {})
