"""A long command-line batch without seeds: is it even, and does it resume after SIGKILL?

The folder takes about 0.6 GB for each thousand animals, and is removed afterwards.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import harness
from dartide_core.spec import read_manifest


class Watch(NamedTuple):
    times: list[float]  # at which each path was printed, from the start
    megabytes: list[float]  # resident then
    seconds: float


def watch(command: list[str], kill_after: int | None = None) -> Watch:
    times, megabytes, start = [], [], time.perf_counter()
    unbuffered = os.environ | {"PYTHONUNBUFFERED": "1"}
    with psutil.Popen(command, stdout=subprocess.PIPE, env=unbuffered) as process:
        for _ in process.stdout:
            times.append(time.perf_counter() - start)
            megabytes.append(process.memory_info().rss / 1e6)
            if len(times) == kill_after:
                process.kill()
    return Watch(times, megabytes, time.perf_counter() - start)


def holds_exactly(folder: Path, count: int) -> bool:
    listed = json.loads((folder / "manifest.json").read_bytes())["animals"]
    files = sorted(path.name for path in folder.glob("*.glb"))
    whole = files == sorted(entry["files"]["glb"] for entry in listed)
    return whole and len(files) == count and not list(folder.glob("*.partial"))


def main() -> bool:
    parser = harness.options(__doc__)
    parser.add_argument("--count", type=harness.positive, default=10_000, help="10 or more")
    parser.add_argument("--server", metavar="URL", help="default: no server")
    options = parser.parse_args()
    count, tenth = options.count, options.count // 10
    where = ["--server", options.server] if options.server else ["--model", str(options.model)]
    with tempfile.TemporaryDirectory() as scratch:
        herd, out = Path(scratch, "herd.csv"), Path(scratch, "out")
        # One more tenth is begun and killed, so that the timed animals come from one process.
        species = islice(cycle(read_manifest(options.model).species), count + tenth)
        herd.write_text("\n".join(["species", *species]))
        command = [sys.executable, "-m", "dartide", "generate", "--request", str(herd), *where]
        command += ["-o", str(out)]
        watch(command, kill_after=tenth)
        resumed = watch(command)
        exact = holds_exactly(out, count + tenth)
        again = watch(command)
        exact &= holds_exactly(out, count + tenth)
    times, megabytes = resumed.times[-count:], resumed.megabytes[-count:]
    skipped = tenth // 10  # while the networks load and warm up
    rates = [
        (tenth - 1 - skipped) / (times[start + tenth - 1] - times[start + skipped])
        for start in range(0, 10 * tenth, tenth)
    ]
    peaks = [max(megabytes[start : start + tenth]) for start in range(0, 10 * tenth, tenth)]
    rows = zip(range(1, 11), map("{:.1f}".format, rates), map(round, peaks), strict=True)
    harness.table(["Tenth", "Animals a second", "Peak MB"], rows)
    print(f"The manifest took {resumed.seconds - times[-1]:.1f} s, with the process's exit.")
    print(f"Finding all {count + tenth} animals done took {again.seconds:.1f} s.")
    speed, growth = rates[-1] / rates[0], peaks[-1] / max(peaks[:3])
    return all(
        [
            harness.verdict("after a kill, the folder holds exactly the file's animals", exact),
            harness.verdict(f"the last tenth has {speed:.0%} of the first's speed", speed >= 0.9),
            harness.verdict(f"its memory is {growth:.0%} of the early peak", growth <= 1.1),
        ]
    )


if __name__ == "__main__":
    harness.run(main)
