"""The thesis's training procedure (Table 4.1), for its two diffusion networks."""

from dartide_training.denoiser import DenoiserSettings
from dartide_training.loop import LoopSettings, Segments
from dartide_training.stopping import Stopping

BATCH = 64
EPOCH = 14_352 // BATCH  # steps for one pass over the thesis's data; ours is widened without end
LONGEST = 200_000  # The thesis gives no horizon for the second segment.


def _procedure(warmup_epochs: int, patience: int, sampling_steps: int) -> DenoiserSettings:
    turn = warmup_epochs * EPOCH
    return DenoiserSettings(
        LoopSettings(LONGEST, 3e-4, muon=False, ema=0.999, segments=Segments(turn, 2e-4, 1e-4)),
        class_dropout=0.1,
        snr_range=(0, 5),
        stopping=Stopping(turn, EPOCH, patience, samples=1024, guidance=3, steps=sampling_steps),
    )


FEATURES = _procedure(warmup_epochs=15, patience=15, sampling_steps=100)
TEXTURE = _procedure(warmup_epochs=90, patience=12, sampling_steps=50)
