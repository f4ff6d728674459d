"""What each engine can honour, and its defaults."""

from dartide_core.spec import limits
from dartide_core.spec.errors import RequestError
from dartide_core.spec.fields import DEFAULT_CLIPS, FACTORS, FORMATS, Engine, FactorName, Format
from dartide_core.spec.manifest import Manifest
from dartide_core.spec.request import Factor, Request

FACTORS_OF: dict[Engine, tuple[FactorName, ...]] = {"mesh": FACTORS, "points": ("shape", "texture")}
FORMATS_OF: dict[Engine, tuple[Format, ...]] = {
    "mesh": tuple(each for each in FORMATS if each != "ply"),
    "points": tuple(each for each in FORMATS if each != "skeleton"),
}
_DEFAULTS: dict[Engine, dict[str, object]] = {
    "mesh": {"engine": "mesh", "clips": DEFAULT_CLIPS, "atlas": "mirrored"},
    "points": {"engine": "points", "clips": (), "atlas": "unique"},
}
_STATIC = "makes static objects, with no skeleton"
_NO_SLIDERS = "has no directions"
_LACKS: dict[Engine, dict[str, str]] = {
    "mesh": {"surface": "cannot take a mesh as its shape"},
    "points": {
        **dict.fromkeys(("articulation", "motion", "clips", "root_motion"), _STATIC),
        **dict.fromkeys(("edits", "morphs"), _NO_SLIDERS),
        "toward": 'cannot interpolate whole objects; give "shape" or "texture" a "mix"',
        "lods": 'writes one level of detail; give "triangles"',
        "normal_map": "bakes no normal map",
        "esrgan": "bakes its coats at the size asked for",
        "picture": "cannot use a reconstruction",
    },
}
_UNSAID = Factor()


def settled(request: Request, manifest: Manifest) -> Request:
    """With the defaults of this model's engine. What it cannot honour raises RequestError."""
    engine = manifest.engine

    def refusal(field: str, reason: str) -> RequestError:
        return RequestError(f"the {engine} engine {reason}", field)

    for field, reason in _LACKS[engine].items():
        if (value := getattr(request, field)) and value != _UNSAID:
            raise refusal(field, reason)
    if others := [each for each in request.formats if each not in FORMATS_OF[engine]]:
        raise refusal("formats", f"writes no {others[0]}, but {', '.join(FORMATS_OF[engine])}")
    if engine == "points":
        if request.atlas == "mirrored":
            raise refusal("atlas", "has no mirrored atlas")
        if (request.texture_size or 0) > limits.MAX_POINTS_TEXTURE:
            raise refusal("texture_size", f"bakes coats of up to {limits.MAX_POINTS_TEXTURE}")
        if request.guidance and not manifest.guidance:
            raise refusal("guidance", "was trained without it in this model; leave it out")
    defaults = _DEFAULTS[engine].items()
    return request.model_copy(update={k: v for k, v in defaults if getattr(request, k) is None})
