"""The pretrained network on which the encoders stand."""

import math

import torch
from torch import Tensor
from transformers import Dinov2Model
from transformers.utils import logging

from dartide_core.networks.passes import half_type
from dartide_core.spec.errors import DartideError

DEFAULT = "facebook/dinov2-small"
SIZE = 224  # of the pictures on which the encoders learn
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone:
    """DINOv2 (Oquab et al. 2023), frozen."""

    def __init__(self, source: str, device: torch.device) -> None:
        """`source` is a repository of the Hugging Face Hub, or a folder."""
        logging.disable_progress_bar()
        try:
            network = Dinov2Model.from_pretrained(source, use_safetensors=True)
        except Exception as error:  # The hub, its HTTP client and safetensors each have their own.
            reason = str(error).strip().partition("\n")[0]
            raise DartideError(f"cannot load the backbone {source}: {reason}") from error
        self._network = torch.nn.Module.to(network, device).eval().requires_grad_(False)
        self._half = half_type(device)
        self.channels: int = network.config.hidden_size

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> tuple[Tensor, Tensor]:  # [B, 3, S, S] from 0 to 1
        """Features of each patch [B, C, S / 14, S / 14], and of the whole [B, C]."""
        mean, deviation = pictures.new_tensor([_MEAN, _DEVIATION])[..., None, None]
        with torch.autocast(pictures.device.type, self._half, enabled=bool(self._half)):
            tokens = self._network((pictures - mean) / deviation).last_hidden_state.float()
        side = math.isqrt(tokens.shape[1] - 1)
        return tokens[:, 1:].unflatten(1, (side, side)).movedim(-1, 1), tokens[:, 0]
