"""Time the thesis, an assembly of stock parts and each of our interfaces in one run, on a CPU."""

import platform
import statistics
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice

import httpx
import torch

import dartide
from benchmarks import interfaces, stages, thesis
from benchmarks.harness import options, positive, run, seconds, table, verdict
from benchmarks.interfaces import Request
from benchmarks.serving import dartide_server, peak_bytes, server
from dartide_core.pipelines import Generator
from dartide_core.spec import FACTORS, Manifest

BATCHED, ALONE, OVER_ASSEMBLY = 500, 300, 3  # the least ratios
CLIPS, HELP_SECONDS, START_SECONDS, API_BYTES, WORKER_BYTES = 0.15, 0.3, 1.5, 150e6, 1500e6

Ask = Callable[[Sequence[Request]], None]


def main() -> bool:
    parser = options(__doc__)
    add = parser.add_argument
    add("--many", type=positive, default=1000, help="animals in the largest run (default: 1000)")
    add("--some", type=positive, default=32, help="animals in a batch (default: 32)")
    add("--repeats", type=positive, default=5, help="of each short timing (default: 5)")
    given = parser.parse_args()
    model, generator = dartide.Model(given.model, "cpu"), Generator(given.model, "cpu", cache=False)
    print(
        f"model {model.manifest.id}; {platform.platform()}, torch {torch.__version__}, "
        f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}, "
        f"coats in {generator.half or torch.float32}"
    )
    herd = partial(requests, model.manifest)
    slow = {batch: thesis.seconds_an_animal(batch, min(given.repeats, 3)) for batch in (1, 8)}
    rows = [(b, *(f"{s:.1f}" for s in (*t.values(), sum(t.values())))) for b, t in slow.items()]
    table(["the thesis, at a batch of", *thesis.PASSES, "s an animal"], rows)

    command = [sys.executable, "-m", "benchmarks.assembly", str(given.model)]
    with server(command, "/health", {"PYTHONPATH": str(thesis.RIVALS)}) as (client, _):
        rival = by_count(partial(interfaces.assembly, client), herd, given)
    with dartide_server(given.model) as (client, process):
        ways: dict[str, Ask] = {
            "Python": partial(interfaces.python, model),
            "command line, with start-up": partial(interfaces.command_line, given.model),
            "HTTP": partial(interfaces.http, client),
        }
        fp32 = dartide.Model(given.model, "cpu", half=False)
        others: dict[str, Ask] = {
            "HTTP, a call for each animal": partial(
                interfaces.crowd, partial(interfaces.fetch, client, "/generate")
            )
        } | ({"Python, bf16 off": partial(interfaces.python, fp32)} if generator.half else {})
        ours = {name: by_count(ask, herd, given) for name, ask in (ways | others).items()}
        timings = {"diffusers and LitServe": rival} | ours
        header = ["ms an animal", *(f"{count:,}" for count in (1, given.some, given.many))]
        table(header, [(name, *map(_ms, row)) for name, row in timings.items()])
        breadth(ways, client, model.manifest, given)
        api, worker = peak_bytes(process)

    recipes = model.recipes(herd(4 * given.some))
    generator.generate(recipes[:1])[0].glb()  # Warm up.
    stages.report(generator, recipes)
    clips, (helping, starting) = stages.cost_of_clips(generator, recipes), start_up(given)
    alone, batched = (sum(slow[batch].values()) for batch in (1, 8))
    exact = ours.get("Python, bf16 off", ours["Python"])
    at_least = {
        "batched, over the thesis at batch 8": (batched / ours["Python"][2], BATCHED),
        "the same with bf16 off": (batched / exact[2], BATCHED),
        "one warm request over HTTP, over the thesis at batch 1": (alone / ours["HTTP"][0], ALONE),
        "throughput over HTTP, over the assembly's": (rival[2] / ours["HTTP"][2], OVER_ASSEMBLY),
    }
    at_most = {
        "% of time that the three clips add": (100 * clips, 100 * CLIPS),
        "seconds for `dartide --help`": (helping, HELP_SECONDS),
        "seconds for one animal, beyond importing torch": (starting, START_SECONDS),
        "MB in the API process": (api / 1e6, API_BYTES / 1e6),
        "MB in the worker": (worker / 1e6, WORKER_BYTES / 1e6),
    }
    met = [verdict(f"{k}: {v:,.2f} (at least {n:g})", v >= n) for k, (v, n) in at_least.items()]
    met += [verdict(f"{k}: {v:,.2f} (at most {n:g})", v <= n) for k, (v, n) in at_most.items()]
    return all(met)


