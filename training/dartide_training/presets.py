"""Named sizes and training lengths for `dartide train`."""

from dataclasses import dataclass, replace

from dartide_core.motion.clips import FRAMES
from dartide_core.networks.unet import THESIS_FEATURES, UNetSize
from dartide_core.spec.fields import Guidance, Steps
from dartide_training import coats, thesis
from dartide_training.denoiser import DenoiserSettings
from dartide_training.directions import settings as directions
from dartide_training.directions.settings import DirectionSettings
from dartide_training.features.autoencoder import DecoderSettings
from dartide_training.features.stages import FeatureSettings
from dartide_training.loop import LoopSettings
from dartide_training.motion.stage import MotionSettings
from dartide_training.pictures import settings as pictures
from dartide_training.pictures.settings import PictureSettings


@dataclass(frozen=True)
class Preset:
    coat_size: int
    features: FeatureSettings
    motion: MotionSettings
    coats: coats.CoatSettings
    directions: DirectionSettings
    pictures: PictureSettings = PictureSettings()
    guidance: Guidance = 0  # the defaults of the model's requests
    steps: Steps = 12

    def __post_init__(self) -> None:
        if self.motion.denoiser.stopping:
            raise ValueError("the motion network has no measure on which to stop early")


def _folded(width: int, length: int) -> UNetSize:
    """For short data, whose whole length the U-Net's stem folds into channels."""
    return UNetSize(
        (width, width),
        blocks=1,
        kernel=1,
        stem_kernel=1,
        patch=length,
        context=48,
        heads=0,
        standardise=False,
    )


def _motion(steps: int, width: int) -> MotionSettings:
    return MotionSettings(_folded(width, FRAMES), DenoiserSettings(LoopSettings(steps, 4e-3)))


def _features(examples: int, decoder_steps: int, steps: int, width: int) -> FeatureSettings:
    size = _folded(width, 128)
    decoder = DecoderSettings(LoopSettings(decoder_steps, 1.5e-3, muon=False), examples)
    return FeatureSettings(
        decoder, size, DenoiserSettings(LoopSettings(steps, 3e-3)), signal=0.7, guided_from=700
    )


_THESIS = FeatureSettings(
    DecoderSettings(
        LoopSettings(20_000, 1e-3, muon=False),
        100_000,
        rank=448,
        width=512,
        shape_dims=448,
        pose_dims=64,
    ),
    THESIS_FEATURES,
    thesis.FEATURES,
    batch=thesis.BATCH,
    objective="noise",
)
_TINY = _features(examples=256, decoder_steps=100, steps=200, width=64)

PRESETS = {
    "default": Preset(
        512,
        _features(12_000, 7000, 3000, 192),
        _motion(2000, 160),
        coats.DEFAULT,
        directions.DEFAULT,
    ),
    "quick": Preset(
        512, _features(4000, 1500, 800, 192), _motion(500, 160), coats.QUICK, directions.QUICK
    ),
    "thesis": Preset(
        512, _THESIS, _motion(3000, 160), coats.THESIS, directions.DEFAULT, guidance=3, steps=100
    ),
    "tiny": Preset(
        64,
        replace(_TINY, batch=32),
        _motion(60, 32),
        coats.TINY,
        directions.TINY,
        pictures.TINY,
        steps=4,
    ),
}
