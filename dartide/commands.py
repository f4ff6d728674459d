"""One function for each command. Each imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dartide_core.spec import BUNDLED, DartideError, Manifest, RequestError, read_manifest
from dartide_core.spec.documents import read_body, read_file
from dartide_core.spec.errors import needing, quoted
from dartide_core.spec.fields import Engine
from dartide_core.spec.manifest import folder_of
from dartide_core.spec.tables import put

if TYPE_CHECKING:
    from dartide.generation import Place
    from dartide_common.settings import Settings
    from dartide_core.spec import answers

_WHERE = ("out", "model", "esrgan", "server", "fresh", "fp32", "exporters")
_ASSIGNMENTS = {"edit": "edits.", "set": ""}


def generate(
    species: list[str], request: Path | None, inputs: list[Path], mesh: Path | None, **options: Any
) -> None:
    from dartide.generation import write

    where, fields = _parted(options)
    if request and (species or fields):
        raise DartideError("--request takes no species and no request fields; put them in the file")
    if not request and not species:
        raise DartideError("name a species, or give --request FILE; `dartide model` lists species")
    if not request:
        write([("", fields | {"species": name}) for name in species], where, None, inputs, mesh)
        return
    try:
        write(read_body(*read_file(request)), where, request.name, inputs, mesh)
    except RequestError as error:
        raise DartideError(f"{request}: {error}") from None


def edit(files: list[Path], redraw: list[str] | None, vary: float | None, **options: Any) -> None:
    from dartide.editing import edit_requests
    from dartide.generation import write

    where, changes = _parted(options)
    factors = " ".join(redraw or ()).replace(",", " ").split()
    edited = (
        (file, each) for file in files for each in edit_requests(file, changes, factors, vary)
    )
    write([(str(file), request.model_dump()) for file, request in edited], where, inputs=files)


def interpolate(first: Path, second: Path, frames: int, **options: Any) -> None:
    from dartide.editing import interpolation_requests
    from dartide.generation import write

    where, changes = _parted(options)
    requests = interpolation_requests(first, second, frames, changes)
    write([("", request.model_dump()) for request in requests], where, inputs=[first, second])


def reconstruct(pictures: list[Path], mask: Path | None, **options: Any) -> None:
    from dartide.generation import write_pictures

    if len(pictures) > 1 and (mask or options["box"] or options["name"]):
        raise DartideError("--mask, --box and --name go with one picture at a time")
    where, fields = _parted(options)
    write_pictures(pictures, where, mask=mask, **fields)


def model(model: Path | None, server: str | None) -> None:
    about: Manifest | answers.Model
    if server:
        from dartide.client import Client

        with Client(server) as client:
            about = client.model()
    else:
        about = read_manifest(model or BUNDLED)
    _describe(about)
    suited: dict[str, list[str]] = {}
    for each in about.directions:
        meaning = f"{each.name} ({each.factor}): {each.description}"
        suited.setdefault(meaning, []).append(each.species or "")
    if suited:
        print("\ndirections, for --edit NAME=STRENGTH:")
    for meaning, names in suited.items():
        print(f"{meaning}; for {', '.join(names)}" if all(names) else meaning)
    if about.points:
        print("\nfor --engine points:")
        _describe(about.points)


def _describe(about: "Manifest | answers.EngineModel") -> None:
    defaults = about if isinstance(about, Manifest) else about.defaults
    print(f"model {about.id}, guidance {defaults.guidance:g}, {defaults.steps} steps")
    print(f"licence: {about.licence}\ncredit: {about.credit}\n")
    for species in about.species:
        print(f"{species}: {', '.join(about.variants[species])}")


def copy_model(model: Path | None, out: Path) -> None:
    from dartide.model import Model

    source = Model(model or BUNDLED)
    source.copy(out)
    print(f"Copied model {source.manifest.id}. Use it with --model {out}")


def serve(**options: object) -> None:
    with needing("server"):
        from dartide.serve import run
    run(_service_settings(options))


def api(**options: object) -> None:
    with needing("server"):
        from dartide_api.server import run
    run(_service_settings(options))


def worker(**options: object) -> None:
    with needing("server"):
        from dartide_worker.worker import run
    run(_service_settings(options))


def train(library: Path, out: Path, engine: Engine, earlier: str | None, **options: Any) -> None:
    with needing("training"):
        from dartide_training import run
        from dartide_training.points import run as points
    if engine == "mesh":
        start = BUNDLED if earlier == "bundled" else Path(earlier) if earlier else None
        run.train(library, out, earlier=start, **options)
    elif earlier:
        raise DartideError("--from is for the mesh engine; a points model always starts afresh")
    else:
        points.train(library, out, **options)


def train_encoders(folder: Path, preset: str, backgrounds: Path | None) -> None:
    with needing("training,pictures"):
        from dartide_training.encoders.stage import add_encoders
    add_encoders(folder, preset, backgrounds)


def check(library: Path, out: Path, landmarks: Path | None) -> None:
    with needing("training"):
        from dartide_training.check import SHEET, Finding, check_library
        from dartide_training.folders import work_folder
    work = work_folder(out)  # where `train` will find the fits
    findings = check_library(library, work, landmarks)
    for name, finding in findings.items():
        print(f"{name}: {finding}")
    refused = sum(isinstance(finding, DartideError) for finding in findings.values())
    if any(isinstance(finding, Finding) for finding in findings.values()):
        print(work / SHEET)
    if refused:
        raise DartideError(f"{refused} of {len(findings)} bodies cannot be used")


def evaluate(
    library: Path, model: Path | None, engine: Engine | None, guidance: str | None, **options: Any
) -> None:
    with needing("training"):
        from dartide_training.evaluation import run
        from dartide_training.points import evaluation as points
    folder = folder_of(engine, model or BUNDLED)
    if read_manifest(folder).engine == "mesh":
        print(run.evaluate(library, folder, guidance=guidance, **options))
    elif guidance:
        raise DartideError("--guidance is for the mesh engine")
    else:
        print(points.evaluate(library, folder, **options))


def convert_0ad(archive: Path, out: Path) -> None:
    with needing("training"):
        from dartide_training.zero_ad.library import convert
    convert(archive, out)


def _parted(options: dict[str, Any]) -> tuple["Place", dict[str, Any]]:
    """Where the work is done, and the request fields as a request spells them."""
    from dartide.generation import Place

    where = Place(**{name: options.pop(name) for name in _WHERE if name in options})
    fields: dict[str, Any] = {}
    for name, value in options.items():
        if name in _ASSIGNMENTS:
            for assignment in value or ():
                field, equals, text = assignment.partition("=")
                if not equals:
                    raise DartideError(f"--{name} takes NAME=VALUE, not {quoted(assignment)}")
                put(fields, _ASSIGNMENTS[name] + field.strip().casefold(), text.strip())
        elif isinstance(value, list):
            put(fields, name, " ".join(value))
        elif value is not None:
            fields[name] = value
    return where, fields


def _service_settings(options: dict[str, object]) -> "Settings":
    from dartide_common.settings import read_settings

    return read_settings(**options)
