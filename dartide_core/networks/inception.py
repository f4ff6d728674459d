"""Inception v3's features and classes (Szegedy et al. 2016), from weights named as timm names them.

timm and torchvision have this network, but both need a torchvision built for the installed torch.
"""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights

from dartide_core.spec.errors import DartideError

DEFAULT = "timm/inception_v3.tv_in1k"
SIZE = 299
AT_ONCE = 8


class Inception:
    def __init__(self, source: str = DEFAULT, device: torch.device | str = "cpu") -> None:
        """`source` is a safetensors file, or a repository of the Hugging Face Hub."""
        self.source, self._device = source, device
        try:
            path = source if Path(source).exists() else hf_hub_download(source, "model.safetensors")
            stored = load_file(path, str(device))
            self._layers = _fused(stored)
            self._classes = {k: v for k, v in stored.items() if k.startswith("fc.")}
            self([Image.new("RGB", (1, 1))])
        except KeyError as error:
            raise DartideError(f"{source} is not an Inception v3: it lacks {error}") from error
        except Exception as error:  # The hub, its HTTP client and safetensors each have their own.
            reason = str(error).strip().partition("\n")[0]
            raise DartideError(f"cannot load Inception v3 from {source}: {reason}") from error

    @torch.no_grad()
    def __call__(self, pictures: Iterable[Image.Image]) -> Tensor:  # [N, 2048]
        sized = (np.asarray(p.resize((SIZE, SIZE), Image.Resampling.BICUBIC)) for p in pictures)
        features = []
        while batch := list(islice(sized, AT_ONCE)):
            pixels = torch.from_numpy(np.stack(batch)).to(self._device).movedim(-1, 1)
            features.append(self._features(pixels / 127.5 - 1).cpu())
        return torch.cat(features)

    def classify(self, picture: Image.Image) -> Tensor:  # [1000]
        """The probabilities of ImageNet's classes."""
        weight, bias = (self._classes[f"fc.{part}"].cpu() for part in ("weight", "bias"))
        return F.linear(self([picture])[0], weight, bias).softmax(0)

    def _features(self, x: Tensor) -> Tensor:  # [B, 3, 299, 299] from -1 to 1
        x = self._conv(self._conv(x, "Conv2d_1a_3x3", 2, "valid"), "Conv2d_2a_3x3", 1, "valid")
        x = self._conv(F.max_pool2d(self._conv(x, "Conv2d_2b_3x3"), 3, 2), "Conv2d_3b_1x1")
        x = F.max_pool2d(self._conv(x, "Conv2d_4a_3x3", 1, "valid"), 3, 2)
        for block in "5b", "5c", "5d":
            x = self._mixed(x, block, {"1x1": 0, "5x5": 2, "3x3dbl": 3})
        x = self._reduced(x, "6a", {"3x3": 0, "3x3dbl": 3})
        for block in "6b", "6c", "6d", "6e":
            x = self._mixed(x, block, {"1x1": 0, "7x7": 3, "7x7dbl": 5})
        x = self._reduced(x, "7a", {"3x3": 2, "7x7x3": 4})
        for block in "7b", "7c":
            x = self._mixed(x, block, {"1x1": 0, "3x3": 2, "3x3dbl": 3})
        return x.mean((2, 3))

    def _mixed(self, x: Tensor, block: str, depths: dict[str, int]) -> Tensor:
        """Branches side by side. In the last two blocks, the deep ones end in a fork."""
        outputs = []
        for branch, depth in depths.items():
            y, last = self._until_last(x, f"Mixed_{block}.branch{branch}", depth)
            ends = [last] if last in self._layers else [f"{last}a", f"{last}b"]
            outputs += [self._conv(y, end) for end in ends]
        pooled = self._conv(F.avg_pool2d(x, 3, 1, 1), f"Mixed_{block}.branch_pool")
        return torch.cat([*outputs, pooled], dim=1)

    def _reduced(self, x: Tensor, block: str, depths: dict[str, int]) -> Tensor:
        ends = (self._until_last(x, f"Mixed_{block}.branch{b}", d) for b, d in depths.items())
        outputs = [self._conv(y, last, 2, "valid") for y, last in ends]
        return torch.cat([*outputs, F.max_pool2d(x, 3, 2)], dim=1)

    def _until_last(self, x: Tensor, branch: str, depth: int) -> tuple[Tensor, str]:
        """The input of a branch's last layer, and its name. A lone layer has no number."""
        for number in range(1, depth):
            x = self._conv(x, f"{branch}_{number}")
        return x, f"{branch}_{depth}" if depth else branch

    def _conv(self, x: Tensor, name: str, stride: int = 1, padding: str = "same") -> Tensor:
        return F.conv2d(x, *self._layers[name], stride, padding).relu_()


def _fused(stored: dict[str, Tensor]) -> dict[str, tuple[Tensor, Tensor]]:
    """Each convolution's weight and bias, with its batch norm folded in."""
    layers: dict[str, tuple[Tensor, Tensor]] = {}
    for name in (key.removesuffix(".conv.weight") for key in stored if ".conv.weight" in key):
        mean, variance, scale, shift = (
            stored[f"{name}.bn.{part}"]
            for part in ("running_mean", "running_var", "weight", "bias")
        )
        weight = stored[f"{name}.conv.weight"]
        weight, bias = fuse_conv_bn_weights(weight, None, mean, variance, 1e-3, scale, shift)
        layers[name] = weight.detach().contiguous(memory_format=torch.channels_last), bias
    return layers
