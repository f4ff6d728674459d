"""`dartide evaluate`: a model and a library in, an HTML report and a JSON file out."""

import hashlib
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from dartide_core.networks.inception import DEFAULT, Inception
from dartide_core.pipelines.generator import Generator
from dartide_core.spec import DartideError, Manifest
from dartide_core.spec.errors import quoted
from dartide_core.spec.fields import Guidance
from dartide_core.spec.files import write_atomically
from dartide_training.evaluation.figures import Report
from dartide_training.evaluation.measuring import Bench
from dartide_training.evaluation.originals import Originals, on_atlas
from dartide_training.evaluation.report import page, summary
from dartide_training.library import open_library
from dartide_training.preparation import prepare_library, prepared_set
from dartide_training.prepared import Prepared

SAMPLES, MOST_SAMPLES = 64, 2048  # bodies of each species; the thesis takes 64


def evaluate(
    library: Path,  # or its prepared set
    model: Path,
    out: Path,
    landmarks: Path | None = None,
    samples: int | None = None,
    guidance: str | None = None,  # other strengths to measure, between commas
    inception: str | None = None,
) -> str:
    """Returns the main figures and the files' paths, as text."""
    samples = SAMPLES if samples is None else samples
    if not 2 <= samples <= MOST_SAMPLES:
        raise DartideError(f"--samples should be from 2 to {MOST_SAMPLES}")
    others, generator = _strengths(guidance), Generator(model)
    manifest, template = generator.manifest, generator.model.template
    given = prepared_set(library, landmarks) or open_library(library, landmarks)
    unmeasured = _unmeasured(manifest, given.species)
    network = Inception(inception or DEFAULT, generator.device)
    out.mkdir(parents=True, exist_ok=True)

    size = generator.model.upscaler.config.size
    prepared = (
        given if isinstance(given, Prepared) else prepare_library(given, size, out / "work")[0]
    )
    if not np.array_equal(prepared.template.mirror, template.mirror):
        raise DartideError(f"{model} and {library} have templates of different versions")
    bench = Bench(generator, Originals(on_atlas(prepared, template, size)), network, samples)
    report = Report(
        model=manifest.id,
        credit="; ".join(dict.fromkeys([manifest.credit, "; ".join(prepared.credits)])),
        library=_digest(prepared.vertices.tobytes() + prepared.coats.tobytes()),
        inception=network.source,
        steps=manifest.steps,
        compared=bench.compared,
        unmeasured=unmeasured,
        sweep=tuple(map(bench.measure, dict.fromkeys([manifest.guidance, *others]))),
    )
    gallery = {name: bench.gallery(name, manifest.guidance) for name in bench.species}
    # No report replaces one of another model, library or settings.
    settings = _digest(repr((report.library, samples, others, network.source)).encode())
    files = {"html": page(report, gallery), "json": f"{report.model_dump_json(indent=2)}\n"}
    paths = {out / f"{manifest.id}-{settings[:6]}.{kind}": text for kind, text in files.items()}
    for path, text in paths.items():
        write_atomically(path, text.encode())
    return "\n".join([summary(report), "", *map(str, paths)])


def _strengths(typed: str | None) -> list[float]:
    try:
        return TypeAdapter(list[Guidance]).validate_python((typed or "").replace(",", " ").split())
    except ValidationError as error:
        fault = error.errors()[0]
        raise DartideError(f"--guidance {quoted(fault['input'])}: {fault['msg']}") from None


def _unmeasured(manifest: Manifest, species: set[str]) -> tuple[str, ...]:
    if species.isdisjoint(manifest.species):
        known = ", ".join(manifest.species)
        raise DartideError(f"the library has none of the model's species, which are {known}")
    return tuple(sorted(species.symmetric_difference(manifest.species)))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
