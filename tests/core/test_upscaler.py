import pytest
import torch
from torch.nn import functional as F

from dartide_core.networks.tones import (
    SCALE,
    SHARPENING,
    SLIDE_UNIT,
    Slide,
    detail_of,
    sharpen_,
    spread,
    to_texels,
    to_tones,
    unfold_cells,
)
from dartide_core.networks.upscaler import Upscaler, UpscalerConfig


def sharpen(tones):
    return sharpen_(tones.clone())


def random_coats(count=2, size=64):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (count, size, size, 3), generator=generator).byte()


def test_tones_keep_every_texel_value():
    assert torch.equal(to_texels(to_tones(random_coats())), random_coats())


def test_tones_out_of_range_saturate_instead_of_wrapping():
    assert to_texels(torch.tensor([-9.0, 3.0, 200.0]).view(1, 3, 1, 1)).flatten().tolist() == [
        0,
        255,
        255,
    ]


def test_spreading_is_bilinear_enlargement():
    maps = torch.randn(2, 3, 5, 7)
    expected = F.interpolate(maps, scale_factor=SCALE, mode="bilinear")
    torch.testing.assert_close(F.pixel_shuffle(spread(maps), SCALE), expected)


def test_a_map_and_its_detail_make_the_coat():
    small = F.avg_pool2d(to_tones(random_coats()), SCALE)
    whole = unfold_cells(spread(small) + detail_of(random_coats()))
    assert torch.equal(to_texels(whole), random_coats())


def test_markings_slide_only_where_and_in_the_direction_that_slack_allows():
    picture = to_tones(random_coats())
    flow = torch.full((2, 2, 8, 8), 3 / 64 / SLIDE_UNIT)  # three texels along both axes
    slack = torch.zeros(2, 16, 16)
    slack[0, :8] = 1  # the top half may move in u

    moved = Slide(slack)(picture.clone(), flow)

    torch.testing.assert_close(moved[..., :28, :-3], picture[..., :28, 3:], atol=1e-3, rtol=0)
    torch.testing.assert_close(moved[..., 36:, :], picture[..., 36:, :], atol=1e-3, rtol=0)


def test_sliding_only_the_loose_texels_equals_resampling_them_all():
    generator = torch.Generator().manual_seed(0)
    picture, flow = to_tones(random_coats()), torch.randn(2, 2, 8, 8, generator=generator)
    slack = (torch.rand(2, 16, 16, generator=generator) - 0.9).clamp(min=0) * 10
    smooth = F.interpolate(F.avg_pool2d(flow, 4), 16, mode="bicubic") * slack * 2 * SLIDE_UNIT
    grid = F.affine_grid(torch.eye(3)[:2].expand(2, 2, 3), picture.shape, align_corners=False)
    grid = grid + F.interpolate(smooth, 64, mode="bilinear").movedim(1, -1)
    expected = F.grid_sample(picture, grid, "bicubic", "border", align_corners=False)

    torch.testing.assert_close(Slide(slack)(picture.clone(), flow), expected, atol=1e-3, rtol=0)
    assert torch.equal(Slide(0 * slack)(picture.clone(), flow), picture)


def test_an_untrained_upscaler_keeps_a_plain_colour():
    colour = torch.tensor([200, 120, 30], dtype=torch.uint8)
    maps = torch.cat([to_tones(colour.expand(1, 8, 8, 3)), torch.randn(1, 2, 8, 8)], dim=1)
    coats = Upscaler(UpscalerConfig(64, (0,), 4, 8, 4, 1)).paint(maps, torch.tensor([0]))
    assert torch.equal(coats, colour.expand(1, 64, 64, 3))


def test_sharpening_raises_fine_contrast_and_leaves_plain_colour_and_puts_no_halo_on_stripes():
    plain = torch.full((1, 3, 16, 16), -1.0)
    fur = plain + 0.02 * torch.randn(1, 1, 16, 16, generator=torch.Generator().manual_seed(0))
    stripes = plain + 2 * (torch.arange(16) > 7)
    torch.testing.assert_close(sharpen(plain), plain)
    assert sharpen(fur).std() / fur.std() == pytest.approx(1 + SHARPENING, rel=0.05)
    assert (sharpen(stripes) - stripes).abs().max() < 0.13
