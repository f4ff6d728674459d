"""The `manifest.json` of a folder or an archive of animals."""

from collections.abc import Iterable, Iterator

from pydantic import Field

from dartide_core.spec.measures import Measures
from dartide_core.spec.recipe import Recipe

LISTING_FILE = "manifest.json"
LISTING_FORMAT = 1


class Entry(Measures, frozen=True):
    name: str = Field(description="The stem of the animal's files.")
    label: str | None = Field(default=None, description="The request's `name`, as it was written.")
    recipe: Recipe
    files: dict[str, str]  # an OBJ's material and image share its stem


def listing(entries: Iterable[str]) -> Iterator[bytes]:
    """The file piece by piece, from each Entry's JSON. An animal takes one line."""
    yield b'{"format": %d, "animals": [' % LISTING_FORMAT
    for index, entry in enumerate(entries):
        yield f"{',' if index else ''}\n{entry}".encode()
    yield b"\n]}\n"
