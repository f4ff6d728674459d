from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from toy import egg, marker

from dartide_core.mesh import portrait
from dartide_core.rendering import losses
from dartide_core.rendering.camera import Camera
from dartide_core.rendering.lifting import Lifter
from dartide_core.rendering.renderer import Renderer

CPU = torch.device("cpu")
COAT = torch.tensor(marker()).permute(2, 0, 1)[None] / 255
CAMERAS = torch.tensor([[0.5, 0.3, 0.2, 0.8, 0.1, -0.05, 0.35], [2.0, -0.2, -0.1, 1.3, -0.3, 0, 0]])


def bent(rings=20, segments=16):
    """An egg bent into a horseshoe, so that it hides parts of itself."""
    template, body = egg(rings, segments)
    x, y, z = torch.tensor(body.vertices - np.float32([0, 0.5, 0])).T
    turn, radius = 1.9 * z, 0.55 + 0.7 * x
    vertices = torch.stack([radius * turn.cos() - 0.2, 0.7 * y, radius * turn.sin()], dim=1)
    return Renderer(template, CPU), vertices[None]


def cast(renderer, vertices, camera, size):
    """The plain reference: every pixel's ray against every triangle, by Moeller and Trumbore."""
    *_, zoom, right, down, perspective = camera.pack()[0].tolist()
    a, b, c = (vertices[0] @ camera.rotation[0].T).double().numpy()[renderer.template.faces.T]
    uv = renderer.uv.numpy()
    covered, depth, colour = (
        np.zeros((size, size)),
        np.zeros((size, size)),
        np.zeros((size, size, 2)),
    )
    for row, column in np.ndindex(size, size):
        x, y = (2 * column + 1) / size - 1 - right, down - (2 * row + 1) / size + 1
        start = np.array([x, y, 0]) / zoom
        ray = np.array([*start[:2] * perspective, -1])
        p, q = np.cross(ray, c - a), np.cross(start - a, b - a)
        u, v, t = np.array([((start - a) * p).sum(1), q @ ray, ((c - a) * q).sum(1)])
        u, v, t = np.array([u, v, t]) / ((b - a) * p).sum(1)
        if len(hits := np.flatnonzero((u >= 0) & (v >= 0) & (u + v <= 1))):
            i = hits[t[hits].argmin()]
            covered[row, column], depth[row, column] = 1, t[i]
            colour[row, column] = [1 - u[i] - v[i], u[i], v[i]] @ uv[i]
    return covered, depth, ((colour * 64 - 0.5) / 63).transpose(2, 0, 1)


def test_the_camera_turns_as_a_portraits_does():
    camera = Camera.of(torch.tensor([58.0]).deg2rad(), np.radians(12))
    assert np.allclose(camera.rotation[0], portrait.camera(58, 12), atol=1e-6)
    assert torch.equal(Camera.unpack(CAMERAS).pack(), CAMERAS)


@pytest.mark.parametrize("index", [0, 1])
def test_coverage_depth_and_colour_match_cast_rays(index):
    (renderer, vertices), camera = bent(), Camera.unpack(CAMERAS[index, None])
    covered, depth, colour = cast(renderer, vertices, camera, 32)
    view = renderer(vertices, camera, 32)

    assert 100 < covered.sum() < 900
    assert np.array_equal(view.covered[0, 0], covered)
    assert np.allclose(view.depth[0, 0], depth, atol=1e-4)
    plain = covered.astype(bool).ravel()
    plain[view.blend.into] = False
    drawn = view.textured(COAT)[0, :2].flatten(1)
    assert np.allclose(drawn[:, plain], colour.reshape(2, -1)[:, plain], atol=3e-3)


def test_a_batch_draws_what_each_member_draws_alone():
    renderer, vertices = bent()
    vertices, coats = torch.cat([vertices, 0.8 * vertices]), torch.cat([COAT, 1 - COAT])
    together = renderer(vertices, Camera.unpack(CAMERAS), 48)
    for i in range(2):
        alone = renderer(vertices[i, None], Camera.unpack(CAMERAS[i, None]), 48)
        assert torch.allclose(
            together.textured(coats)[i], alone.textured(coats[i, None]), atol=1e-4
        )


