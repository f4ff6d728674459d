"""`--from`, with the tiny model as the earlier one."""

import json

import numpy as np
import pytest
import torch
from bodies import body, capsules

from dartide_core.pipelines import Generator
from dartide_core.spec import DartideError, Request, resolve
from dartide_training.geometry.assembly import atlas_of, halves
from dartide_training.geometry.atlas import CELLS, CHARTS
from dartide_training.geometry.layout import PARTS
from dartide_training.run import train


@pytest.fixture(scope="module")
def models(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inherit")
    (folder / "library").mkdir()
    body(capsules(leg=0.6), (40, 60, 200), pitch=0.02).export(folder / "library" / "ambler.glb")
    notes = {"format": 1, "credit": "A <studio>", "licence": "CC0"}
    (folder / "library" / "library.json").write_text(json.dumps(notes))
    train(folder / "library", folder / "model", "tiny", earlier=tiny_model)
    return Generator(tiny_model), Generator(folder / "model"), folder / "model"


def typical(generator, species):
    recipes = resolve(Request(species=species, seed=0, count=8), generator.manifest)
    coats = torch.stack(generator.coats(recipes)).float()
    return generator.bodies(recipes).vertices.mean(0), coats.mean((0, 1, 2))


@pytest.mark.parametrize("species", ["grazer", "rooter"])
def test_earlier_species_keep_their_bodies_and_colours(models, species):
    (shape, colour), (new_shape, new_colour) = (typical(each, species) for each in models[:2])
    assert (new_shape - shape).norm(dim=1).mean() < 0.04  # metres, on bodies 1.3 long
    assert (new_colour - colour).abs().max() < 20


def test_the_new_species_is_its_own(models):
    (shape, colour), (other, _) = (typical(models[1], name) for name in ("ambler", "grazer"))
    assert shape[:, 1].max() > other[:, 1].max()
    assert colour[2] > colour[0]


def test_the_card_and_each_file_carry_every_licence(models):
    earlier, generator, folder = models
    (animal,) = generator.generate(resolve(Request(species="rooter"), generator.manifest))
    assert b"A <studio> (CC0)" in animal.glb()
    assert generator.manifest.licence == f"CC0; {earlier.manifest.licence}"
    assert f"\n    {generator.manifest.licence}\n" in (folder / "README.md").read_text()


def test_a_model_of_another_size_is_refused_before_any_work(library, tiny_model, tmp_path):
    with pytest.raises(DartideError, match="size of that model"):
        train(library, tmp_path / "model", "quick", earlier=tiny_model)
    assert not list(tmp_path.iterdir())


def test_a_template_gives_back_its_atlas(tiny_prepared):
    atlas = atlas_of(tiny_prepared.template)
    assert np.array_equal(np.unique(atlas.faces), np.unique(halves().source))
    for index, name in enumerate(PARTS[1:], start=1):
        cells = atlas.uv[atlas.part == index] * CELLS
        assert (cells > CHARTS[name][:2]).all()
        assert (cells < CHARTS[name][2:]).all()
