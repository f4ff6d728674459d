"""From rows of requests to a folder of animals, for every command that makes some."""

import gc
import json
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from dartide.model import Model
from dartide.output import Files, Folder
from dartide.tickets import ticket
from dartide_core.spec import BUNDLED, DartideError, Recipe
from dartide_core.spec.batch import Batch, Order, Row


@dataclass
class Run:
    """Where each animal of a batch ends up."""

    folder: Folder
    stack: ExitStack
    kept: int = 0
    failures: list[str] = field(default_factory=list)
    _advance: Callable[[], object] = lambda: None

    def start(self, total: int) -> None:
        if sys.stderr.isatty():
            self._advance = self.stack.enter_context(_progress_bar(total))

    def needs(self, recipe: Recipe, label: str | None) -> bool:
        if not self.folder.has(recipe, label):
            return True
        self.kept += 1
        self._advance()
        return False

    def add(self, animal: Files, label: str | None) -> None:
        self.folder.add(animal, label)
        self._advance()

    def fail(self, reason: object) -> None:
        self.failures.append(str(reason))
        self._advance()


def write(
    rows: list[Row],
    out: Path,
    model: Path | None = None,
    esrgan: Path | None = None,
    server: str | None = None,
    source: str | None = None,
    fresh: bool = False,
    fp32: bool = False,
    exporters: int = 0,
) -> None:
    """Check all rows, make the animals that `out` lacks, and print the path of every file.

    `source` is the name of the rows' request file, under which `out` remembers their seeds.
    """
    with ExitStack() as stack:
        work: Callable[[list[Row], str, Run], None]
        if not server:
            work = partial(_make, Model(model or BUNDLED, None, esrgan, not fp32, exporters))
        elif model or esrgan or fp32 or exporters:
            raise DartideError(
                "--server uses the server's model; leave out --model, --esrgan, --fp32, --exporters"
            )
        else:
            from dartide.client import Client
            from dartide.remote import order

            client = stack.enter_context(Client(server))
            work = partial(order, client, client.model().id)
        usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, usual)
        run = Run(stack.enter_context(Folder(out, print)), stack)
        subject = source or json.dumps(rows, sort_keys=True, default=str)
        work(rows, stack.enter_context(ticket(out, subject, bool(source), fresh)), run)
    if source and run.kept:
        note = "--fresh draws new seeds for rows that have none"
        print(f"dartide: {run.kept} of these were in {out} already; {note}", file=sys.stderr)
    for reason in run.failures[:-1]:
        print(f"dartide: {reason}", file=sys.stderr)
    if run.failures:
        raise DartideError(run.failures[-1])


def _make(model: Model, rows: list[Row], salt: str, run: Run) -> None:
    batch = Batch(rows, model.manifest, model.sizes, salt)
    run.start(len(batch))
    started: deque[Order] = deque()

    def missing() -> Iterator[Recipe]:
        for order in batch:
            if run.needs(order.recipe, order.label):
                started.append(order)
                yield order.recipe

    recipes = missing()
    if first := next(recipes, None):  # Only then does torch load.
        with _loading():
            animals = model.stream(chain([first], recipes), run.fail)
        for animal in animals:
            while (order := started.popleft()).recipe != animal.recipe:
                pass  # It failed inspection.
            run.add(animal, order.label)


@contextmanager
def _loading() -> Iterator[None]:
    """What torch imports lasts to the end, so searching it for garbage only wastes time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "Animals", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console, shared = Console(stderr=True, soft_wrap=True), sys.stdout.isatty()
    with Progress(*columns, console=console, transient=True, redirect_stdout=shared) as progress:
        yield partial(progress.advance, progress.add_task("", total=total))
