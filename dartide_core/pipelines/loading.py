"""Reads the parts of a model folder, and names the one that is damaged."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError
from torch import nn

from dartide_core.networks import weights
from dartide_core.spec import ModelError

Part = TypeVar("Part")
Network = TypeVar("Network", bound=nn.Module)


def load_part(folder: Path, name: str, read: Callable[[Path], Part]) -> Part:
    path = folder / f"{name}.safetensors"
    try:
        return read(path)
    except (SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        reason = str(error).partition("\n")[0].rstrip(": ")
        raise ModelError(f"{path} cannot be loaded: {reason}") from error


def load_network(cls: type[Network], path: Path, device: torch.device | str) -> Network:
    network = weights.load(cls, path, device)
    if not all(tensor.sum().isfinite() for tensor in network.state_dict().values()):
        raise ValueError("it holds numbers that are not finite")
    return network
