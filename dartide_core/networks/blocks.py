"""The U-Net's layers, for data with one or two spatial axes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEAD_WIDTH = 32
NORM_GROUPS = 8


class _Standardise(nn.Module):
    """Thesis Eq. 4.1: each output channel's weights get zero mean and unit variance."""

    def forward(self, weight: Tensor) -> Tensor:
        return F.layer_norm(weight, weight.shape[1:])


class _Conv1d(nn.Conv1d):
    def forward(self, input: Tensor) -> Tensor:
        if input.ndim == 2:  # The U-Net has folded the whole length into channels.
            return F.linear(input, self.weight.flatten(1), self.bias)
        return super().forward(input)


def conv(
    axes: int, inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = True
) -> nn.Conv1d | nn.Conv2d:
    """A convolution that divides the size by exactly `stride`."""
    kind = _Conv1d if axes == 1 else nn.Conv2d
    return kind(inputs, outputs, kernel, stride, (kernel - stride) // 2, bias=bias)


def per_channel(values: Tensor, like: Tensor) -> Tensor:
    """Give `values` trailing axes of one, so that it broadcasts against `like`."""
    extra = like.ndim - values.ndim
    return values.reshape(*values.shape, *[1] * extra) if extra else values


class ResidualBlock(nn.Module):
    """Two convolutions. Time and class scale and shift the features between them."""

    def __init__(
        self, axes: int, inputs: int, outputs: int, context: int, kernel: int, standardise: bool
    ) -> None:
        super().__init__()
        self.modulation = nn.Linear(context, 2 * outputs)
        self.first = conv(axes, inputs, outputs, kernel)
        self.first_norm = nn.GroupNorm(NORM_GROUPS, outputs)
        self.second = conv(axes, outputs, outputs, kernel)
        self.second_norm = nn.GroupNorm(NORM_GROUPS, outputs)
        self.skip = conv(axes, inputs, outputs, 1) if inputs != outputs else nn.Identity()
        nn.init.zeros_(self.second_norm.weight)
        if standardise:
            for layer in self.first, self.second:
                nn.utils.parametrize.register_parametrization(layer, "weight", _Standardise())

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        scale, shift = per_channel(self.modulation(context), x).chunk(2, dim=1)
        h = F.silu(torch.addcmul(shift, self.first_norm(self.first(x)), scale.add(1)))
        return F.silu(self.second_norm(self.second(h))) + self.skip(x)


class ChannelNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:  # [B, L, C]
        return F.layer_norm(x, self.gain.shape, self.gain)


class Attention(nn.Module):
    """Residual self-attention over all positions: softmax, or linear (Shen et al. 2021)."""

    def __init__(self, width: int, heads: int, linear: bool) -> None:
        super().__init__()
        self.heads, self.linear = heads, linear
        self.norm = ChannelNorm(width)
        self.qkv = nn.Linear(width, 3 * heads * HEAD_WIDTH, bias=False)
        self.out = nn.Linear(heads * HEAD_WIDTH, width)
        self.out_norm = ChannelNorm(width) if linear else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.norm(x.flatten(2).mT)).unflatten(2, (3, self.heads, HEAD_WIDTH))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)  # each [B, heads, L, HEAD_WIDTH]
        if self.linear:
            mixed = q.softmax(-1) @ (k.softmax(-2).mT @ v)
        else:
            mixed = F.scaled_dot_product_attention(q, k, v)
        return x + self.out_norm(self.out(mixed.transpose(1, 2).flatten(2))).mT.reshape(x.shape)
