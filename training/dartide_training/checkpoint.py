"""All that a run needs to go on, in one safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save as serialise
from torch import Tensor, nn

from dartide_core.spec.files import write_atomically
from dartide_training.stopping import Watch


@dataclass(frozen=True)
class State:
    module: nn.Module
    average: dict[str, Tensor]
    optimisers: list[torch.optim.Optimizer]
    scaler: torch.GradScaler
    watch: Watch | None
    key: str  # names the format, the settings and the data

    def save(self, path: Path, step: int) -> None:
        about = {"key": self.key, "step": str(step)}
        tensors = {f"module/{name}": value for name, value in self.module.state_dict().items()}
        tensors |= {f"average/{name}": value for name, value in self.average.items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{k}": torch.as_tensor(v) for k, v in state.items()}
        if self.watch:
            tensors |= {f"best/{name}": value for name, value in self.watch.best.items()}
            about["scores"] = json.dumps(self.watch.scores)
        if self.scaler.is_enabled():
            about["scaler"] = json.dumps(self.scaler.state_dict())
        path.parent.mkdir(parents=True, exist_ok=True)
        tensors = {name: value.contiguous() for name, value in tensors.items()}
        write_atomically(path, serialise(tensors, metadata=about))

    def restore(self, path: Path) -> int:
        """The number of steps already taken."""
        if not path.exists():
            return 0
        with safe_open(path, framework="pt") as file:
            about, tensors = file.metadata(), file.get_tensors()
        if about["key"] != self.key:
            return 0
        parts = _by_folder(tensors)
        self.module.load_state_dict(parts["module"])
        for name, mean in self.average.items():
            mean.copy_(parts["average"][name])
        for number, optimiser in enumerate(self.optimisers):
            # A step count was an int. As a tensor it would round Adam's corrections differently.
            state = {
                int(index): {k: v if v.is_floating_point() else int(v) for k, v in own.items()}
                for index, own in _by_folder(parts.get(str(number), {})).items()
            }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        if self.watch:
            self.watch.scores, self.watch.best = json.loads(about["scores"]), parts.get("best", {})
        if "scaler" in about:
            self.scaler.load_state_dict(json.loads(about["scaler"]))
        return int(about["step"])


def _by_folder(tensors: dict[str, Tensor]) -> dict[str, dict[str, Tensor]]:
    folders: dict[str, dict[str, Tensor]] = {}
    for path, tensor in tensors.items():
        folder, _, name = path.partition("/")
        folders.setdefault(folder, {})[name] = tensor
    return folders
