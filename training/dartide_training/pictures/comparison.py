"""Analysis by synthesis: how badly a form, seen as the sightings say, explains each picture."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dartide_core.detail import Simplifier
from dartide_core.mesh.skinning import quaternions, skin
from dartide_core.rendering import losses
from dartide_core.rendering.renderer import Renderer, View
from dartide_training.pictures.form import Form
from dartide_training.pictures.parts import Parts
from dartide_training.pictures.sightings import Sightings

# Errors enter as logarithms, so that a picture which nothing explains weighs little.
COLOUR, DEPTH = 0.4, 0.3  # against the silhouette
TONES = 0.85, 1.18  # Unbounded, they would let the coat drift to black.
ODDNESS = 0.003  # of a sighting: as if an outline were 300 measurements


class Comparison:
    """At one size of picture, and with a mesh simplified to suit the form as it now is."""

    def __init__(
        self,
        form: Form,
        spread: Tensor,  # see pose_spread
        pictures: Tensor,  # [N, 5, S, S] bytes: colour, mask and depth, which is 0 where unknown
        parts: Parts | None,
        size: int,
        triangles: int,
    ) -> None:
        self.form, self.spread, self.pictures, self.size = form, spread, pictures, size
        template, self.parts = form.known.template, parts
        self.kept = torch.arange(len(template.mirror))
        if triangles < len(template.faces):
            simplifier = Simplifier(template, form.body())
            level = simplifier.level(max(triangles, simplifier.fewest))
            template, self.kept = level.template, torch.from_numpy(level.kept).long()
        self.renderer = Renderer(template, pictures.device)

    def view(
        self, rest: tuple[Tensor, Tensor], sightings: Sightings, rows: Tensor, individuals: Tensor
    ) -> View:
        """`rest` is the form's output, and `individuals` are the rows whose shape codes to use."""
        known, template = self.form.known, self.renderer.template
        points = self.form.individual(rest[0], sightings.codes(individuals))
        turns = (sightings.poses(rows) @ self.spread.T).unflatten(1, (-1, 3))
        posed = skin(
            known.whole(points, self.kept),
            points[:, self.form.count :],
            quaternions(turns),
            rest[1][known.source[self.kept]].expand(len(rows), -1, -1),
            template.influences,
            template.parents,
        )
        return self.renderer(posed, sightings.camera(rows), self.size)

    def targets(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Colour, mask and depth. Hypotheses follow one another, each with a row a picture."""
        colour, mask, depth = (self.pictures[rows % len(self.pictures)] / 255).split([3, 1, 1], 1)
        layers = torch.cat([colour * mask, mask, depth * mask], dim=1)
        colour, mask, depth = F.interpolate(
            layers, self.size, mode="bilinear", antialias=True
        ).split([3, 1, 1], 1)
        return colour / mask.clamp(min=1e-3), mask, depth / mask.clamp(min=1e-3)

    def outline_errors(self, view: View, mask: Tensor) -> Tensor:  # [B]
        levels = self.size.bit_length() - 3
        error = losses.silhouette_loss(view.silhouette, mask, levels) / mask.mean((1, 2, 3))
        return (error + 1e-3).log()

    def errors(
        self, view: View, coat: Tensor, sightings: Sightings, rows: Tensor, heed: float
    ) -> Tensor:  # [B]
        """`heed` weighs the parts. Within the outline, errors are means over what both show, so
        that shrinking gains nothing.
        """
        picture, mask, depth = self.targets(rows)
        both, cover = mask * view.covered, view.silhouette.clamp(min=0.3)
        area = both.sum((1, 2, 3)).clamp(min=1)
        missed = (1 - area / mask.sum((1, 2, 3))).clamp(min=0)
        colour, shown = view.textured(coat) / cover * both, picture * both
        # Individuals and their lighting differ in tone, and only the markings should count.
        tone = shown.sum((2, 3), True) / colour.sum((2, 3), True).clamp(min=1e-3)
        colour = colour * tone.clamp(*TONES)
        appearance = losses.colour_loss(colour, both, picture, mask)
        appearance += losses.perceptual_loss(colour, shown) * self.size**2 / area
        errors = self.outline_errors(view, mask) + COLOUR * (appearance + 1e-3).log()
        if self.parts:
            wanted = self.parts.of_pixels[rows % len(self.pictures)]
            wanted = F.interpolate(wanted, self.size, mode="bilinear")
            own = view.painted(self.parts.of_vertices[self.kept].expand(len(rows), -1, -1)) / cover
            gaps = ((own - wanted).square().sum(1, keepdim=True) + 0.01).sqrt()
            errors = errors + heed * ((gaps * both).sum((1, 2, 3)) / area + missed / 2).log()
        if (given := depth.flatten(1).any(1)).any():
            relief = losses.depth_loss(view.depth, depth, view.covered * (mask > 0.99))
            errors = errors + DEPTH * given * (relief + 2e-3).log()
        return errors + ODDNESS * sightings.oddness(rows)
