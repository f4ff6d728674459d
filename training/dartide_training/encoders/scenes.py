"""Pictures of animals whose body, pose and camera are known."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.mesh.normals import smooth_normals
from dartide_core.mesh.skinning import product, quaternions, skin
from dartide_core.motion.planting import plant_pose
from dartide_core.pipelines.blends import Source
from dartide_core.pipelines.model import Model
from dartide_core.reconstruction.framing import PADDING
from dartide_core.reconstruction.freedoms import freedoms
from dartide_core.reconstruction.puppet import extent
from dartide_core.rendering.camera import Camera
from dartide_core.rendering.renderer import Renderer, View
from dartide_training.encoders.scenery import Scenery


@dataclass(frozen=True)
class Subject:
    label: int
    look: int
    latent: Tensor  # [L]
    vertices: Tensor  # [V, 3] posed
    coat: Tensor  # [3, S, S] from 0 to 1


@torch.no_grad()
def draw_subjects(model: Model, labels: list[int], seed: int) -> list[Subject]:
    """The model's animals, in freer poses. Some take after another, as real ones stray too."""
    generator, count = torch.Generator().manual_seed(seed), len(labels)
    guidance, steps, template = model.manifest.guidance, model.manifest.steps, model.template
    seeds = torch.randint(2**31, (count,), generator=generator).tolist()
    sources = [Source(*each, guidance, steps) for each in zip(labels, seeds, strict=True)]
    latents, looks = (
        model.sample("features", sources)[:, 0],
        model.texture.choose_looks(labels, seeds),
    )
    mix, freedom = torch.rand(2, count, 1, generator=generator)
    latents = latents.lerp(latents.roll(1, 0), (mix - 0.7).clamp(min=0))
    bodies, basis = model.decoder(latents, latents), freedoms(template.joint_names)
    amounts = torch.randn(count, len(basis), generator=generator) * (1.6 * freedom).clamp(max=1.2)
    rotations = product(
        plant_pose(bodies, template), quaternions(torch.tensordot(amounts, basis, 1))
    )
    parts = bodies.vertices, bodies.joints, rotations, bodies.weights
    posed = skin(*parts, template.influences, template.parents)
    maps = model.sample(model.texture_for(guidance, steps), sources)
    pairs = zip(maps.split(1), looks.split(1), strict=True)
    coats = [model.upscaler.paint(*pair)[0].permute(2, 0, 1) / 255 for pair in pairs]
    rows = zip(labels, looks.tolist(), latents, posed, coats, strict=True)
    return [Subject(*row) for row in rows]


def centred(vertices: Tensor, sites: Tensor) -> Tensor:  # [V, 3]
    """About the mean of these vertices, in units of their radius."""
    centre, radius = extent(vertices[None], sites)
    return ((vertices - centre) / radius)[0]


def draw_camera(vertices: Tensor, scenery: Scenery, fill: float) -> Camera:
    """Any side, but mostly a flank, and a little from above. `fill` is the share of the picture."""
    gauss, uniform = scenery.random.gauss, scenery.random.uniform
    flank = scenery.random.choice([-1, 1]) * gauss(1.35, 0.5)
    azimuth = torch.tensor([flank if scenery.chance(0.6) else uniform(-math.pi, math.pi)])
    elevation = max(gauss(0.1, 0.13), uniform(-0.15, 0)) + scenery.chance(0.1) * uniform(0, 0.5)
    camera = Camera.of(azimuth, elevation, gauss(0, 0.06), perspective=uniform(0.03, 0.2))
    low, high = camera.project(vertices[None])[0, :, :2].aminmax(dim=0)
    zoom = 2 * fill / (high - low).max()
    slack = (abs(1 - fill) + 0.02) * torch.tensor([uniform(-1, 1), uniform(-1, 1)])
    right, down = (slack - zoom * (low + high) / 2)[:, None]
    return replace(camera, zoom=zoom[None], right=right, down=down)


