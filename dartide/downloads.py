"""Animals fetched from the service, several at a time."""

import io
import re
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from dartide.transport import ServiceError
from dartide_core.gltf.extras import read_extras
from dartide_core.spec import Output, Recipe
from dartide_core.spec.answers import Asset
from dartide_core.spec.inputs import Inputs

_MENTION = re.compile(rb"^(mtllib|o|usemtl|newmtl|map_Kd) [^.\n]+", re.MULTILINE)
_OBJ_PARTS = (".obj", ".mtl", ".jpg", ".png")  # The OBJ leads: it says whose the others are.


@dataclass(frozen=True)
class Download:
    """An animal and its files. `dartide.save` takes these as it takes those made here."""

    asset: Asset
    files: dict[str, bytes] = field(repr=False)  # by the keys of `asset.files`; an OBJ is a ZIP

    @property
    def recipe(self) -> Recipe:
        return self.asset.recipe

    @property
    def measures(self) -> Asset:
        return self.asset

    @property
    def inputs(self) -> Inputs:
        """What its recipe names by hash, if it came with a GLB."""
        return read_extras(io.BytesIO(self.files["glb"]))[1] if "glb" in self.files else {}

    def file(self, output: Output) -> bytes:
        return self.files[output.key]

    def obj(self, stem: str | None = None, level: int = 0) -> dict[str, bytes]:
        """The OBJ, its MTL and its image, under this stem whatever the archive calls them."""
        output = Output("obj", level)
        name = output.stem(stem or self.recipe.name)
        try:
            with zipfile.ZipFile(io.BytesIO(self.file(output))) as archive:
                parts = {PurePosixPath(n).suffix: archive.read(n) for n in archive.namelist()}
            for text in (".obj", ".mtl"):
                parts[text] = _MENTION.sub(lambda at: at[1] + f" {name}".encode(), parts[text])
        except (zipfile.BadZipFile, KeyError):
            raise ServiceError(f"the OBJ of {self.recipe.name} arrived damaged") from None
        return {name + ending: parts[ending] for ending in _OBJ_PARTS if ending in parts}


def in_parallel(
    fetch: Callable[[Asset], Download], assets: Iterable[Asset], connections: int
) -> Iterator[Download]:
    """In order, and with few in memory however slowly they are taken."""
    pool = ThreadPoolExecutor(connections)
    window: deque[Future[Download]] = deque()
    try:
        for asset in assets:
            window.append(pool.submit(fetch, asset))
            while window and (window[0].done() or len(window) >= 2 * connections):
                yield window.popleft().result()
        while window:
            yield window.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
