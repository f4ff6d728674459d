import math

import pytest
import torch

from dartide_core.pipelines.model import Model
from dartide_core.spec import BUNDLED, Manifest, read_manifest
from dartide_training.directions.attributes import SLIDERS, CoatGauge, measure_shape
from dartide_training.directions.combining import partial_effects
from dartide_training.directions.components import aligned
from dartide_training.directions.draws import Draws
from dartide_training.directions.stage import listings
from dartide_training.directions.trial import Trial, deviations


@pytest.fixture(scope="module")
def model():
    return Model.load(BUNDLED, torch.device("cpu"))


@pytest.fixture(scope="module")
def body(model):
    latent = model.features.sample([0], [0], 0, 4)[:, 0]
    return model.decoder(latent, latent)


def test_components_that_flip_and_swap_between_steps_are_aligned():
    first = torch.eye(3) * torch.tensor([3.0, 2, 1])
    steps = torch.stack([first, -first[[1, 0, 2]], first[[2, 0, 1]]], dim=1)

    assert torch.equal(aligned(steps), first[:, None].expand(3, 3, 3))


def test_partial_effects_separate_attributes_that_vary_together():
    generator, looks = torch.Generator().manual_seed(0), torch.arange(200) % 2
    free, other = torch.randn(2, 200, generator=generator)
    attributes = torch.stack([free + 5 * looks, free + 0.5 * other, 0 * free], dim=1)
    effects = torch.tensor([[1.0, 0], [2, -3], [0, 0]])
    draws = Draws(looks, looks, looks, attributes @ effects + 9 * looks[:, None])

    assert torch.allclose(partial_effects(draws, attributes), effects, atol=1e-4)


def test_a_trial_has_the_known_effect_purity_and_order():
    strengths = torch.tensor([-1.0, 0, 1])[:, None]
    steady = torch.cat([6 * strengths, strengths**2], dim=1)  # The side effect is even.
    trial = Trial(torch.stack([steady, steady[[1, 0, 2]]], dim=1), own=0)

    assert trial.monotonic.tolist() == [True, False]
    assert trial.effect.tolist() == [6, 3]
    assert trial.among(torch.tensor([0])).purity(torch.tensor([2, 0.5])) == pytest.approx(1.5)


def test_a_direction_works_where_it_moves_enough_and_nowhere_if_it_is_impure():
    moves = torch.tensor([[6.0, 1], [0.5, 0]])
    trial, labels = Trial(torch.stack([-moves, 0 * moves, moves]), own=0), torch.arange(2)

    assert trial.works(labels, torch.tensor([1.0, 1]), least=1).tolist() == [True, False]
    assert trial.works(labels, torch.tensor([3.0, 1]), least=1).tolist() == [False, False]
    assert trial.works(labels, torch.tensor([1.0, 1]), least=9).tolist() == [False, False]


def test_deviations_leave_out_differences_between_groups_and_groups_that_never_vary():
    groups = torch.arange(4000) // 4
    noise = torch.randn(4000, generator=torch.Generator().manual_seed(0))
    attributes = torch.stack([2 * noise + groups, noise * (groups % 2)], dim=1)

    assert deviations(attributes, groups).tolist() == pytest.approx([2, 1], rel=0.05)


def test_a_stretched_body_measures_as_stretched(model, body):
    before, after = (
        measure_shape(model.template, model.decoder, body.vertices * s, body.joints * s)
        for s in (1, torch.tensor([2.0, 3, 5]))
    )
    ratios = {"leg_thickness": 2, "leg_length": 3, "body_length": 5, "girth": 6**0.5}

    for name, ratio in ratios.items():
        assert float(after[name] - before[name]) == pytest.approx(math.log(ratio), abs=1e-4)


def test_an_even_coat_measures_as_its_colour(model, body):
    tones = torch.tensor([-0.5, -1, -1.5])[None, :, None, None].expand(1, 3, 8, 8)
    measured = CoatGauge(model.template, body.vertices[0].numpy()).measure(tones)

    wanted = dict.fromkeys(measured, 0) | {"darkness": 1, "warmth": 1}
    assert {name: float(value) for name, value in measured.items()} == pytest.approx(
        wanted, abs=1e-4
    )


def test_a_direction_is_offered_for_all_species_for_some_or_not_at_all():
    variants = {"deer": ("doe", "stag"), "goat": ("buck",), "pig": ("sow",)}
    manifest = Manifest(variants=variants, guidance=0, steps=1, credit="", licence="", files={})

    def offered(*works):
        return [
            (d.species, d.variants) for d in listings("horn_size", torch.tensor(works), manifest)
        ]

    assert offered(1, 1, 1, 1) == [(None, None)]
    assert offered(0, 1, 1, 0) == [("deer", ("stag",)), ("goat", None)]
    assert offered(0, 0, 0, 0) == []


def test_training_finds_directions_in_a_library_of_its_own(tiny_model):
    manifest = read_manifest(tiny_model)

    assert {each.factor for each in manifest.components} == {"shape", "articulation", "texture"}
    assert set() < {each.name for each in manifest.directions} <= SLIDERS.keys()
    assert (tiny_model.with_name("tiny.work") / "directions.png").exists()
