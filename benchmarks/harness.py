"""What the scripts share: their options, fresh recipes and the way they report."""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from dartide_core.spec import BUNDLED, DartideError, Manifest, Recipe, parse_request, resolve


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--model", type=Path, default=BUNDLED, metavar="DIR", help="default: the bundled one"
    )
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("should be at least 1")
    return int(text)


def run(main: Callable[[], bool]) -> None:
    """Exit with 0 when `main` finds every target met, and otherwise with 1."""
    try:
        sys.exit(0 if main() else 1)
    except (DartideError, OSError) as error:
        sys.exit(str(error))


def fresh(manifest: Manifest, species: str, count: int, **fields: object) -> list[Recipe]:
    """Default settings, from a random first seed unless `fields` say otherwise."""
    return resolve(parse_request({"species": species, "count": count} | fields), manifest)


def herd(manifest: Manifest, count: int) -> list[Recipe]:
    """Fresh recipes, `count` of each species."""
    return [recipe for name in manifest.species for recipe in fresh(manifest, name, count)]


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, ready for the docs."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in cells)
    print("", *(f"| {line} |" for line in lines), "", sep="\n", flush=True)


def verdict(claim: str, met: bool) -> bool:
    print(f"{'met' if met else 'MISSED':7}{claim}", flush=True)
    return met