@pytest.mark.parametrize("fineness", [(20, 16), (120, 80)], ids=["coarse", "under a pixel"])
@pytest.mark.parametrize("paint", [False, True], ids=["silhouette", "colour"])
def test_gradients_match_differences_of_much_finer_pictures(fineness, paint):
    renderer, vertices = bent(*fineness)
    ramp = torch.linspace(-1, 1, 64)
    weights = 1 + (2 * ramp + 1).sin() * (3 * ramp[:, None]).cos() + ramp[:, None]
    motion = (2 * vertices.roll(1, dims=2) + 1).sin()
    # Colour runs along the body, so the two arms differ and inner outlines count.
    colours = 1 + torch.tensor(egg(*fineness)[1].vertices)[None, :, 2:]

    def measure(values, fine):
        view = renderer(vertices + values[7] * motion, Camera.unpack(values[None, :7]), 64 * fine)
        picture = view.painted(colours) if paint else view.silhouette
        return (F.avg_pool2d(picture, fine) * weights).mean()

    values = torch.cat([CAMERAS[0], torch.zeros(1)]).requires_grad_()
    (found,) = torch.autograd.grad(measure(values, 1), values)
    with torch.no_grad():
        steps = 0.02 * torch.eye(8)
        wanted = (
            torch.stack([measure(values + s, 4) - measure(values - s, 4) for s in steps]) / 0.04
        )
    assert (found - wanted).norm() < 0.06 * wanted.norm()


def test_the_gradient_of_depth_is_exact():
    renderer, vertices = bent()
    camera, shift = Camera.of(torch.zeros(1)), torch.zeros(3, requires_grad=True)
    view = renderer(vertices + shift, camera, 32)
    (view.depth.sum() / view.covered.sum()).backward()
    assert shift.grad[2] == pytest.approx(-1, abs=1e-4)


def test_outlines_are_antialiased():
    (renderer, vertices), camera = bent(), Camera.unpack(CAMERAS[:1])
    view, fine = (renderer(vertices, camera, size) for size in (32, 512))
    truth = F.avg_pool2d(fine.covered, 16)
    assert (view.silhouette - truth).abs().sum() < 0.4 * (view.covered - truth).abs().sum()


def test_a_body_outside_the_picture_draws_nothing_and_breaks_nothing():
    renderer, vertices = bent()
    view = renderer(vertices.requires_grad_(), Camera.of(torch.zeros(1), right=5), 16)
    total = view.textured(COAT).sum() + view.silhouette.sum() + view.depth.sum()
    total.backward()
    assert total == 0
    assert not vertices.grad.any()


def test_descent_finds_a_camera_from_a_silhouette():
    renderer, vertices = bent()
    mask = renderer(vertices, Camera.unpack(CAMERAS[:1]), 48).silhouette
    values = (CAMERAS[:1] + torch.tensor([0.2, -0.1, 0.2, -0.2, 0.3, 0.2, 0])).requires_grad_()
    optimiser = torch.optim.Adam([values], 0.02)
    for _ in range(120):
        optimiser.zero_grad()
        drawn = renderer(vertices, Camera.unpack(values), 48).silhouette
        losses.silhouette_loss(drawn, mask).backward()
        optimiser.step()
    assert torch.minimum(drawn, mask).sum() / torch.maximum(drawn, mask).sum() > 0.97


def test_lifting_returns_what_was_seen_on_both_flanks_and_nothing_hidden():
    template, body = egg(20, 16)
    folded = template.corner_uv.copy()
    folded[:, 0] = 0.05 + 2 * np.abs(folded[:, 0] - 0.5)
    template = replace(template, corner_uv=folded)
    vertices = torch.tensor(body.vertices)[None] - torch.tensor([0, 0.5, 0])
    renderer, lift = Renderer(template, CPU), Lifter(template, 64, CPU)
    for azimuth in (1.57, -1.57, 0):
        view = renderer(vertices, Camera.of(torch.tensor([azimuth]), zoom=0.9), 128)
        colours, weights = lift(view, view.textured(COAT), (view.silhouette > 0.99).float())
        seen = weights[0, 0] > 0.1
        error = (colours - COAT)[0, :, 12:-12].abs()  # At the poles, many texels share a pixel.
        assert error[:, seen[12:-12]].max() < 0.03
        assert seen.float().mean() > (0.45 if azimuth else 0.15)
        assert seen[36:].any() == bool(azimuth)  # From the front, the rear half is hidden.


def test_losses_have_their_known_answers():
    renderer, vertices = bent()
    view = renderer(vertices, Camera.unpack(CAMERAS[:1]), 32)
    mask, grey = view.silhouette, torch.full((1, 3, 32, 32), 0.5)
    assert losses.depth_loss(view.depth, 3 * view.depth + 2, view.covered) < 1e-6
    assert losses.depth_loss(view.depth, view.depth.flip(3), view.covered) > 0.05
    assert losses.silhouette_loss(mask, mask) == 0
    solid = view.covered
    assert losses.colour_loss(0.7 * solid, solid, grey, solid) == pytest.approx(0.04)
    assert losses.perceptual_loss(grey, grey + 0.1, lambda x: [x, 3 * x]) == pytest.approx(0.05)
    assert losses.laplacian_loss(torch.ones_like(vertices), renderer.edges) == 0
    rough = vertices + 0.02 * torch.randn(
        vertices.shape, generator=torch.Generator().manual_seed(0)
    )
    smooth, bumpy = losses.normal_loss(torch.cat([vertices, rough]), renderer.faces, renderer.edges)
    assert 0 < smooth < bumpy / 2
