"""The stages that learn coats: G_texture first, then the upscaler and the distilled G_texture."""

from dartide_training.coats.distillation import distil_texture
from dartide_training.coats.settings import DEFAULT, QUICK, THESIS, TINY, CoatSettings
from dartide_training.coats.stages import train_texture, train_upscaler

__all__ = [
    "DEFAULT",
    "QUICK",
    "THESIS",
    "TINY",
    "CoatSettings",
    "distil_texture",
    "train_texture",
    "train_upscaler",
]
