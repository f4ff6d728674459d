"""What the animal is, by an ImageNet classifier and the encoders together."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import TypeAdapter
from torch import Tensor
from torch.nn import functional as F

from dartide_core.spec import Manifest

_DOUBT = 0.01  # the support that a species keeps when the classifier gives it none
_UNLISTED = 0.3  # for a species that the classifier cannot know
_MISTAKEN, _KIN = 0.6, 0.15
_TEMPER = 0.7  # The encoders have seen only renders, and are too sure of photographs.
_SURE = 0.5


@dataclass(frozen=True)
class Kind:
    classes: tuple[tuple[int, int], ...]
    names: tuple[str, ...]
    mistaken: tuple[str, ...] = ()
    kin: tuple[str, ...] = ()


class Namer:
    def __init__(self, manifest: Manifest) -> None:
        table = tomllib.loads(Path(__file__).with_name("kinds.toml").read_text("utf-8"))
        self._kinds = TypeAdapter(list[Kind]).validate_python(table["kinds"])
        self._species = manifest.species
        self._owner = torch.tensor([self._species.index(name) for name, _ in manifest.names])
        words = [set(re.findall(r"[^\W\d_]+", name.casefold())) for name in self._species]

        def listed(part: str) -> Tensor:  # [kinds, species]
            rows = [[bool(own & set(getattr(k, part))) for own in words] for k in self._kinds]
            return torch.tensor(rows).float()

        self._named, self._mistaken, kin = map(listed, ("names", "mistaken", "kin"))
        # Kin stand in for a kind that the model lacks.
        self._support = self._named + kin * self._named.amax(1, keepdim=True).mul(_KIN - 1).add(1)

    def kinds(self, imagenet: Tensor) -> Tensor:  # [1000] probabilities -> [kinds]
        """They add up to the probability of a quadruped."""
        return torch.tensor(
            [sum(float(imagenet[a : b + 1].sum()) for a, b in kind.classes) for kind in self._kinds]
        )

    def species(self, kinds: Tensor, classes: Tensor) -> tuple[str, str | None]:
        """The likeliest, given the encoders' logits, and a notice if it is only the nearest.

        A classifier that is sure of a kind is seldom mistaking another animal for it.
        """
        support = kinds @ self._support + _MISTAKEN * (kinds * (1 - kinds)) @ self._mistaken
        support = support.where((self._support + self._mistaken).any(0), _UNLISTED)
        odds = self._own(classes) ** _TEMPER * (support + _DOUBT)
        best, top = int(odds.argmax()), int(kinds.argmax())
        species, name = self._species[best], self._kinds[top].names[0]
        if kinds[top] > _SURE and not (self._named[top].any() or self._mistaken[top, best]):
            seen = f"this looks like {'an' if name[0] in 'aeiou' else 'a'} {name}"
            return species, f"{seen}, which the model lacks; the nearest species is {species}"
        if odds[best] < _SURE * odds.sum():
            doubt = "this is not clearly one of the model's species"
            return species, f"{doubt}; the nearest is {species}, and you can name another"
        return species, None

    def _own(self, classes: Tensor) -> Tensor:  # [species]
        """Training shows a species with n variants n to the power 0.3 times as often."""
        sums = torch.zeros(len(self._species)).index_add(0, self._owner, classes.softmax(0).cpu())
        return F.normalize(sums / self._owner.bincount() ** 0.3, p=1, dim=0)
