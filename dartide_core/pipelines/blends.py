"""From the factors of recipes to samples of a denoiser, with no sample taken twice."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from dartide_core.diffusion.steering import Edits
from dartide_core.spec import Draw, FactorName, Manifest, Recipe
from dartide_core.spec.recipe import Origin


class Source(NamedTuple):
    """All that decides one sample."""

    label: int
    seed: int
    guidance: float
    steps: int
    edits: Edits = ()
    picture: str | None = None  # the input that takes the place of sampling


class Blend(NamedTuple):
    """One factor of one animal: distinct sources, with shares that add up to 1."""

    parts: tuple[tuple[Source, float], ...]

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        factor: FactorName,
        manifest: Manifest,
        label: Callable[[str, str], int] | None = None,
    ) -> "Blend":
        """`label` numbers a species and variant, where the network's classes are not the usual."""
        label = label or manifest.label
        edits = tuple(edit for edit in recipe.edits.items() if manifest.factors[edit[0]] == factor)

        def source(end: Origin, draw: Draw) -> Source:
            number, picture = label(draw.species, draw.variant), end.picture_for(factor, draw)
            return Source(number, draw.seed, end.guidance, end.steps, edits, picture)

        return cls._reduced(
            (source(end, draw), a * b) for end, a in recipe.ends for draw, b in end.draws(factor)
        )

    @classmethod
    def only(cls, source: Source) -> "Blend":
        return cls(((source, 1.0),))

    def map(self, change: Callable[[Source], Source]) -> "Blend":
        return self._reduced((change(source), share) for source, share in self.parts)

    @classmethod
    def _reduced(cls, parts: Iterable[tuple[Source, float]]) -> "Blend":
        """A source with no share is left out, so that it is never sampled."""
        shares: dict[Source, float] = {}
        for source, share in parts:
            if share:
                shares[source] = shares.get(source, 0) + share
        return cls.only(*shares) if len(shares) == 1 else cls(tuple(shares.items()))


class Samples:
    """Makes blends from one network's samples, and keeps the `kept` samples last used.

    `make` is given distinct sources that share their `steps`.
    """

    def __init__(self, make: Callable[[list[Source]], Iterable[Tensor]], kept: int = 0) -> None:
        self._make, self._kept = make, kept
        self._latest: OrderedDict[Source, Tensor] = OrderedDict()
        self._lock = threading.Lock()

    def realise(self, blends: Sequence[Blend]) -> list[Tensor]:
        """One tensor for each blend. It may be a kept one, so it must not be changed."""
        sources = dict.fromkeys(source for blend in blends for source, _ in blend.parts)
        with self._lock:
            made = {source: self._latest[source] for source in sources if source in self._latest}
        for steps in {source.steps for source in sources if source not in made}:
            group = [source for source in sources if source.steps == steps and source not in made]
            made.update(zip(group, self._make(group), strict=True))
        with self._lock:
            for source, sample in made.items():
                self._latest[source] = sample
                self._latest.move_to_end(source)
            while len(self._latest) > self._kept:
                self._latest.popitem(last=False)
        return [_mixed([(made[source], share) for source, share in b.parts]) for b in blends]


def _mixed(parts: list[tuple[Tensor, float]]) -> Tensor:
    first = parts[0][0]
    if len(parts) == 1:
        return first
    blend = torch.stack([sample * share for sample, share in parts]).sum(0)
    return blend if first.is_floating_point() else blend.round().to(first.dtype)