def requests(manifest: Manifest, count: int) -> list[Request]:
    """Default animals of every species in turn. Their seeds are random, so no cache helps."""
    return [{"species": name} for name in islice(cycle(manifest.species), count)]


def by_count(ask: Ask, herd: Callable[[int], list[Request]], given: Namespace) -> list[float]:
    """Seconds an animal for one, some and many, after a warm-up. The first two are medians."""
    ask(herd(given.some))
    one = median(given.repeats * 3, ask, herd(1))
    some = median(min(given.repeats, 3), ask, herd(given.some))
    many = seconds(ask, herd(given.many))
    print(f"timed {given.many:,} animals in {many:.0f} s", file=sys.stderr)
    return [one, some / given.some, many / given.many]


def breadth(
    ways: dict[str, Ask], client: httpx.Client, manifest: Manifest, given: Namespace
) -> None:
    """Each feature through each interface, in a batch of one species after a warm-up."""
    first, last = {"species": manifest.species[0]}, {"species": manifest.species[-1]}
    general = {each.factor: each.name for each in manifest.directions if each.species is None}
    features: dict[str, Request] = {
        "default": {},
        "an edit of each factor": {"edits": dict.fromkeys(general.values(), 0.5)},
        "every factor half borrowed": dict.fromkeys(FACTORS, first | {"mix": 0.5}),
        "guidance 3, by full DDIM": {"guidance": 3},
        "three levels of detail": {"lods": True},
        "OBJ": {"formats": ["obj"]},
        "with a thumbnail": {"formats": ["glb", "thumbnail"]},
        "PNG coat": {"image_format": "png"},
        "unique atlas": {"atlas": "unique"},
    }
    rows = []
    for name, fields in features.items():
        request = last | {"variant": manifest.variants[last["species"]][0]} | fields
        ways["Python"]([request])
        ways["HTTP"]([request])
        spent = (seconds(ask, [request] * given.some) / given.some for ask in ways.values())
        rows.append((name, *map(_ms, spent)))
    table([f"ms an animal, of {given.some}", *ways], rows)

    job = interfaces.finished(client, "/generate", last | {"count": given.some})
    single = {"an archive, for each animal": seconds(interfaces.archive, client, job) / given.some}
    for factor, name in general.items():
        moves = [
            {"asset": job["assets"][0]["id"], "edits": {name: 1 / step}}
            for step in range(1, 1 + 3 * given.repeats)
        ]
        spent = (seconds(interfaces.fetch, client, "/edit", move) for move in moves)
        single[f"one move of a slider for {factor}"] = statistics.median(spent)
    table(["over HTTP", "ms"], [(name, _ms(value)) for name, value in single.items()])


def start_up(given: Namespace) -> tuple[float, float]:
    """Seconds for the help, and for one animal less those for importing torch."""
    timed = partial(median, given.repeats, interfaces.command)
    species = dartide.Model(given.model).manifest.species[-1]
    with tempfile.TemporaryDirectory() as folder:
        one = timed("-m", "dartide", "generate", species, "--model", given.model, "-o", folder)
    return timed("-m", "dartide", "--help"), one - timed("-c", "import torch")


def median(repeats: int, function: Callable[..., object], *arguments: object) -> float:
    return statistics.median(seconds(function, *arguments) for _ in range(repeats))


def _ms(value: float) -> str:
    return f"{1000 * value:,.1f}"


if __name__ == "__main__":
    run(main)
