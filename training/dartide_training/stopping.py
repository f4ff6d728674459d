"""Early stopping with patience (thesis section 4.4)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from PIL import Image
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from dartide_core.spec.fields import Guidance, Steps


@dataclass(frozen=True)
class Stopping:
    after: NonNegativeInt  # the step of the first check
    every: PositiveInt  # steps between checks
    patience: PositiveInt  # checks in a row that may fail to beat the best
    # The rest is for the samples that a check draws.
    samples: Annotated[int, Field(ge=2)] = 1024
    guidance: Guidance = 3.0
    steps: Steps = 50
    inception: str | None = None  # for FID, as in `dartide evaluate`


class Verdict(NamedTuple):
    measure: str
    score: float  # lower is better
    sheet: Image.Image


@dataclass
class Watch:
    """The scores of one run so far, and the weights that had the best."""

    stopping: Stopping
    judge: Callable[[], Verdict]  # of the module as it stands
    scores: list[float] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    def due(self, steps_taken: int) -> bool:
        since = steps_taken - self.stopping.after
        return since >= 0 and since % self.stopping.every == 0

    def check(self, module: nn.Module, average: dict[str, Tensor]) -> Verdict:
        """Judge the module with its averaged weights, and put its own back."""
        live = _copy(module)
        module.eval().load_state_dict(average, strict=False)
        verdict = self.judge()
        score = verdict.score if math.isfinite(verdict.score) else math.inf
        if score < min(self.scores, default=math.inf):
            self.best = _copy(module)
        self.scores.append(score)
        module.train().load_state_dict(live)
        return verdict

    @property
    def exhausted(self) -> bool:
        since_best = self.scores[self.scores.index(min(self.scores)) + 1 :] if self.scores else []
        return len(since_best) >= self.stopping.patience


def _copy(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True) for name, value in module.state_dict().items()}
