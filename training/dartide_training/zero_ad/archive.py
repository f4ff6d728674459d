"""The game's `public.zip`: its art by the names that the game's own files use."""

import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from PIL import Image

from dartide_core.mesh.raster import Floats
from dartide_core.spec.errors import DartideError
from dartide_training.zero_ad.formats import Mesh, read_pmd, read_psa

Content = TypeVar("Content")


@dataclass(frozen=True)
class Variant:
    """One way in which an actor can look or move, with all that it inherits."""

    mesh: str | None = None
    texture: str | None = None
    props: tuple[tuple[str, str], ...] = ()  # a socket, and the actor that goes on it
    animations: tuple[tuple[str, str], ...] = ()  # a file, and the action that it shows


@dataclass(frozen=True)
class Actor:
    variants: list[Variant]
    cutout: bool  # whether alpha cuts holes; other materials keep a gloss or a tint there


@dataclass(frozen=True)
class Skeleton:
    names: list[str]
    parents: list[int]  # -1 for a root


class Archive:
    def __init__(self, file: ZipFile) -> None:
        self._file = file

    def mesh(self, name: str) -> Mesh:
        return self._read(f"meshes/{name}.cached.pmd", read_pmd)

    def animation(self, name: str) -> Floats:
        return self._read(f"animation/{name}.cached.psa", read_psa)

    def texture(self, name: str) -> Image.Image:
        path = f"textures/skins/{name}.cached.dds"
        return self._read(path, lambda content: Image.open(io.BytesIO(content)).convert("RGBA"))

    def actor(self, name: str) -> Actor:
        root = self._read(f"actors/{name.removesuffix('.xml')}.xml", ElementTree.fromstring)
        variants = [self._variant(element) for element in root.iter("variant")]
        return Actor(variants, "basic_trans" in root.findtext("material", ""))

    def skeleton(self, name: str, count: int) -> Skeleton:
        """The one of `count` bones, among those of the file. Meshes number them in its order."""
        root = self._read(f"skeletons/{name}.xml", ElementTree.fromstring)
        for tree in root.iter("standard_skeleton"):
            if len(bones := list(tree.iter("bone"))) == count:
                above = {child: i for i, bone in enumerate(bones) for child in bone}
                return Skeleton(
                    [b.attrib["name"] for b in bones], [above.get(b, -1) for b in bones]
                )
        raise DartideError(f"{self._file.filename}: the skeleton {name} has not {count} bones")

    def _variant(self, element: ElementTree.Element) -> Variant:
        base = Variant()
        if file := element.get("file"):
            base = self._variant(self._read(f"variants/{file}", ElementTree.fromstring))

        def listed(tag: str, first: str, second: str) -> tuple[tuple[str, str], ...]:
            return tuple((e.get(first, ""), e.get(second, "")) for e in element.iter(tag))

        return Variant(
            mesh=element.findtext("mesh", base.mesh),
            texture=dict(listed("texture", "name", "file")).get("baseTex", base.texture),
            props=base.props + listed("prop", "attachpoint", "actor"),
            animations=base.animations + listed("animation", "file", "name"),
        )

    def _read(self, path: str, parse: Callable[[bytes], Content]) -> Content:
        try:
            return parse(self._file.read(f"art/{path}"))
        except KeyError:
            fault = f"has no art/{path}: is it public.zip of 0 A.D. 0.0.26?"
        except (BadZipFile, zlib.error, ElementTree.ParseError, OSError, ValueError) as error:
            fault = f"has a damaged art/{path}: {error}"
        raise DartideError(f"{self._file.filename} {fault}")
