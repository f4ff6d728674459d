"""Stage one: features for every object, optimised together with the networks that draw them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from dartide_core.points.cloud import SHAPE, Cloud
from dartide_core.points.field import Field, FieldConfig, FieldSize
from dartide_core.points.rays import render
from dartide_training.loop import LoopSettings, train
from dartide_training.points.subjects import Subject

HELD_OUT = 2  # Each object's last views are never trained on.
BAND = 0.5  # spacings: a distance much beyond this need only have the right sign
SURFACE_WEIGHT = 0.05
NUDGE = 0.2  # spacings by which a point moves, for each unit by which its normal does
FIRST_LOG_VARIANCE = -6.0


@dataclass(frozen=True)
class FitSettings:
    visits: PositiveInt = 260  # steps in which each object is given colours and distances
    ray_visits: NonNegativeInt = 10  # further steps, in which it is also rendered
    least_steps: PositiveInt = 1000  # The networks need these, however few the objects.
    objects: PositiveInt = 4  # in a step
    colours: PositiveInt = 4096  # samples of each object in a step
    distances: PositiveInt = 1280
    rays: PositiveInt = 1024
    rate: PositiveFloat = 0.004
    feature_rate: PositiveFloat = 0.06
    first_spread: NonNegativeFloat = 0  # of the features; the poster's finding is that 0 is best
    tv: NonNegativeFloat = 1.5e-6
    kl: NonNegativeFloat = 1e-6
    seed: NonNegativeInt = 0


class Autodecoder(nn.Module):
    """A look is one coat of one subject. The looks of a subject share its points."""

    def __init__(
        self, field: Field, files: Sequence[Path], settings: FitSettings, coats: int | None
    ) -> None:
        super().__init__()
        self.field, self.config, self.settings = field, field.config, settings
        self.subject = lru_cache(256)(lambda number: Subject.load(files[number]))
        counts = (len(self.subject(number).colours[:coats]) for number in range(len(files)))
        self.looks = [(n, coat) for n, count in enumerate(counts) for coat in range(count)]
        self.points = len(self.subject(0).shape)
        size = len(self.looks), self.points * field.config.size.features
        noise = torch.randn(size, generator=torch.Generator().manual_seed(settings.seed))
        self.means = _table(settings.first_spread * noise)
        self.log_variances = _table(
            torch.full((size[0], size[1] // self.points), FIRST_LOG_VARIANCE)
        )
        self.nudges = _table(torch.zeros(len(files), self.points * SHAPE))

    def cloud(self, look: int) -> Cloud:
        """With the mean features."""
        number, device = self.looks[look][0], self.means.weight.device
        given = self.subject(number).cloud
        rows = torch.tensor([[number], [look]], device=device)
        moves, turns = self.nudges(rows[0]).view(-1, SHAPE).chunk(2, dim=1)
        positions, normals = given.values.to(device).chunk(2, dim=1)
        positions = positions + NUDGE * given.spacing * moves
        features = self.means(rows[1]).view(self.points, -1)
        return Cloud(torch.cat([positions, F.normalize(normals + turns), features], dim=1))

    def loss(self, generator: torch.Generator, with_rays: bool) -> Tensor:
        looks = torch.randperm(len(self.looks), generator=generator)[: self.settings.objects]
        return torch.stack([self._loss(int(look), generator, with_rays) for look in looks]).mean()

    def _loss(self, look: int, generator: torch.Generator, with_rays: bool) -> Tensor:
        settings, (number, coat) = self.settings, self.looks[look]
        subject, mean = self.subject(number), self.cloud(look)
        random = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        features, device = mean.values[:, SHAPE:], mean.values.device
        cloud, penalty = mean, settings.tv * total_variation(subject, features)
        if settings.kl:
            log_variance = self.log_variances(torch.tensor([look], device=device))
            noise = torch.randn(features.shape, generator=generator).to(device)
            cloud = Cloud(mean.values + F.pad(noise * (log_variance / 2).exp(), (SHAPE, 0)))
            divergence = features.square() + log_variance.exp() - log_variance - 1
            penalty = penalty + settings.kl * divergence.sum(1).mean() / 2

        def drawn(count: int, *tables: np.ndarray) -> list[Tensor]:
            rows = random.integers(len(tables[0]), size=count)
            return [torch.from_numpy(table.take(rows, axis=0)).to(device) for table in tables]

        points = cloud.values, mean.spacings
        at, near, wanted = drawn(
            settings.colours, subject.on_skin, subject.on_skin_near, subject.colours[coat]
        )
        error = F.mse_loss(self.field.colour(*points, at, near.long()), wanted / 255)
        at, near, wanted = drawn(
            settings.distances, subject.in_space, subject.in_space_near, subject.distances
        )
        band, found = BAND * subject.cloud.spacing, self.field.distance(*points, at, near.long())
        misplaced = F.smooth_l1_loss(F.softsign(found / band), F.softsign(wanted / band), beta=0.05)
        error = error + SURFACE_WEIGHT * misplaced
        if with_rays:
            error = float(subject.measures[1]) * error + self._ray_loss(
                subject, coat, cloud, random
            )
        return error + penalty

    def _ray_loss(
        self, subject: Subject, coat: int, cloud: Cloud, random: np.random.Generator
    ) -> Tensor:
        """One view's pixels. Those on the object are drawn more often than the background."""
        views = subject.views
        view = random.integers(len(views.cameras) - HELD_OUT)
        camera, pixels = views.cameras[view], views.pictures[coat, view].reshape(-1, 4)
        odds = np.where(pixels[:, 3], 1, 0.15)
        chosen = random.choice(len(pixels), self.settings.rays, p=odds / odds.sum())
        directions = camera.directions(views.size, chosen)
        origins = np.broadcast_to(camera.position, directions.shape)
        found = render(self.field, cloud, origins, directions, camera.footprint(views.size))
        return F.mse_loss(found, torch.from_numpy(pixels[chosen, :3]).to(found) / 255)


