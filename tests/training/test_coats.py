from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.mesh.template import Template
from dartide_core.networks import weights
from dartide_core.networks.tones import SCALE, spread, to_texels, to_tones
from dartide_core.networks.upscaler import Upscaler
from dartide_training.coats import TINY, distil_texture, train_texture, train_upscaler
from dartide_training.coats.patterns import find_patterns
from dartide_training.coats.settings import DistillationSettings
from dartide_training.coats.widening import WidenedCoats
from dartide_training.evaluation.distances import coat_distances
from dartide_training.prepared import Prepared

SIZE = 64


@pytest.fixture(scope="module")
def prepared():
    """Flat squares. One species is finely striped across or down, one brown, and one white."""
    stripes = np.broadcast_to(np.where(np.arange(SIZE) % 4 < 2, 40, 220)[:, None], (SIZE, SIZE, 3))
    plain = [np.broadcast_to(colour, stripes.shape) for colour in ((120, 80, 50), (240,) * 3)]
    v, u = np.mgrid[: SIZE // 4, : SIZE // 4].astype(np.float32) / (SIZE // 4)
    # The atlas is cut down the middle, and its two outer edges meet on the body.
    surface = np.stack([0 * u, 1 - v, np.abs(u - u.mean())], axis=-1)
    uv = np.array([[0, 0], [0, 1], [1, 1], [1, 0]], np.float32)
    faces, corners = np.array([[0, 1, 2], [0, 2, 3]], np.int32), np.arange(4, dtype=np.int32)
    square = np.stack([0 * uv[:, 0], 1 - uv[:, 1], uv[:, 0]], axis=-1)
    unused = np.zeros(0)
    return Prepared(
        template=Template(faces, corners, faces, corners, uv, unused, unused, ()),
        names=(("banded", "a"), ("brown", "a"), ("white", "a")),
        credits=(),
        vertices=np.stack([square] * 3),
        joints=unused,
        weights=unused,
        roots=unused,
        flat_vertices=unused,
        flat_weights=unused,
        poses=unused,
        pose_body=unused,
        clips=unused,
        clip_kind=unused,
        clip_body=unused,
        coats=np.stack([stripes, stripes.swapaxes(0, 1), *plain]).astype(np.uint8),
        coat_body=np.array([0, 0, 1, 2], np.int32),
        surface=surface,
        normals=np.stack([np.sin(3 * v), np.cos(3 * v), 0 * u], axis=-1),
        slack=np.zeros((SIZE // 4, SIZE // 4, 2), np.float32),
    )


@pytest.fixture(scope="module")
def drawn(prepared):
    return WidenedCoats(prepared).draw(1000, torch.Generator().manual_seed(0))


def test_widening_keeps_fur_between_grey_and_brown(drawn):
    red, green, blue = to_texels(drawn.maps[:, :3]).float().unbind(-1)
    assert (green - torch.maximum(red, blue)).max() <= 1  # never green
    assert (torch.minimum(red, blue) - green).max() <= 1  # never purple
    assert (blue - red).max() < 20


def test_white_stays_pale_and_does_not_burn_out(drawn):
    white = to_texels(drawn.maps[drawn.looks == 3, :3]).float()
    assert white.mean((1, 2, 3)).min() > 190
    assert (white == 255).all(-1).float().mean() < 0.02


def test_even_a_plain_coat_varies_beyond_its_mean_colour(drawn):
    coats = to_texels(F.interpolate(drawn.maps[drawn.looks == 2, :3][:40], SIZE))
    assert coat_distances(list(coats.numpy())).median() > 5


def test_widening_is_continuous_over_a_seam(drawn):
    plain = drawn.maps[drawn.looks == 2]
    torch.testing.assert_close(plain[..., 0], plain[..., -1], atol=1e-4, rtol=0)


def test_a_species_with_more_coats_is_drawn_by_the_root_of_their_number(drawn):
    shares = drawn.looks.bincount() / len(drawn.looks)
    expected = torch.tensor([0.5**0.5, 0.5**0.5, 1, 1]) / (2 + 2**0.5)
    torch.testing.assert_close(shares, expected, atol=0.04, rtol=0)


def test_coats_with_different_markings_are_never_blended(prepared):
    blots = np.random.default_rng(0).integers(256, size=(4, 8, 8, 3), dtype=np.uint8)
    coats = WidenedCoats(replace(prepared, coats=blots.repeat(SCALE, 1).repeat(SCALE, 2)))
    drawn = coats.draw(200, torch.Generator().manual_seed(0))
    mixed = drawn.parents[:, 0] != drawn.parents[:, 1]
    assert mixed.any()
    assert drawn.shares[mixed, 1].max() == 0


def test_the_upscaler_target_agrees_with_the_drawn_map(prepared):
    coats = WidenedCoats(prepared)
    drawn = coats.draw(20, torch.Generator().manual_seed(0))
    whole = F.pixel_shuffle(spread(drawn.maps[:, :3]) + coats.detail(drawn), SCALE)
    assert (whole - to_tones(coats.texels[drawn.looks])).std((2, 3)).max() < 0.3


def test_spare_patterns_go_to_different_markings_and_never_across_bodies():
    spots, stripes = torch.randn(2, 500, generator=torch.Generator().manual_seed(0))
    markings = torch.stack([spots, 2 * spots, stripes, spots, 0 * spots])
    labels = torch.tensor([0, 0, 0, 1, 2])
    assert find_patterns(markings, labels, spare=0) == [0, 0, 0, 1, 2]
    assert find_patterns(markings, labels, spare=9) == [0, 0, 3, 1, 2]


def test_trained_networks_give_each_look_its_colour_and_its_fine_stripes(prepared, tmp_path):
    training = replace(TINY.texture.training, loop=replace(TINY.texture.training.loop, steps=150))
    settings = replace(
        TINY,
        texture=replace(TINY.texture, training=training),
        upscaler=replace(TINY.upscaler, loop=replace(TINY.upscaler.loop, steps=150)),
    )
    train_texture(prepared, settings, tmp_path / "work", tmp_path)
    train_upscaler(prepared, settings, tmp_path / "work", tmp_path)
    texture = weights.load(Denoiser, tmp_path / "texture.safetensors")
    upscaler = weights.load(Upscaler, tmp_path / "upscaler.safetensors")

    labels, seeds = [0, 0, 0, 0, 1, 2], range(6)
    looks = texture.choose_looks(labels, seeds)
    coats = upscaler.paint(texture.sample(labels, seeds, 0, 8), looks)

    assert set(looks.tolist()) == {0, 1, 2, 3}
    errors = (coats.float() - torch.from_numpy(prepared.coats)[looks]).abs().mean((1, 2, 3))
    assert errors.max() < 25  # Without their stripes, the first four would be 90 out.
    assert {path.name for path in tmp_path.glob("work/*.png")} == {"texture.png", "upscaler.png"}


def test_one_distilled_pass_gives_what_many_steps_give_for_seeds_it_never_saw(prepared, tmp_path):
    training = replace(TINY.texture.training, loop=replace(TINY.texture.training.loop, steps=100))
    distillation = DistillationSettings(replace(TINY.distillation.loop, steps=120), samples=600)
    settings = replace(
        TINY, texture=replace(TINY.texture, training=training), distillation=distillation
    )
    train_texture(prepared, settings, tmp_path / "work", tmp_path)
    distil_texture(settings, 0, 8, tmp_path / "work", tmp_path)
    path = tmp_path / "texture_distilled.safetensors"
    teacher, student = (weights.load(Denoiser, p) for p in (path.with_stem("texture"), path))

    labels, seeds = [0, 1, 2] * 8, range(10_000, 10_024)
    wanted, hasty = (teacher.sample(labels, seeds, 0, steps) for steps in (8, 1))

    assert student.config.distilled_from == (0, 8)
    assert (student.sample(labels, seeds, 0, 8) - wanted).norm() < 0.7 * (hasty - wanted).norm()
    before = path.read_bytes()
    distil_texture(settings, 0, 8, tmp_path / "work", tmp_path)  # It resumes at its end.
    assert path.read_bytes() == before
