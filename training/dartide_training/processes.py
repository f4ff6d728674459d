"""Mixed precision and several processes for the diffusion networks, as accelerate sets them up.

The first process runs every stage and writes every file. At each step of a diffusion network it
sends the others the weights and the batch, and each returns the gradients of its own rows. They
keep no state and read no file, and their number changes a result only by rounding.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import broadcast, reduce
from pydantic import TypeAdapter
from safetensors.torch import load as deserialise
from safetensors.torch import save as serialise
from torch import Tensor

from dartide_core.diffusion.denoiser import Denoiser, DenoiserConfig
from dartide_core.spec.errors import DartideError

PRECISIONS = {"no": None, "fp16": torch.float16, "bf16": torch.bfloat16}
LONGEST_WAIT = timedelta(days=7)  # The others idle through the stages that are not shared.


@dataclass(frozen=True)
class Step:
    config: DenoiserConfig
    dropout: float
    snr_range: tuple[float, float]
    scale: float  # of the loss


_STEP = TypeAdapter(Step)


@cache
def accelerator() -> Accelerator:
    waiting = InitProcessGroupKwargs(timeout=LONGEST_WAIT)
    return Accelerator(cpu=not torch.cuda.is_available(), kwargs_handlers=[waiting])


def precision() -> torch.dtype | None:
    if (name := accelerator().mixed_precision) not in PRECISIONS:
        raise DartideError(f"mixed precision is one of {', '.join(PRECISIONS)}, not {name}")
    return PRECISIONS[name]


def together(work: Callable[[], None]) -> None:
    """The first process does the work, and the others assist until it is done or refused."""
    precision()  # An unknown one is refused before any work.
    if accelerator().num_processes == 1:
        return work()
    try:
        work() if accelerator().is_main_process else _assist()
    except DartideError:
        _disband()
        raise
    return _disband()


def backpropagate(
    model: Denoiser, step: Step, data: Tensor, labels: Tensor, generator: torch.Generator
) -> Tensor:
    """Leave the whole batch's gradients in the model, and return its loss."""
    if accelerator().num_processes == 1:
        return _own_rows(model, step, data, labels, generator)
    message = {"data": data, "labels": labels, "generator": generator.get_state()}
    message["step"] = _tensor(_STEP.dump_json(step))
    _share(serialise({name: value.contiguous() for name, value in message.items()}))
    broadcast(_joined(_weights(model)))
    loss, gradients = _summed(model, _own_rows(model, step, data, labels, generator))
    for parameter, gradient in zip(model.parameters(), gradients, strict=True):
        if parameter.grad is not None and parameter.grad.is_sparse:
            parameter.grad = gradient.to_sparse(1)
        elif parameter.grad is not None:
            parameter.grad.copy_(gradient)
    return loss


def _assist() -> None:
    device, model = accelerator().device, None
    while content := _share():
        message = deserialise(content)
        step = _STEP.validate_json(message["step"].numpy().tobytes())
        if model is None or model.config != step.config:
            model = Denoiser(step.config).to(device)
        own = _weights(model)
        for weight, value in zip(own, _parted(broadcast(_joined(own)), own), strict=True):
            weight.copy_(value)
        model.zero_grad()
        data, labels = message["data"].to(device), message["labels"].to(device)
        generator = torch.Generator().set_state(message["generator"].clone())
        _summed(model, _own_rows(model, step, data, labels, generator))


def _disband() -> None:
    if accelerator().is_main_process:
        _share(b"")
    accelerator().end_training()


def _own_rows(
    model: Denoiser, step: Step, data: Tensor, labels: Tensor, generator: torch.Generator
) -> Tensor:
    """This process's part of the batch's mean loss."""
    rows = slice(accelerator().process_index, None, accelerator().num_processes)
    if not len(data[rows]):
        return data.new_zeros(())
    with torch.autocast(data.device.type, precision(), enabled=precision() is not None):
        mean = model.loss(data, labels, generator, step.dropout, step.snr_range, rows)
    part = mean * (len(data[rows]) / len(data))
    (part * step.scale).backward()
    return part.detach()


def _summed(model: Denoiser, loss: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The loss and the gradients, over all processes."""
    own = [torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in model.parameters()]
    total, *gradients = _parted(reduce(_joined([loss, *own]), "sum"), [loss, *own])
    return total, gradients


def _share(content: bytes = b"") -> bytes:
    """The first process's bytes. accelerate would send them as a pickle."""
    device = accelerator().device
    if not (size := int(broadcast(torch.tensor(len(content), device=device)))):
        return b""
    return broadcast(_tensor(content or bytes(size)).to(device)).numpy(force=True).tobytes()


def _weights(model: Denoiser) -> list[Tensor]:
    return [value for value in model.state_dict().values() if value.is_floating_point()]


def _tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def _joined(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def _parted(joined: Tensor, likes: list[Tensor]) -> Iterator[Tensor]:
    return map(Tensor.view_as, joined.split([like.numel() for like in likes]), likes)
