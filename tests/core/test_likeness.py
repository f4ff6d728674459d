import numpy as np
import pytest
import torch

from dartide_core.diffusion.inversion import invert, invert_ddim, replay
from dartide_core.diffusion.sampler import SeededNoise, ddim
from dartide_core.diffusion.schedule import cosine_schedule
from dartide_core.mesh.coat import CoatFile
from dartide_core.mesh.skinning import matrices, quaternions
from dartide_core.motion.planting import plant_pose
from dartide_core.networks.tones import to_tones
from dartide_core.pipelines.likeness import Likeness
from dartide_core.pipelines.model import Model


@pytest.fixture(scope="module")
def model(tiny_model):
    return Model.load(tiny_model, torch.device("cpu"))


@pytest.fixture(scope="module")
def parts(model):
    """A latent that G_features would never draw, a pose that no latent holds, and a ramp."""
    random, size = torch.Generator().manual_seed(0), model.upscaler.config.size
    latent = model.features.sample([1], [5], 0, 4)[0, 0]
    latent = latent + 0.2 * torch.randn(latent.shape, generator=random)
    turns = 0.3 * torch.randn(model.decoder.config.joints, 3, generator=random)
    coat = torch.linspace(60, 180, size).byte()[:, None, None].expand(size, size, 3).contiguous()
    return latent, quaternions(turns), coat


@pytest.fixture(scope="module")
def likeness(model, parts):
    latent, rotations, coat = parts
    return Likeness.of(model, 1, latent, rotations, 7, coat)


@pytest.mark.parametrize("steps", [12, 50])
def test_inversion_finds_the_noise_of_a_gaussian_sample(steps):
    alpha_bar, noise = cosine_schedule(), SeededNoise([0], (1000,))()

    def estimate(x, time):
        level = alpha_bar[time]
        return 3 + level.sqrt() * (x - 3 * level.sqrt())

    clean = ddim(estimate, alpha_bar, lambda: noise, steps)

    shrunk = noise * alpha_bar[1000 // steps - 1]  # by the last step, which is not undone
    torch.testing.assert_close(
        invert_ddim(estimate, alpha_bar, clean, steps), shrunk, atol=1e-3, rtol=0
    )


def test_replaying_a_seeds_noise_is_sampling_and_inversion_leads_back(model):
    features, labels = model.features, torch.tensor([0, 1])
    drawn = features.sample(labels, [3, 4], 0, 12)

    assert torch.equal(replay(features, SeededNoise([3, 4], drawn.shape[1:])(), labels, 12), drawn)
    again = replay(features, invert(features, drawn, labels, 12), labels, 12)
    assert (again - drawn).norm() < 0.3 * (drawn - features.sample(labels, [5, 6], 0, 12)).norm()


def test_a_stored_likeness_gives_back_its_latent_pose_and_coat(model, parts, likeness):
    latent, rotations, coat = parts
    stored = Likeness.from_arrays(likeness.arrays(), model)
    drawn = stored.latent(model)
    planted = plant_pose(model.decoder(drawn, drawn), model.template)[0]

    torch.testing.assert_close(drawn[0], latent)
    torch.testing.assert_close(
        matrices(stored.turned(planted)), matrices(rotations), atol=1e-3, rtol=0
    )
    torch.testing.assert_close(stored.turned(planted, 0), planted)
    assert (stored.coat(model).int() - coat).abs().max() <= 2


def test_directions_move_a_likeness_as_they_move_a_sample(model, likeness):
    edits = (("shape_pc1", 1.0),)
    shift = model.directions.shift("features", [1], [edits])
    usual = model.features.sample([1], [5], 0, 4, shift) - model.features.sample([1], [5], 0, 4)
    moved = likeness.latent(model, edits) - likeness.latent(model)

    assert torch.cosine_similarity(moved, usual[0]).item() > 0.8


def test_the_coat_takes_the_change_of_tone_that_g_texture_would(model, likeness, monkeypatch):
    def sample(_, network, sources):  # The tiny model's own directions barely move a coat.
        assert {(source.label, source.seed) for source in sources} == {(1, 7)}
        return torch.stack([torch.full((5, 8, 8), -1 - 0.3 * bool(s.edits)) for s in sources])

    monkeypatch.setattr(Model, "sample", sample)
    plain, dark = (to_tones(likeness.coat(model, each)[None]) for each in ((), (("dark", 1.0),)))

    assert (dark - plain + 0.3).abs().max() < 0.02


def picture(size, format):
    return np.frombuffer(CoatFile.encode(np.zeros((size, size, 3), np.uint8), format).data, "u1")


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("extra", lambda _: np.zeros(1), "parts"),
        ("noise", lambda noise: noise[1:], "wrong size"),
        ("rest", lambda rest: rest.astype(np.float64), "wrong size or type"),
        ("turns", lambda turns: turns * np.nan, "out of range"),
        ("draw", lambda draw: draw + 1000, "class or seed"),
        ("jpeg", lambda jpeg: jpeg[:-40], "whole JPEG"),
        ("jpeg", lambda _: picture(8, "jpeg"), "wrong size"),
        ("jpeg", lambda _: picture(64, "png"), "whole JPEG"),
    ],
)
def test_damaged_arrays_are_refused(model, likeness, name, spoil, words):
    arrays = likeness.arrays()
    with pytest.raises(ValueError, match=words):
        Likeness.from_arrays(arrays | {name: spoil(arrays.get(name))}, model)
