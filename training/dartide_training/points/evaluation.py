"""`dartide evaluate` for the points engine: PSNR, FID and KID."""

import hashlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

from PIL import Image
from pydantic import BaseModel
from tqdm import tqdm

from dartide_core.networks.inception import DEFAULT, Inception
from dartide_core.pipelines.generator import chosen_device
from dartide_core.pipelines.points import PointsPipeline
from dartide_core.points.extraction import to_bytes
from dartide_core.points.rays import picture
from dartide_core.spec import DartideError, parse_request, resolve
from dartide_core.spec.files import write_atomically
from dartide_training.evaluation.figures import Pictures
from dartide_training.evaluation.frechet import fid, kid
from dartide_training.library import Name
from dartide_training.points.autodecoder import Autodecoder, FitSettings, fit
from dartide_training.points.fidelity import SHOWN, Psnr, held_out_psnr
from dartide_training.points.library import check_library, prepare
from dartide_training.points.settings import PointsPreset
from dartide_training.sheets import save_sheet

SAMPLES, MOST_SAMPLES = 16, 2048  # of each class
MOST_FITTED = 64  # objects, taken evenly through the library
REFIT = FitSettings(visits=60, ray_visits=4, least_steps=1, feature_rate=0.15)


class Report(BaseModel, frozen=True):
    format: Literal[1] = 1
    engine: Literal["points"] = "points"
    model: str
    inception: str
    psnr: Psnr
    psnr_by_object: dict[str, Psnr]
    renders: Pictures
    unmeasured: tuple[str, ...]  # classes that only the model or only the library has


def evaluate(
    library: Path,
    model: Path,
    out: Path,
    landmarks: Path | None = None,
    samples: int | None = None,
    inception: str | None = None,
) -> str:
    """Returns the figures and the files' paths, as text.

    A model keeps no training clouds, so the library's are fitted again under its frozen field.
    """
    samples = SAMPLES if samples is None else samples
    if not 2 <= samples <= MOST_SAMPLES:
        raise DartideError(f"--samples should be from 2 to {MOST_SAMPLES}")
    device = chosen_device(None)
    pipeline, entries = PointsPipeline(model, device), check_library(library, landmarks)
    manifest, classes = pipeline.manifest, {species for species, _ in entries}
    names = [name for name in entries if name[0] in manifest.species]
    if not names:
        known = ", ".join(manifest.species)
        raise DartideError(f"the library has none of the model's species, which are {known}")
    network, work = Inception(inception or DEFAULT, device), out / "work"
    names = names[:: -(-len(names) // MOST_FITTED)]
    preset = replace(PointsPreset(), points=pipeline.denoiser.config.shape[1])
    files = prepare([entries[name] for name in names], preset, work)
    settings = repr([samples, network.source, *(file.stem for file in files)]).encode()
    stem = f"{manifest.id}-{hashlib.sha256(settings).hexdigest()[:6]}"
    paths = [out / f"{stem}{end}" for end in (".json", "-views.png", "-samples.png")]

    fitted = fit(pipeline.field, files, REFIT, work / manifest.id, device, coats=1)
    scores = held_out_psnr(fitted, range(len(names)), paths[1])
    drawn, originals = _pictures(pipeline, fitted, names, samples)
    save_sheet(drawn[:: -(-len(drawn) // (2 * SHOWN))], paths[2], columns=12)
    features = network(image for _, image in drawn), network(originals)
    distance, kernel = fid(*features), kid(*features)
    renders = Pictures(fid=distance, kid=kernel, samples=len(drawn), originals=len(originals))
    report = Report(
        model=manifest.id,
        inception=network.source,
        psnr=Psnr.mean(scores),
        psnr_by_object=dict(zip(map("/".join, names), scores, strict=True)),
        renders=renders,
        unmeasured=tuple(sorted(classes.symmetric_difference(manifest.species))),
    )
    write_atomically(paths[0], f"{report.model_dump_json(indent=2)}\n".encode())
    distances = (
        f"FID {distance:.1f} and KID x 1000 {1000 * kernel:.1f}, from {len(drawn)} "
        f"samples against {len(originals)} views of the library"
    )
    return "\n".join([str(report.psnr), distances, "", *map(str, paths)])


def _pictures(
    pipeline: PointsPipeline, fitted: Autodecoder, names: list[Name], samples: int
) -> tuple[list[tuple[str, Image.Image]], list[Image.Image]]:
    """Samples, and as many of the library's views where it has them, with classes alike in number.

    A sample is seen from the cameras of an original, but not from that original's own.
    """
    drawn, originals = [], {}
    for species, count in tqdm(Counter(species for species, _ in names).items(), "sample"):
        first = [kind for kind, _ in names].index(species)
        request = {"engine": "points", "species": species, "seed": 0, "count": samples}
        for turn, recipe in enumerate(resolve(parse_request(request), pipeline.manifest)):
            number = first + turn % count
            subject, cloud = fitted.subject(number), pipeline.cloud(recipe)[0]
            views = subject.views
            coat, view = turn % len(views.pictures), (7 * turn + first) % len(views.cameras)
            originals[number, coat, view] = Image.fromarray(views.pictures[coat, view, ..., :3])
            camera = views.cameras[(view + 3) % len(views.cameras)]
            found = picture(pipeline.field, cloud, camera, views.size)
            drawn.append((species, Image.fromarray(to_bytes(found))))
    return drawn, list(originals.values())
