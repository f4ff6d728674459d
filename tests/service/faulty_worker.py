"""`dartide worker` on a model that dies, hangs or stalls on certain seeds."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

HANGS, KILLS, STALLS = 1001, 2001, 3001


def main():
    from dartide import cli
    from dartide_core.engines import Engines
    from dartide_worker import worker

    real = Engines.stream

    def stream(self, recipes, *others):
        seeds = [recipe.seed for recipe in recipes]
        print("batch", *seeds, flush=True)
        if KILLS in seeds:
            os.kill(os.getpid(), signal.SIGKILL)
        if HANGS in seeds:
            ctypes.PyDLL(None).sleep(600)  # It keeps the GIL, so no Python thread can step in.
        while STALLS in seeds and not Path("go-on").exists():
            time.sleep(0.02)
        return real(self, recipes, *others)

    Engines.stream = stream
    worker.MAX_ATTEMPTS = 1  # Each attempt costs a start of torch.
    return cli.main(["worker"])


if __name__ == "__main__":
    sys.exit(main())
