"""Every faster way of making an animal gives the animal of the plain way."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from dartide_core.networks.passes import Graphed
from dartide_core.networks.unet import UNet, UNetSize
from dartide_core.pipelines import Generator, lanes
from dartide_core.pipelines import generator as generator_module
from dartide_core.spec import BUNDLED, RequestError, parse_request, resolve


@pytest.fixture(scope="module")
def generator(tiny_model):
    return Generator(tiny_model, "cpu", batch_size=3, cache=False, half=False)


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def recipes(generator, **fields):
    request = {"species": generator.manifest.species[-1], "seed": 1} | fields
    return resolve(parse_request(request), generator.manifest)


def coat_error(first, second):
    return np.abs(first.coat.astype(int) - second.coat).mean()


def test_lanes_run_side_by_side_on_one_core_each_and_leave_other_threads_theirs(three_threads):
    together = threading.Barrier(3, timeout=60)
    tasks = [lanes.submit(lambda: (together.wait(), torch.get_num_threads())[1]) for _ in range(3)]

    assert [task.result() for task in tasks] == [1, 1, 1]
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


def test_callers_on_several_threads_share_a_generator(generator, tiny_model, three_threads):
    batch, shared = recipes(generator, count=7), Generator(tiny_model, "cpu", 2, half=False)
    expected = generator.generate(batch)

    with ThreadPoolExecutor(3) as callers:
        for animals in callers.map(shared.generate, [batch] * 3):
            for ours, theirs in zip(animals, expected, strict=True):
                assert np.abs(ours.body.vertices - theirs.body.vertices).max() < 1e-4
                assert coat_error(ours, theirs) < 0.01


def test_a_stream_that_is_closed_cancels_the_work_that_has_not_started(generator, monkeypatch):
    tasks, submit, gate = [], lanes.submit, threading.Event()

    def held(task, batch):
        if batch[0].seed == 4 and task.__name__ == "_figures":  # the second batch's first task
            for _ in range(lanes.count()):
                submit(gate.wait, 60)
        tasks.append((batch[0].seed, submit(task, batch)))
        return tasks[-1][1]

    monkeypatch.setattr(lanes, "submit", held)
    stream = generator.stream(recipes(generator, count=9))
    next(stream)
    stream.close()
    gate.set()

    assert {task.cancelled() for seed, task in tasks if seed > 3} == {True}


def test_exporters_give_the_same_files_in_order_and_deliver_those_before_an_error(
    generator, tiny_model
):
    batch = recipes(generator, count=6, formats=["glb", "skeleton"])
    pooled = Generator(tiny_model, "cpu", batch_size=3, cache=False, half=False, exporters=1)
    foreign = batch[0].model_copy(update={"model": "0" * 16})

    animals, stream = [], pooled.stream([*batch, *batch[:3], foreign])
    with pytest.raises(RequestError, match="load that model"):
        animals.extend(stream)

    expected = [animal.files() for animal in generator.generate(batch)]
    assert [animal.encoded for animal in animals] == expected


def test_bf16_keeps_the_bundled_models_recipes_within_their_tolerance(monkeypatch):
    monkeypatch.setattr(generator_module, "half_type", lambda device: torch.bfloat16)
    halved, exact = (Generator(BUNDLED, "cpu", half=half) for half in (True, False))

    (ours,), (theirs,) = (each.generate(recipes(exact)) for each in (halved, exact))

    assert 0 < coat_error(ours, theirs) < 1  # The tolerance is 2.
    assert np.array_equal(ours.body.vertices, theirs.body.vertices)


def test_recordings_are_shared_by_padded_batches_and_results_outlive_the_next_replay():
    sizes = []

    def function(x, labels, tap=None):
        return (tap or torch.neg)(x) + labels[:, None]

    def record(recorded, inputs):
        sizes.append(len(inputs[0]))
        output = recorded(*inputs)
        return lambda: output.copy_(recorded(*inputs)), output

    graphed = Graphed(function, record)
    calls = [(torch.randn(n, 2), torch.arange(n), None) for n in (3, 4, 1, 3, 5)]
    calls.append((torch.randn(9, 2), torch.arange(9), torch.exp))

    results = [graphed(*call) for call in calls]

    assert all(map(torch.equal, results, (function(*call) for call in calls)))
    assert sizes == [4, 1, 8]


def test_a_folded_unet_gives_the_same_without_its_last_axis():
    size = UNetSize((16, 16), 1, kernel=1, stem_kernel=1, patch=8, context=8, heads=0)
    network, generator = UNet(size, (3, 8), (0, 1)), torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.3, generator=generator)
    inputs = torch.randn(2, 3, 8, generator=generator), torch.tensor([5, 900]), torch.arange(2)

    flat = network(*inputs)
    network._flat = False

    torch.testing.assert_close(flat, network(*inputs), atol=1e-3, rtol=0)
