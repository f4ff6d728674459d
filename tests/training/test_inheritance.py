"""`--from`, with the tiny model as the earlier one."""

import json

import numpy as np
import pytest
import torch
from bodies import body, capsules

from dartide_core.motion.clips import label
from dartide_core.pipelines import Generator
from dartide_core.pipelines.model import Model
from dartide_core.spec import DartideError, Request, resolve
from dartide_training.geometry.assembly import atlas_of, halves
from dartide_training.geometry.atlas import CELLS, CHARTS
from dartide_training.geometry.layout import PARTS
from dartide_training.inheritance.start import Start
from dartide_training.prepared import Prepared
from dartide_training.run import train

BOUNDS = "low", "high"  # These widen to take in the new species.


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
    recipes = resolve(Request(species=species, seed=0, count=32), generator.manifest)
    return generator.bodies(recipes).vertices.mean(0)


@pytest.fixture(scope="module")
def prepared(models):
    return Prepared.load(next(models[2].with_name("model.work").glob("prepared-*")))


def test_earlier_species_keep_their_bodies_and_the_new_one_has_its_own(models):
    before = torch.stack([typical(models[0], name) for name in ("grazer", "rooter")])
    after = torch.stack([typical(models[1], name) for name in ("grazer", "rooter", "ambler")])
    assert torch.cdist(before.flatten(1), after.flatten(1)).argmin(1).tolist() == [0, 1]
    assert after[..., 1].amax(1).argmax() == 2


def test_each_coat_stays_with_its_body(prepared):
    assert [species for species, _ in prepared.names] == ["ambler", "grazer", "grazer", "rooter"]
    red, _, blue = prepared.coats.mean((1, 2)).T
    assert prepared.coat_body.tolist() == [0, 1, 2, 3]
    assert (blue > 1.5 * red).tolist() == [True, False, False, False]


def test_a_started_network_draws_what_the_earlier_one_drew(tiny_model, models, prepared):
    earlier, later = (Model.load(f, torch.device("cpu")) for f in (tiny_model, models[2]))
    start = Start.of(earlier, prepared, {"ambler"})
    start.texture(later.texture)
    start.upscaler(later.upscaler)
    start.motion(later.motion)

    def drawn(model):
        labels = [model.manifest.label("rooter", "stout")]
        model.texture.load_state_dict({n: getattr(earlier.texture, n) for n in BOUNDS}, False)
        model.motion.load_state_dict({n: getattr(earlier.motion, n) for n in BOUNDS}, False)
        maps = model.texture.sample(labels, [5], 0, 4)
        walk = label(model.manifest.species.index("rooter"), "walk_loop")
        coat = model.upscaler.paint(maps, model.texture.choose_looks(labels, [5]))
        return coat, model.motion.sample([walk], [5], 0, 4)

    torch.testing.assert_close(drawn(later), drawn(earlier))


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
