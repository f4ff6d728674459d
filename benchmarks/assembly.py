"""What a day's work would make of our undistilled weights: diffusers' DDIM behind LitServe.

It samples at the model's default steps and guidance, in batches, on all of torch's threads. The
decoder, clip fitting, upscaler and GLB writer are ours, tuned as they are, which flatters it.
benchmarks/speed.py starts it, with a model folder as its argument.
"""

import socket
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import litserve
import torch
from diffusers import DDIMScheduler
from fastapi import Response
from torch import Tensor

from dartide_core.diffusion.sampler import SeededNoise
from dartide_core.networks.blocks import per_channel
from dartide_core.pipelines import Generator, coats, lanes, motions
from dartide_core.pipelines.blends import Source
from dartide_core.pipelines.model import Model
from dartide_core.spec import Recipe, parse_request, resolve

BATCH, BATCH_SECONDS = 32, 0.005
_PREDICTIONS = {"x0": "sample", "v": "v_prediction", "noise": "epsilon"}


def sample(model: Model, network: str, sources: Sequence[Source]) -> Tensor:
    denoiser = getattr(model, network.removesuffix("_distilled"))
    labels, seeds, guidance, steps, *_ = zip(*sources, strict=True)
    alpha_bar = denoiser.alpha_bar.double()
    scheduler = DDIMScheduler(
        trained_betas=(1 - alpha_bar / torch.cat([torch.ones(1), alpha_bar[:-1]])).tolist(),
        prediction_type=_PREDICTIONS[denoiser.config.objective],
        timestep_spacing="trailing",
        clip_sample=False,
    )
    scheduler.set_timesteps(steps[0])
    x, looks = SeededNoise(seeds, denoiser.config.shape)(), denoiser.choose_looks(labels, seeds)
    for time in scheduler.timesteps:
        predict = partial(denoiser._predict, x, time.expand(len(x)))
        output = predict(looks)
        if any(guidance) and time >= denoiser.config.guided_from:
            blind = predict(torch.full_like(looks, denoiser.no_class))
            output = output + per_channel(torch.tensor(guidance), x) * (output - blind)
        x = scheduler.step(output, time, x).prev_sample
    return denoiser._denormalise(x)


def in_turn(task: Callable[..., Any], *arguments: object) -> Future[Any]:
    done: Future[Any] = Future()
    done.set_result(torch.inference_mode()(task)(*arguments))
    return done


class Assembly(litserve.LitAPI):  # type: ignore[misc]
    def __init__(self, model: Path) -> None:
        super().__init__(max_batch_size=BATCH, batch_timeout=BATCH_SECONDS)
        self._folder = model

    def setup(self, device: str) -> None:
        self._patches = ExitStack()
        for owner, name, plain in (
            (Model, "sample", sample),
            (lanes, "submit", in_turn),
            (lanes, "count", lambda: 1),
            (coats, "_CPU_SHARES", (BATCH, 2)),
            (motions, "_briefer", lambda source: source),
        ):
            self._patches.enter_context(patch.object(owner, name, plain))
        self._generator = Generator(self._folder, "cpu", BATCH, cache=False)

    def decode_request(self, request: dict[str, Any]) -> Recipe:
        return resolve(parse_request(request), self._generator.manifest)[0]

    def predict(self, recipes: list[Recipe]) -> list[bytes]:
        return [animal.glb() for animal in self._generator.generate(recipes)]

    def encode_response(self, output: bytes) -> Response:
        return Response(output, media_type="model/gltf-binary")


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    server = litserve.LitServer(Assembly(Path(sys.argv[1])), accelerator="cpu", timeout=False)
    server.run(host, port, log_level="warning", generate_client_file=False)
