"""The contract between every interface and the model: requests, recipes and manifests."""

from dartide_core.spec.coats import CoatSizes
from dartide_core.spec.directions import Direction
from dartide_core.spec.editing import between, edited
from dartide_core.spec.errors import BrokenAnimal, DartideError, ModelError, RequestError
from dartide_core.spec.fields import FACTORS, FactorName, Format
from dartide_core.spec.manifest import BUNDLED, Manifest, read_manifest, write_manifest
from dartide_core.spec.measures import Measures
from dartide_core.spec.outputs import Output
from dartide_core.spec.recipe import Draw, MixedDraw, Recipe
from dartide_core.spec.request import Factor, Request, parse_request
from dartide_core.spec.resolution import check_model, resolve

__all__ = [
    "BUNDLED",
    "FACTORS",
    "BrokenAnimal",
    "CoatSizes",
    "DartideError",
    "Direction",
    "Draw",
    "Factor",
    "FactorName",
    "Format",
    "Manifest",
    "Measures",
    "MixedDraw",
    "ModelError",
    "Output",
    "Recipe",
    "Request",
    "RequestError",
    "between",
    "check_model",
    "edited",
    "parse_request",
    "read_manifest",
    "resolve",
    "write_manifest",
]
