"""The short forms of benchmarks/faults.py and benchmarks/endurance.py."""

import gc
import sys
import tracemalloc
import zipfile

import psutil
from processes import eventually

from benchmarks import faults
from dartide_api.archive import archive
from dartide_common import jobs


def test_every_animal_arrives_once_whatever_is_killed(tiny_model, monkeypatch, capsys):
    arguments = ["--model", tiny_model, "--count", 200, "--kills", 3, "--lease", 2, "--seed", 1]
    monkeypatch.setattr(sys, "argv", ["", *map(str, arguments)])
    monkeypatch.setattr(faults, "RESUME_SECONDS", 300)  # Time is the benchmark's to judge.

    assert faults.main(), capsys.readouterr().out


def test_hundreds_of_animals_leave_nothing_behind_and_their_archive_streams(rig):
    client = rig.api(deadline_seconds=1)
    rig.worker(batch_size=32)

    def after(seed, count, collect=lambda job: None):
        request = {"species": rig.species, "seed": seed, "count": count, "clips": [], "steps": 1}
        job = client.post("/generate", json=request).json()["id"]
        for made in range(50, count + 1, 50):
            eventually(lambda made=made: jobs.find(rig.redis, job).succeeded >= made)
        assert len(list((rig.files / job).iterdir())) == count
        collect(jobs.find(rig.redis, job))
        client.delete(f"/jobs/{job}")
        eventually(lambda: not rig.keys())
        gc.collect()
        return sys.getallocatedblocks(), psutil.Process().num_fds()

    def collect(job):
        size, path = 300_000, rig.folder / "all.zip"
        tracemalloc.start()
        with path.open("wb") as file:
            file.writelines(archive(rig.redis, job, lambda index, output: bytes(size)))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < job.total * size / 10
        with zipfile.ZipFile(path) as whole:
            assert (len(whole.namelist()), whole.testzip()) == (job.total + 1, None)

    warm_blocks, warm_files = after(0, 300, collect)  # The generator's caches fill.
    blocks, files = after(1000, 200)

    assert blocks - warm_blocks < 5 * 200  # One kept recipe would hold ten times as many.
    assert files <= warm_files + 3  # The pool of connections to Redis may grow a little.
    assert list(rig.files.iterdir()) == []
