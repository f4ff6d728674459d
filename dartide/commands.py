"""One function for each command. Each imports only what it needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dartide_core.spec import BUNDLED, DartideError, Manifest, RequestError, read_manifest
from dartide_core.spec.documents import read_body, read_file
from dartide_core.spec.errors import quoted
from dartide_core.spec.tables import put

if TYPE_CHECKING:
    from dartide_common.settings import Settings
    from dartide_core.spec import answers

_WHERE = ("out", "model", "esrgan", "server", "fresh", "fp32", "exporters")
_ASSIGNMENTS = {"edit": "edits.", "set": ""}


def generate(species: list[str], request: Path | None, **options: Any) -> None:
    from dartide.generation import write

    where, fields = _parted(options)
    if request and (species or fields):
        raise DartideError("--request takes no species and no request fields; put them in the file")
    if not request and not species:
        raise DartideError("name a species, or give --request FILE; `dartide model` lists species")
    if not request:
        write([("", fields | {"species": name}) for name in species], **where)
        return
    try:
        write(read_body(*read_file(request)), source=request.name, **where)
    except RequestError as error:
        raise DartideError(f"{request}: {error}") from None


def edit(files: list[Path], redraw: list[str] | None, **options: Any) -> None:
    from dartide.editing import edit_requests
    from dartide.generation import write

    where, changes = _parted(options)
    factors = " ".join(redraw or ()).replace(",", " ").split()
    edited = ((file, each) for file in files for each in edit_requests(file, changes, factors))
    write([(str(file), request.model_dump()) for file, request in edited], **where)


def interpolate(first: Path, second: Path, frames: int, **options: Any) -> None:
    from dartide.editing import interpolation_requests
    from dartide.generation import write

    where, changes = _parted(options)
    requests = interpolation_requests(first, second, frames, changes)
    write([("", request.model_dump()) for request in requests], **where)


def model(model: Path | None, server: str | None) -> None:
    about: Manifest | answers.Model
    if server:
        from dartide.client import Client

        with Client(server) as client:
            about = client.model()
    else:
        about = read_manifest(model or BUNDLED)
    defaults = about if isinstance(about, Manifest) else about.defaults
    print(f"model {about.id}, guidance {defaults.guidance:g}, {defaults.steps} steps")
    print(f"licence: {about.licence}\ncredit: {about.credit}\n")
    for species in about.species:
        print(f"{species}: {', '.join(about.variants[species])}")
    suited: dict[str, list[str]] = {}
    for each in about.directions:
        meaning = f"{each.name} ({each.factor}): {each.description}"
        suited.setdefault(meaning, []).append(each.species or "")
    if suited:
        print("\ndirections, for --edit NAME=STRENGTH:")
    for meaning, names in suited.items():
        print(f"{meaning}; for {', '.join(names)}" if all(names) else meaning)


def copy_model(model: Path | None, out: Path) -> None:
    from dartide.model import Model

    source = Model(model or BUNDLED)
    source.copy(out)
    print(f"Copied model {source.manifest.id}. Use it with --model {out}")


def serve(**options: object) -> None:
    with _extra("server"):
        from dartide.serve import run
    run(_service_settings(options))


def api(**options: object) -> None:
    with _extra("server"):
        from dartide_api.server import run
    run(_service_settings(options))


def worker(**options: object) -> None:
    with _extra("server"):
        from dartide_worker.worker import run
    run(_service_settings(options))


def train(library: Path, out: Path, earlier: str | None, **options: Any) -> None:
    with _extra("training"):
        from dartide_training.run import train
    start = BUNDLED if earlier == "bundled" else Path(earlier) if earlier else None
    train(library, out, earlier=start, **options)


def check(library: Path, out: Path, landmarks: Path | None) -> None:
    with _extra("training"):
        from dartide_training.check import SHEET, check_library
    work = Path(f"{out.resolve()}.work")  # where `train` will find the fits
    findings = check_library(library, work, landmarks)
    for name, finding in findings.items():
        print(f"{name}: {finding}")
    refused = sum(isinstance(finding, DartideError) for finding in findings.values())
    if refused < len(findings):
        print(work / SHEET)
    if refused:
        raise DartideError(f"{refused} of {len(findings)} bodies cannot be used")


def evaluate(library: Path, model: Path | None, out: Path, **options: Any) -> None:
    with _extra("training"):
        from dartide_training.evaluation.run import evaluate
    print(evaluate(library, model or BUNDLED, out, **options))


def convert_0ad(archive: Path, out: Path) -> None:
    with _extra("training"):
        from dartide_training.zero_ad.library import convert
    convert(archive, out)


def _parted(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for `write`, and the request fields as a request spells them."""
    where = {name: options.pop(name) for name in _WHERE if name in options}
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


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise DartideError(
            f"this command needs the {name} extra ({error.name} is missing): "
            f'run `pip install ".[{name}]"` in a copy of the repository'
        ) from None
