"""Requests as people save them: JSON, JSON Lines and a spreadsheet's CSV."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dartide_core.spec import limits
from dartide_core.spec.batch import Batch
from dartide_core.spec.batch import Row as Row
from dartide_core.spec.coats import CoatSizes
from dartide_core.spec.errors import RequestError, quoted
from dartide_core.spec.manifest import Manifest
from dartide_core.spec.recipe import Recipe
from dartide_core.spec.request import Request
from dartide_core.spec.tables import table_rows

RequestLike = str | Mapping[str, object] | Request | Recipe  # a string is a species

MEDIA_TYPES = {
    ".json": "application/json",
    ".jsonl": "application/jsonl",
    ".csv": "text/csv",
    ".ndjson": "application/x-ndjson",
    ".tsv": "text/tab-separated-values",
}


def resolve_rows(
    rows: Iterable[Row], manifest: Manifest, sizes: CoatSizes | None = None
) -> list[Recipe]:
    """The recipes of all rows, or a RequestError that names the first bad one."""
    return [order.recipe for order in Batch(rows, manifest, sizes)]


def rows_of(
    request: RequestLike | Iterable[RequestLike], fields: Mapping[str, object]
) -> list[Row]:
    """One request or several from Python, with `fields` set in each."""

    def plain(request: object) -> object:
        if isinstance(request, str):
            request = {"species": request}
        elif isinstance(request, Request | Recipe):
            request = request.model_dump()
        return {**request, **fields} if isinstance(request, Mapping) else request

    if isinstance(request, str | Mapping | Request | Recipe):
        return [("", plain(request))]
    return numbered(map(plain, request))


def read_file(path: Path) -> tuple[bytes, str]:
    """A request file's content and media type, for `read_body`. Raises RequestError."""
    if (media_type := MEDIA_TYPES.get(path.suffix.lower())) is None:
        raise RequestError(f"a request file's name should end in one of {', '.join(MEDIA_TYPES)}")
    with path.open("rb") as file:
        content = file.read(limits.MAX_REQUEST_FILE_BYTES + 1)
    if len(content) > limits.MAX_REQUEST_FILE_BYTES:
        raise RequestError(f"the file is over {limits.MAX_REQUEST_FILE_BYTES >> 20} MiB; split it")
    return content, media_type


def read_body(content: bytes, content_type: str | None) -> list[Row]:
    """The requests of a file or an HTTP body. Raises RequestError."""
    if content.startswith(b"PK\x03\x04"):
        raise RequestError("this is a workbook or an archive; save the sheet as CSV UTF-8")
    text = decode(content)
    if not (rows := list(_reader(content_type or "", text)(text)) if text.strip() else []):
        raise RequestError("the file holds no request")
    return rows


def _reader(content_type: str, text: str) -> Callable[[str], Iterable[Row]]:
    """The text decides what the type leaves open: `curl --data-binary` calls every file a form."""
    stated, start = content_type.partition(";")[0].strip().lower(), text.lstrip()[0]
    if stated in ("text/csv", "text/tab-separated-values"):
        return table_rows
    if stated in ("application/jsonl", "application/x-ndjson") and start != "[":
        return _json_lines_rows
    if re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text):
        return _json_lines_rows
    return _json_rows if stated == "application/json" or start in "{[" else table_rows


def decode(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise RequestError("the text is not UTF-8; save it as UTF-8") from None


def load_json(text: str, first_line: int = 1) -> Any:
    """Keys lose their letter case and surrounding spaces."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        reason = re.sub(r"( starting)? at$", "", error.msg)
        raise RequestError(f"not valid JSON: {reason}", place=place) from None
    except (RecursionError, ValueError):
        raise RequestError("the JSON is nested too deeply or has too long a number") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {name.strip().casefold(): value for name, value in pairs}
    if len(fields) < len(pairs):
        ((name, _),) = Counter(name.strip().casefold() for name, _ in pairs).most_common(1)
        raise RequestError(f"the field {quoted(name)} is given twice")
    return fields


def _json_rows(text: str) -> list[Row]:
    data = load_json(text)
    if isinstance(data, dict) and "requests" in data:
        if len(data) > 1 or not isinstance(data["requests"], list):
            raise RequestError("should be a list, with no other field beside it", "requests")
        data = data["requests"]
    return numbered(data) if isinstance(data, list) else [("", data)]


def numbered(requests: Iterable[object]) -> list[Row]:
    return [(f"request {number}", data) for number, data in enumerate(requests, 1)]


def _json_lines_rows(text: str) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            place = f"line {number}"
            try:
                yield place, load_json(line.rstrip(), number)
            except RequestError as error:
                raise error.at(error.place or place) from None
