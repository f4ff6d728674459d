"""Train the tiny preset in one process and in two, and take steps of the thesis preset."""

import argparse
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks.harness import run, table, verdict
from dartide_training.coats import train_texture
from dartide_training.denoiser import DenoiserSettings
from dartide_training.features.stages import train_bodies
from dartide_training.prepared import Prepared
from dartide_training.presets import PRESETS
from dartide_training.run import train

NETWORKS = "features", "motion", "texture"
TOLERANCE = 0.02  # of the mean loss over a run's last quarter
STEPS = 3


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="a small one: it is fitted first")
    library = parser.parse_args().library
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train(library, folder / "one", "tiny")
        (prepared,) = (folder / "one.work").glob("prepared-*")
        shutil.copytree(prepared, folder / "two.work" / prepared.name)
        launch("-m", "dartide", "train", library, "--preset", "tiny", "-o", folder / "two")
        return same_losses(folder) & thesis_steps(Prepared.load(prepared), folder / "thesis")


def launch(*command: str | Path) -> None:
    """Two processes under accelerate, which talk over the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--multi_gpu --num_processes 2 --main_process_port {port}".split()
    variables = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "CUDA_VISIBLE_DEVICES": ""}
    launcher = [sys.executable, "-m", "accelerate.commands.launch", *options]
    subprocess.run([*launcher, *command], env=os.environ | variables, check=True)


def losses(work: Path, network: str) -> list[float]:
    events = EventAccumulator(str(work / "tensorboard" / network)).Reload()
    return [point.value for point in events.Scalars("loss")]


def same_losses(folder: Path) -> bool:
    means = {}
    for name in NETWORKS:
        curves = [losses(folder / work, name) for work in ("one.work", "two.work")]
        means[name] = [fmean(curve[-len(curve) // 4 :]) for curve in curves]
    rows = [[name, f"{one:.5f}", f"{two:.5f}"] for name, (one, two) in means.items()]
    table(["loss", "one process", "two"], rows)
    gap = max(abs(two / one - 1) for one, two in means.values())
    return verdict(f"losses differ by {gap:.3%} at most (target {TOLERANCE:.0%})", gap <= TOLERANCE)


def thesis_steps(prepared: Prepared, work: Path) -> bool:
    """Both published U-Nets on batches of two, with one check of AMPCD or FID."""

    def brief(settings: DenoiserSettings) -> DenoiserSettings:
        assert settings.stopping
        stopping = replace(settings.stopping, samples=2, steps=2)
        return replace(settings, loop=replace(settings.loop, steps=STEPS), stopping=stopping)

    features, coats = PRESETS["thesis"].features, PRESETS["thesis"].coats
    decoder = replace(features.decoder, loop=replace(features.decoder.loop, steps=5), examples=600)
    features = replace(features, decoder=decoder, denoiser=brief(features.denoiser), batch=2)
    texture = replace(coats.texture, training=brief(coats.texture.training), batch=2)
    (work / "model").mkdir(parents=True)
    train_bodies(prepared, features, work, work / "model")
    train_texture(prepared, replace(coats, texture=texture), work, work / "model")
    curves = {name: losses(work, name) for name in ("features", "texture")}
    taken = all(len(c) == STEPS and all(map(math.isfinite, c)) for c in curves.values())
    return verdict(f"the thesis preset took {STEPS} steps, at losses of {curves}", taken)


if __name__ == "__main__":
    run(main)