def total_variation(subject: Subject, features: Tensor) -> Tensor:
    """For each point, the sum over its neighbours of the features' L1 gap over their distance."""
    near, lengths = (each.to(features.device) for each in subject.links)
    others = features.index_select(0, near.flatten()).unflatten(0, near.shape)
    return ((others - features[:, None]).abs().sum(2) / (lengths + 1e-3)).sum(1).mean()


def fit(
    field: Field,
    files: Sequence[Path],
    settings: FitSettings,
    work: Path,
    device: torch.device,
    coats: int | None = None,  # the most of each subject
) -> Autodecoder:
    """A field that needs no gradients stays as it is, and only the clouds are fitted."""
    model = Autodecoder(field, files, settings, coats).to(device)
    rounds = len(model.looks) / min(settings.objects, len(model.looks))
    steps = max(settings.visits * rounds, settings.least_steps)
    key = repr([settings, *(file.stem for file in files)])
    stages = [("clouds", steps, 1.0), ("rays", steps * settings.ray_visits / settings.visits, 0.1)]
    for name, count, pace in stages:
        if not count:
            continue
        rates = {
            "means": settings.feature_rate,
            "log_var": 0.05,
            "nudges": 0.03,
            "waves": 0.01,
            "field.h_": 0.012,
        }
        loop = LoopSettings(
            steps=int(np.ceil(count)),
            rate=pace * settings.rate,
            rates=tuple((part, pace * rate) for part, rate in rates.items()),
            ema=0,
            seed=settings.seed,
        )
        loss = partial(model.loss, with_rays=name == "rays")
        train(model, loss, loop, work / f"{name}.safetensors", key)
    return model


def new_field(size: FieldSize, metres: Sequence[float] = (), seed: int = 0) -> Field:
    torch.manual_seed(seed)
    return Field(FieldConfig(size, tuple(metres)))


def _table(rows: Tensor) -> nn.Embedding:
    return nn.Embedding.from_pretrained(rows, freeze=False, sparse=True)
