"""Starts a network from an earlier model's, carrying over what it knew of each class."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.motion.clips import CLIPS, label
from dartide_core.networks.positions import PatternFeatures
from dartide_core.networks.upscaler import Upscaler
from dartide_core.pipelines.model import Model
from dartide_training.prepared import Prepared

Origins = dict[int, int]  # from a row of the new network to the earlier one's; new rows are absent


@dataclass(frozen=True)
class Start:
    model: Model
    species: list[str]  # of the new model
    labels: Origins
    looks: Origins

    @classmethod
    def of(cls, model: Model, prepared: Prepared, replaced: set[str]) -> "Start":
        labels = {
            new: model.manifest.label(*name)
            for new, name in enumerate(prepared.names)
            if name[0] not in replaced
        }
        now = [new for new, body in enumerate(prepared.coat_body) if body in labels]
        before = [
            i for i, look in enumerate(model.texture.config.looks) if look.label in labels.values()
        ]
        species = sorted({name for name, _ in prepared.names})
        return cls(model, species, labels, dict(zip(now, before, strict=True)))

    def texture_patterns(self, found: Sequence[int]) -> list[int]:
        return self._patterns(found, [look.pattern for look in self.model.texture.config.looks])

    def upscaler_patterns(self, found: Sequence[int]) -> list[int]:
        return self._patterns(found, self.model.upscaler.config.patterns)

    def texture(self, new: Denoiser) -> None:
        _adopt_denoiser(new, self.model.texture, self.labels, self.looks)

    def motion(self, new: Denoiser) -> None:
        known = self.model.manifest.species
        labels = {
            label(index, clip): label(known.index(name), clip)
            for index, name in enumerate(self.species)
            for clip in CLIPS
            if name in known
        }
        _adopt_denoiser(new, self.model.motion, labels, {})

    def upscaler(self, new: Upscaler) -> None:
        old = self.model.upscaler
        _adopt(new, old, _pattern_rows("patterns", new.patterns, old.patterns, self.looks))

    def _patterns(self, found: Sequence[int], earlier: Sequence[int]) -> list[int]:
        """Inherited looks share their markings as they did, so that their features still suit."""
        keys = [-1 - earlier[self.looks[i]] if i in self.looks else p for i, p in enumerate(found)]
        return [sorted(set(keys)).index(key) for key in keys]


def _adopt_denoiser(new: Denoiser, old: Denoiser, labels: Origins, looks: Origins) -> None:
    blank = {-1: -1}  # Each table's last row stands for no class.
    species = {new.config.species[now]: old.config.species[was] for now, was in labels.items()}
    rows = {"of_species": species, "of_variant": labels, "of_look": looks}
    tables = {f"unet.context.{name}.weight": own | blank for name, own in rows.items()}
    if new.unet.patterns and old.unet.patterns:
        tables |= _pattern_rows(
            "unet.patterns", new.unet.patterns, old.unet.patterns, looks | blank
        )
    low, high = new.low.minimum(old.low), new.high.maximum(old.high)
    _adopt(new, old, tables)
    new.load_state_dict({"low": low, "high": high}, strict=False)


def _pattern_rows(
    name: str, new: PatternFeatures, old: PatternFeatures, looks: Origins
) -> dict[str, Origins]:
    patterns = {int(new.patterns[now]): int(old.patterns[was]) for now, was in looks.items()}
    return {f"{name}.table.weight": patterns, f"{name}.modulation.weight": looks}


@torch.no_grad()
def _adopt(new: nn.Module, old: nn.Module, tables: dict[str, Origins]) -> None:
    earlier: dict[str, Tensor] = old.state_dict()
    for name, values in new.state_dict().items():
        if name not in tables:
            values.copy_(earlier[name])
        elif name in earlier:
            values[[*tables[name]]] = earlier[name][[*tables[name].values()]].to(values)
        else:  # A table that the earlier network lacked must not disturb what it knew.
            values.zero_()
