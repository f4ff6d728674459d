"""One file of a library, on its way to a fit."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from dartide_core.gltf.reader import Scene, read_glb
from dartide_core.mesh.raster import Floats
from dartide_core.spec.errors import DartideError
from dartide_core.spec.files import write_atomically
from dartide_training.geometry.anatomy import Anatomy, find_anatomy
from dartide_training.geometry.fitting import fit_body
from dartide_training.geometry.landmarks import Landmarks
from dartide_training.geometry.target import Target, make_target
from dartide_training.importing.notes import BodyNotes
from dartide_training.importing.placement import Placement, find_placement
from dartide_training.importing.wavefront import read_obj

# Results are kept for as long as the code that made them is the same.
CODE = b"".join(
    path.read_bytes()
    for package in ("geometry", "importing")
    for path in sorted((Path(__file__).parent.parent / package).glob("*.py"))
)


@dataclass
class Source:
    """Each step is worked out when first needed, and raises DartideError naming the file."""

    path: Path
    notes: BodyNotes

    @cached_property
    def key(self) -> str:
        """Of what was read and not of the file, since a texture may lie beside it."""
        digest = hashlib.sha256(CODE + self.notes.model_dump_json().encode())
        digest.update(repr([self.as_exported.copyright, *self.as_exported.clips]).encode())
        for frames in self.as_exported.clips.values():
            digest.update(frames.tobytes())
        for surface in self.as_exported.surfaces:
            *arrays, coats = vars(surface).values()
            for each in (*arrays, *coats):
                digest.update(each.tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def as_exported(self) -> Scene:
        try:
            scene = (read_obj if self.path.suffix.lower() == ".obj" else read_glb)(self.path)
        except Exception as error:  # The glTF, OBJ and image libraries fail in many ways on damage.
            raise DartideError(f"cannot read {self.path}: {error}") from error
        if not scene.surfaces:
            raise DartideError(f"{self.path} holds no triangles")
        if not all(np.isfinite(surface.vertices).all() for surface in scene.surfaces):
            raise DartideError(f"{self.path} has vertices that are not finite")
        return scene

    @cached_property
    def placement(self) -> Placement:
        with self._named():
            return find_placement(
                self.as_exported, self.notes.up, self.notes.facing, self.notes.height
            )

    @cached_property
    def scene(self) -> Scene:
        return self.placement.place(self.as_exported)

    @cached_property
    def marks(self) -> Landmarks:
        return self.notes.moved(self.placement.matrix)

    @cached_property
    def target(self) -> Target:
        with self._named():
            return make_target(self.scene, self.marks)

    @cached_property
    def anatomy(self) -> Anatomy:
        with self._named():
            return find_anatomy(self.target, self.marks)

    def fit(self, work: Path) -> Floats:
        file = work / "fits" / f"{self.key}.safetensors"
        if not file.exists():
            with self._named():
                half = fit_body(self.target, self.anatomy)
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, safetensors.numpy.save({"half": half}))
        return safetensors.numpy.load_file(file)["half"]

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except DartideError:
            raise
        except (ValueError, LookupError, RuntimeError) as error:
            raise DartideError(f"cannot fit the template to {self.path}: {error}") from error
