"""What an animal's files are called, in a folder or an archive, on any operating system."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count

from dartide_core.spec.recipe import Recipe

_MAX_BYTES = 160  # File systems allow 255, and a hash, a level and an ending may follow.
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9¹²³]", re.IGNORECASE)


def safe_name(text: str) -> str:
    """Letters, digits, `_` and `-`: never a path, an option, a formula or a device. May be ""."""
    name = "_".join(re.findall(r"[\w-]+", unicodedata.normalize("NFC", text))).lstrip("-")
    name = name.encode()[:_MAX_BYTES].decode(errors="ignore")
    return f"{name}_" if _WINDOWS_DEVICE.fullmatch(name) else name


def folded(name: str) -> str:
    """Equal for names that Windows or macOS would take for one file."""
    return unicodedata.normalize("NFD", name.upper().casefold())


def candidates(recipe: Recipe, label: str | None) -> Iterator[str]:
    """An animal takes the first of these names that no other has."""
    name = safe_name(label or "") or recipe.name
    yield name
    yield (hashed := f"{name}-{recipe.digest[:6]}")
    yield from (f"{hashed}-{number}" for number in count(2))


class Names:
    """The names given out so far. An animal that is asked for twice gets the same one."""

    def __init__(self) -> None:
        self._owners: dict[str, tuple[str, str]] = {}  # a file's folded stem -> name and digest

    def give(self, recipe: Recipe, label: str | None) -> str:
        digest, names = recipe.digest[:16], candidates(recipe, label)
        while True:
            name = next(names)
            # By stem, because `rex_LOD1` may be one animal's name and another's file.
            stems = {folded(name), *(folded(output.stem(name)) for output in recipe.outputs())}
            owner = name, digest
            if all(self._owners.get(stem, owner) == owner for stem in stems):
                self._owners |= dict.fromkeys(stems, owner)
                return name