def light(view: View, coat: Tensor, scenery: Scenery) -> tuple[Tensor, Tensor]:
    """The animal under a sun and a sky, premultiplied [3, S, S], and its shadow [1, S, S]."""
    uniform, vertices = scenery.random.uniform, view.vertices[0]
    sun = F.normalize(scenery.normal(3) + 0.6 * view.camera.rotation[0, 2], dim=0)
    sun[1] = sun[1].abs().clamp(min=0.3)
    normals = torch.from_numpy(smooth_normals(vertices.numpy(), view.renderer.template.faces))
    sky = uniform(0.4, 1.1) * (1 + uniform(0.1, 0.7) * normals[:, 1])
    shade = (sky + uniform(0, 1.4) * (normals @ sun).clamp(min=0))[None, :, None] ** (1 / 2.2)
    lit = view.painted(shade)[0] / view.silhouette[0].clamp(min=1e-3)
    height = vertices[:, 1:2] - vertices[:, 1].min()
    ground = view.camera.project((vertices - sun / sun[1] * height)[None])[0, :, :2]
    return view.textured(coat[None])[0] * lit, scenery.shadow(ground)


@torch.no_grad()
def stage(view: View, coat: Tensor, scenery: Scenery) -> tuple[Tensor, Tensor]:
    """A picture [3, S, S] that stands in for a photograph, and the mask of the body in it."""
    uniform, size = scenery.random.uniform, scenery.size
    tint = uniform(0, 0.15) * scenery.normal(3, 1, 1) + uniform(-0.4, 0.3)
    if scenery.chance(0.5):
        coat = F.avg_pool2d(coat, 2)
    colour, shadow = light(view, coat * tint.exp(), scenery)
    dapple = uniform(0, 0.5) ** 2 * scenery.noise(scenery.random.randrange(4, 24))
    fur = uniform(0, 0.12) * scenery.noise(size // 2, tall=uniform(1, 4))
    animal = torch.cat([colour * (dapple + fur).exp(), view.silhouette[0].clamp(0, 1)])
    if scenery.chance(0.5):  # A ragged outline.
        grid = F.affine_grid(torch.eye(2, 3)[None], [1, 1, size, size], align_corners=False)
        grid = grid + uniform(0, 0.012) * scenery.noise(size // 3, 2).movedim(0, -1)
        animal = F.grid_sample(animal[None], grid, padding_mode="border", align_corners=False)[0]
    colour, mask = animal.split([3, 1])
    background = scenery.background(colour.sum((1, 2)) / mask.sum().clamp(min=1))
    picture = colour + (1 - mask) * background * shadow
    if scenery.chance(0.35):
        blades = scenery.grass(float(view.projected[0, :, 1].max()))
        picture = picture.lerp(background.roll(size // 16, 2) * uniform(0.8, 1.3), blades)
        mask = mask * (1 - blades)
    picture = scenery.photographed(picture)
    if scenery.chance(0.45):  # What is left of a picture that is not square.
        inside = torch.zeros(1, size, size)
        inside[:, int(uniform(0, 0.2) * size) : int(uniform(0.8, 1) * size)] = 1
        inside = inside.mT if scenery.chance(0.25) else inside
        picture, mask = (picture - PADDING) * inside + PADDING, mask * inside
    return picture, mask


def frame(renderer: Renderer, vertices: Tensor, scenery: Scenery, head: Tensor) -> View:
    """Mostly as a crop around the animal shows it; else far, cut off, its head alone, or absent."""
    uniform = scenery.random.uniform
    fills = uniform(0.72, 0.92), uniform(0.25, 0.72), uniform(0.95, 1.5), uniform(0.5, 1), 0.5
    (kind,) = scenery.random.choices(range(len(fills)), [62, 16, 14, 4, 4])
    camera = draw_camera(vertices[head] if kind == 3 else vertices, scenery, fills[kind])
    if kind == 4:
        camera = replace(camera, right=camera.right + 4)
    return renderer(vertices[None], camera, scenery.size)
