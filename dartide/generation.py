"""From rows of requests to a folder of animals, for every command that makes some."""

import gc
import json
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dartide.inputs import inputs_of
from dartide.model import Model, with_mesh
from dartide.output import Files, Folder
from dartide.tickets import ticket
from dartide_core.spec import BUNDLED, DartideError, Recipe, limits
from dartide_core.spec.batch import Batch, Order, Row
from dartide_core.spec.inputs import Inputs, picked

if TYPE_CHECKING:
    from dartide.client import Client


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


@dataclass(frozen=True)
class Place:
    """Where animals are made, and where they go."""

    out: Path
    model: Path | None = None
    esrgan: Path | None = None
    server: str | None = None
    fresh: bool = False
    fp32: bool = False
    exporters: int = 0

    @contextmanager
    def opened(self) -> Iterator[tuple["Model | Client", Run]]:
        """The path of every file is printed. Failures are told at the end, as a DartideError."""
        with ExitStack() as stack:
            maker = self._maker(stack)
            usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, usual)
            yield maker, (run := Run(stack.enter_context(Folder(self.out, print)), stack))
        for reason in run.failures[:-1]:
            tell(reason)
        if run.failures:
            raise DartideError(run.failures[-1])

    def _maker(self, stack: ExitStack) -> "Model | Client":
        if not self.server:
            return Model(self.model or BUNDLED, None, self.esrgan, not self.fp32, self.exporters)
        if self.model or self.esrgan or self.fp32 or self.exporters:
            raise DartideError(
                "--server uses the server's model; leave out --model, --esrgan, --fp32, --exporters"
            )
        from dartide.client import Client

        return stack.enter_context(Client(self.server))


def write(
    rows: list[Row],
    place: Place,
    source: str | None = None,
    inputs: Sequence[Path] = (),
    mesh: Path | None = None,
) -> None:
    """Check all rows, and make the animals that the folder lacks.

    `source` is the name of the rows' request file, under which the folder remembers their seeds.
    """
    with place.opened() as (maker, run):
        subject = source or json.dumps(rows, sort_keys=True, default=str)
        salt = run.stack.enter_context(ticket(place.out, subject, bool(source), place.fresh))
        if isinstance(maker, Model):
            rows, held = with_mesh(rows, mesh)
            _make(maker, rows, inputs_of(inputs) | held, salt, run)
        else:
            from dartide.remote import Errand

            Errand(maker, inputs, mesh, run).order(rows, salt)
        if source and run.kept:
            note = "--fresh draws new seeds for rows that have none"
            tell(f"{run.kept} of these were in {place.out} already; {note}")


def write_pictures(pictures: Sequence[Path], place: Place, **options: Any) -> None:
    """Each animal takes its picture's name. A picture that is refused does not stop the next."""
    with place.opened() as (maker, run):
        run.start(len(pictures))
        for path in pictures:
            label = options.get("name") or path.stem[: limits.MAX_NAME_LENGTH]
            try:
                (animal,) = maker.reconstruct(path, **options)
            except DartideError as error:
                if getattr(error, "field", None) not in ("picture", "mask", "box"):
                    raise
                run.fail(f"{path}: {str(error).removeprefix('picture: ')}")
                continue
            for notice in animal.measures.notices:
                tell(f"{path}: {notice}")
            run.add(animal, label)


def tell(message: str) -> None:
    print(f"dartide: {message}", file=sys.stderr)


def _make(model: Model, rows: list[Row], inputs: Inputs, salt: str, run: Run) -> None:
    batch = Batch(rows, model.manifest, model.sizes, salt)
    inputs = picked(batch.needs, inputs)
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
            animals = model.stream(chain([first], recipes), run.fail, inputs)
            made = list(islice(animals, 1))
        for animal in chain(made, animals):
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
