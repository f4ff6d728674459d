"""A preset, as it applies to networks that have already learned."""

from dataclasses import is_dataclass, replace
from typing import Any

from dartide_core.pipelines.model import Model
from dartide_core.spec.errors import DartideError
from dartide_training.loop import LoopSettings
from dartide_training.presets import Preset

GENTLER = 0.25  # of the rates that suit a network with nothing to lose


def continuing(preset: Preset, model: Model) -> Preset:
    own, upscaler = model.upscaler.config, preset.coats.upscaler
    sizes = [
        (preset.coat_size, own.size),
        (preset.motion.size, model.motion.config.size),
        (preset.coats.texture.size, model.texture.config.size),
        *(
            (getattr(upscaler, n), getattr(own, n))
            for n in ("pattern_features", "width", "growth", "blocks")
        ),
    ]
    if any(wanted != found for wanted, found in sizes):
        raise DartideError("--from needs a preset whose networks are the size of that model's")
    coats = replace(
        preset.coats, texture=_gentler(preset.coats.texture), upscaler=_gentler(upscaler)
    )
    return replace(preset, motion=_gentler(preset.motion), coats=coats)


def _gentler(settings: Any) -> Any:
    """Tables of patterns keep their own rates, since a new species' rows start empty."""
    if isinstance(settings, LoopSettings):
        return replace(settings, rate=GENTLER * settings.rate)
    if is_dataclass(settings) and not isinstance(settings, type):
        return replace(settings, **{name: _gentler(each) for name, each in vars(settings).items()})
    return settings
