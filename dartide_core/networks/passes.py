"""Faster passes of a trained network: half precision, and CUDA graphs."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Pass = Callable[..., Tensor]  # of tensors whose first axis is the batch, and optional functions

_WARM_UPS = 3
_graphs = threading.Lock()  # A process captures one at a time, and replays share their buffers.


def half_type(device: torch.device) -> torch.dtype | None:
    """The half precision that this device has in hardware. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.float16
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else None


def accelerated(function: Pass, device: torch.device, half: torch.dtype | None) -> Pass:
    """The same function, for inference alone. It still takes and returns fp32."""

    def cast(*arguments: Any) -> Tensor:
        with torch.autocast(device.type, half, cache_enabled=False):
            return function(*arguments).float()

    chosen = cast if half else function
    return Graphed(chosen, _record) if device.type == "cuda" else chosen


Replay = tuple[Callable[[], None], Tensor]  # It reads the recorded inputs and fills this output.


class Graphed:
    """Replays one recording for each batch size. Batches are padded to a power of two."""

    def __init__(self, function: Pass, record: Callable[[Pass, list[Tensor]], Replay]) -> None:
        self._function, self._record = function, record
        self._recordings: dict[int, tuple[list[Tensor], Replay]] = {}

    @torch.inference_mode()
    def __call__(self, *arguments: Any) -> Tensor:
        if any(map(callable, arguments)):  # An edit, which no recording holds.
            return self._function(*arguments)
        tensors = [argument for argument in arguments if argument is not None]
        count = len(tensors[0])
        size = 1 << (count - 1).bit_length()
        with _graphs:
            if size not in self._recordings:
                inputs = [tensor.new_zeros(size, *tensor.shape[1:]) for tensor in tensors]
                self._recordings[size] = inputs, self._record(self._function, inputs)
            inputs, (replay, output) = self._recordings[size]
            for fixed, tensor in zip(inputs, tensors, strict=True):
                fixed[:count] = tensor
            replay()
            return output[:count].clone()


def _record(function: Pass, inputs: list[Tensor]) -> Replay:
    with torch.cuda.device(inputs[0].device):
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # Libraries choose kernels and allocate on their first calls.
            for _ in range(_WARM_UPS):
                function(*inputs)
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            output = function(*inputs)
    return graph.replay, output


def to_device(tensor: Tensor, device: torch.device | str) -> Tensor:
    """From the CPU. Pinned memory lets the copy overlap the GPU's work."""
    if torch.device(device).type != "cuda":
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


def to_host(tensor: Tensor) -> Tensor:
    if not tensor.is_cuda:
        return tensor.cpu()
    return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor)
