"""Rounds of descent on one species' pictures, with camera hypotheses and horns tried between."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dartide_core.rendering import losses
from dartide_core.rendering.renderer import Renderer, View
from dartide_training.loop import LoopSettings, minimise, train
from dartide_training.pictures.comparison import Comparison
from dartide_training.pictures.form import Form, Known
from dartide_training.pictures.parts import Parts
from dartide_training.pictures.settings import SIZE, PictureSettings, Round
from dartide_training.pictures.sightings import Sightings, pose_spread
from dartide_training.pictures.viewpoints import Outlines, guess, likeness, shading

COAT_SIZE = 128  # of the coat that guides the descent; the real ones are made afterwards
CHUNK = 32  # pictures drawn at once
RIVALS = 4  # cameras tried for each picture
SWAPPED = 0.5  # of each batch
DEPARTURE, BUMPS, CREASES, TILT = 3e-5, 8e3, 2.0, 30.0  # the weights of what regularises the form
HORN_PICTURES, HORN_GAIN = 24, 0.03


class Learner(nn.Module):
    def __init__(
        self, known: Known, pictures: Tensor, parts: Parts | None, settings: PictureSettings
    ) -> None:
        super().__init__()
        self.known, self.pictures, self.settings = known, pictures, settings
        self.rows, self.spread = torch.arange(len(pictures)), pose_spread(known.prepared)
        self.parts, mask = parts, pictures[:, 3:4] / 255
        marks = shading(mask, pictures[:, :3] / 255 * mask)
        if parts:
            marks = F.interpolate(parts.of_pixels, SIZE) * mask
        self.masks = Outlines.of(mask, marks)
        self.full = Renderer(known.template, pictures.device)
        self.form = Form(known, likeness(known, Outlines.of(mask)))
        colours = pictures[:, :3].movedim(1, -1)[pictures[:, 3] > 127].float().mean(0) / 255
        self.coat = nn.Parameter(colours.view(1, 3, 1, 1).repeat(1, 1, COAT_SIZE, COAT_SIZE))
        self.sightings = self._guessed(None)

    def learn(self, work: Path, name: str, key: str) -> None:
        """Every descent has a checkpoint, and all that lies between them follows from those."""
        for number, own in enumerate(self.settings.rounds, start=1):
            if number > 1:
                self._try_cameras(work / f"{name} cameras {number}.checkpoint", key)
                self._try_horns()
            self._descend(own, work / f"{name} round {number}.checkpoint", key)

    def comparison(self, size: int = SIZE, triangles: int | None = None) -> Comparison:
        triangles = triangles or len(self.known.template.faces)
        return Comparison(self.form, self.spread, self.pictures, self.parts, size, triangles)

    @torch.no_grad()
    def _guessed(self, avoid: Tensor | None) -> Sightings:
        def marks(view: View) -> list[Tensor]:
            if self.parts:
                return [view.painted(self.parts.of_vertices.expand_as(view.vertices))]
            return [shading(view.silhouette, view.textured(self.coat))]

        camera = guess(self.full, self.known.whole(self.form()[0]), self.masks, avoid, marks)
        return Sightings.standing(camera, len(self.known.template.parents))

    def _descend(self, own: Round, checkpoint: Path, key: str) -> None:
        settings, form, sightings = self.settings, self.form, self.sightings
        form.scales, comparison = own.fields, self.comparison(own.size, own.triangles)

        def loss(generator: torch.Generator) -> Tensor:
            rows = torch.randperm(len(self.rows), generator=generator)[: settings.batch]
            # The swap loss: another individual's shape, with this picture's pose, coat and camera.
            swapped = torch.arange(len(rows)) < int(SWAPPED * len(rows))
            individuals, rest = sightings.neighbours(rows).where(swapped, rows), form()
            view = comparison.view(rest, sightings, rows, individuals)
            errors = comparison.errors(view, self.coat, sightings, rows, own.parts)
            return errors.mean() + self._irregularity(rest[0], comparison)

        steps = own.passes * max(len(self.rows), settings.least) // settings.batch + 1
        train(self, loss, self._loop(steps), checkpoint, key)

    def _loop(self, steps: int, haste: float = 1) -> LoopSettings:
        rate = haste * self.settings.rate
        rates = ("poses", 3 * rate), ("codes", 2 * rate), ("coat", 0.3 * rate)
        return LoopSettings(steps, rate, rates, muon=False, ema=0)

    def _irregularity(self, points: Tensor, comparison: Comparison) -> Tensor:
        known, simple = self.known, comparison.renderer
        bending = self.form.bending()[known.source[comparison.kept]]
        vertices = known.whole(points, comparison.kept)
        front, hind = known.proportions.soles(points[None, : self.form.count])
        return (
            DEPARTURE * self.form.departure()
            + BUMPS * losses.laplacian_loss(bending[None], simple.edges)[0]
            + CREASES * losses.normal_loss(vertices[None], simple.faces, simple.edges)[0]
            + TILT * (front - hind).square().sum()
        )

    def _try_cameras(self, checkpoint: Path, key: str) -> None:
        """Each camera meets three rivals: its twin, and the two best guesses that lie apart."""
        twins = self.sightings.reversed(self.known.template.joint_names)
        with torch.no_grad():
            best = self._guessed(None)
            taken = torch.stack([each.camera(self.rows).azimuth for each in (self.sightings, best)])
            rest, coat = self.form(), self.coat.detach()
        rivals = Sightings.joined([self.sightings, twins, best, self._guessed(taken.T)])
        first = self.settings.rounds[0]
        comparison = self.comparison(first.size, first.triangles)

        def errors(rows: Tensor) -> Tensor:
            return comparison.errors(
                comparison.view(rest, rivals, rows, rows), coat, rivals, rows, first.parts
            )

        def backpropagate(_: torch.Generator, scale: float) -> Tensor:
            total = torch.zeros(())
            for rows in chunks:
                part = errors(rows).sum() / (RIVALS * len(self.rows))
                (part * scale).backward()
                total += part.detach()
            return total

        chunks = torch.arange(RIVALS * len(self.rows)).split(CHUNK)
        if self.settings.trials:
            loop = self._loop(self.settings.trials, haste=1.5)
            minimise(rivals, backpropagate, loop, checkpoint, key, None)
        with torch.no_grad():
            winners = torch.cat([*map(errors, chunks)]).view(RIVALS, -1).argmin(0)
        self.sightings = rivals.only(winners * len(self.rows) + self.rows)

    @torch.no_grad()
    def _try_horns(self) -> None:
        comparison, form = self.comparison(self.settings.rounds[-1].size), self.form
        rows = self.rows[:: max(1, len(self.rows) // HORN_PICTURES)]
        mask = comparison.targets(rows)[1]

        def error(growth: Tensor) -> Tensor:
            form.growth = growth
            view = comparison.view(form(), self.sightings, rows, rows)
            return comparison.outline_errors(view, mask).mean()

        for kind in range(self.known.horns.kinds):
            choices = self.known.horns.choices(kind, form.growth)
            errors = torch.stack([*map(error, choices)])
            errors[0] -= HORN_GAIN  # No horn is worn for a trifle.
            form.growth = choices[errors.argmin()]
