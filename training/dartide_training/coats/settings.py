"""Sizes and training lengths of the coat networks. The coat's own size is the prepared set's."""

from dataclasses import dataclass, replace

from dartide_core.diffusion.schedule import Objective
from dartide_core.networks.unet import THESIS_TEXTURE, UNetSize
from dartide_training import thesis
from dartide_training.denoiser import DenoiserSettings
from dartide_training.loop import LoopSettings


@dataclass(frozen=True)
class TextureSettings:
    size: UNetSize
    training: DenoiserSettings
    batch: int
    spare_patterns: int = 40  # beyond one a body, for coats whose markings differ from the rest
    # The next four are DenoiserConfig's.
    objective: Objective = "x0"
    signal: float = 0.15
    stretch: float = 1.2
    guided_from: int = 700


@dataclass(frozen=True)
class UpscalerSettings:
    loop: LoopSettings
    batch: int
    # The next four are UpscalerConfig's.
    pattern_features: int
    width: int
    growth: int
    blocks: int
    spare_patterns: int = 20


@dataclass(frozen=True)
class DistillationSettings:
    loop: LoopSettings
    samples: int  # that the teacher draws for the student to copy
    batch: int = 12


@dataclass(frozen=True)
class CoatSettings:
    texture: TextureSettings
    upscaler: UpscalerSettings
    distillation: DistillationSettings


def _loop(steps: int, rate: float, pattern_rate: float, ema: float) -> LoopSettings:
    """The rates suit 1,000 steps. Longer runs go more gently, or their weights would wander."""
    gentler = min(1, (1000 / steps) ** 0.4)
    return LoopSettings(steps, rate * gentler, (("patterns", pattern_rate * gentler),), ema=ema)


def _cpu_sized(
    texture_steps: int, upscaler_steps: int, student_steps: int, samples: int, width: int
) -> CoatSettings:
    size = UNetSize(
        widths=(width, width, width * 4 // 3),
        blocks=1,
        stem_kernel=1,
        patch=4,
        context=width,
        heads=2,
        level_attention=False,
        standardise=False,
        positions=True,
        pattern_features=width * 4 // 3,
    )
    texture = _loop(texture_steps, rate=8e-3, pattern_rate=0.04, ema=0.99)
    upscaler = _loop(upscaler_steps, rate=5e-3, pattern_rate=0.1, ema=0)
    student = LoopSettings(student_steps, 2.5e-3, (("patterns", 0.01),), warmup=0.06)
    return CoatSettings(
        TextureSettings(size, DenoiserSettings(texture), batch=12),
        UpscalerSettings(upscaler, 4, pattern_features=28, width=64, growth=16, blocks=2),
        DistillationSettings(student, samples),
    )


DEFAULT = _cpu_sized(
    texture_steps=8000, upscaler_steps=4500, student_steps=2500, samples=6144, width=48
)
QUICK = _cpu_sized(texture_steps=700, upscaler_steps=500, student_steps=500, samples=1024, width=48)
TINY = _cpu_sized(texture_steps=20, upscaler_steps=20, student_steps=10, samples=32, width=24)
THESIS = replace(
    DEFAULT,
    texture=TextureSettings(
        THESIS_TEXTURE,
        thesis.TEXTURE,
        batch=thesis.BATCH,
        objective="noise",
        signal=1.0,
        stretch=1.0,
        guided_from=0,
    ),
)
