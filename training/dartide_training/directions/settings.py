"""How much work the directions get."""

from dataclasses import dataclass

from dartide_training.loop import LoopSettings


@dataclass(frozen=True)
class SearchSettings:
    """For one network, and its distilled copy."""

    samples: int  # of each class
    recorded: int  # samples whose bottlenecks give the components
    components: int
    raw: int  # components that the model offers as they are
    loop: LoopSettings
    batch: int  # samples, each of which is moved along every direction
    axes: int  # of the bottleneck, along which the result is stored
    trials: int  # fresh animals of each class on which it is judged


@dataclass(frozen=True)
class DirectionSettings:
    features: SearchSettings
    texture: SearchSettings


def _sized(samples: int, steps: int, coat_steps: int) -> DirectionSettings:
    def loop(steps: int, rate: float) -> LoopSettings:
        return LoopSettings(steps, rate, (("coordinates", 2e-3),), muon=False, ema=0)

    return DirectionSettings(
        SearchSettings(samples, 1024, 576, 10, loop(steps, 0.01), 24, axes=448, trials=4),
        SearchSettings(24, 360, 96, 4, loop(coat_steps, 0.5), 4, axes=24, trials=1),
    )


DEFAULT = _sized(samples=256, steps=1500, coat_steps=200)
QUICK = _sized(samples=128, steps=500, coat_steps=100)
TINY = _sized(samples=64, steps=100, coat_steps=10)
