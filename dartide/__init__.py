"""DART-IDE generates textured, rigged quadrupeds.

import dartide

animals = dartide.generate("zebra", count=4, seed=7)
dartide.save(animals, "out")
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dartide.client import Client
    from dartide.model import Model, edit, generate, interpolate, reconstruct
    from dartide.output import save
    from dartide.transport import ServiceError
    from dartide_core.pipelines.animal import Animal
    from dartide_core.pipelines.meshes import to_pytorch3d
    from dartide_core.pipelines.statue import Statue
    from dartide_core.spec import BrokenAnimal, DartideError, Recipe, Request

__all__ = [
    "Animal",
    "BrokenAnimal",
    "Client",
    "DartideError",
    "Model",
    "Recipe",
    "Request",
    "ServiceError",
    "Statue",
    "edit",
    "generate",
    "interpolate",
    "reconstruct",
    "save",
    "to_pytorch3d",
]

# Names load on first use, so that the command line starts at once.
_HOMES = {
    "Animal": "dartide_core.pipelines.animal",
    "BrokenAnimal": "dartide_core.spec",
    "Client": "dartide.client",
    "DartideError": "dartide_core.spec",
    "Model": "dartide.model",
    "Recipe": "dartide_core.spec",
    "Request": "dartide_core.spec",
    "ServiceError": "dartide.transport",
    "Statue": "dartide_core.pipelines.statue",
    "edit": "dartide.model",
    "generate": "dartide.model",
    "interpolate": "dartide.model",
    "reconstruct": "dartide.model",
    "save": "dartide.output",
    "to_pytorch3d": "dartide_core.pipelines.meshes",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'dartide' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
