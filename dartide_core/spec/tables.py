"""Requests in a spreadsheet's CSV, and values that people type."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from dartide_core.spec.batch import Row
from dartide_core.spec.errors import RequestError, quoted
from dartide_core.spec.fields import CLIPS

_GROUPED_DIGITS = re.compile(r"\d{1,3}([,.'\u2019\s]\d{3})+")
_NOTES = re.compile(r"#.*|(note|comment|remark|description)s?", re.DOTALL)
_LIST_WORDS: dict[str, dict[str, object]] = {
    "formats": {},
    "morphs": {"none": ()},
    "clips": {"none": (), "all": CLIPS},
    "lods": {"true": True, "yes": True, "false": False, "no": False, "none": False},
}


def table_rows(text: str) -> Iterator[Row]:
    """The header is the first row with a `species` cell. Titles may stand above it."""
    # The right delimiter is the one that splits the header into the most columns.
    tables = [_from_header(text, delimiter) for delimiter in ",;\t|"]
    heads = [(next(table, (0, [])), table) for table in tables]
    (number, header), rows = max(heads, key=lambda head: len(head[0][1]))
    if not header:
        raise RequestError('no header row has a "species" column')
    columns = list(map(_column, header))
    for column, times in Counter(filter(None, columns)).items():
        if times > 1 and not _NOTES.fullmatch(column):
            raise RequestError(f"the field {quoted(column)} is given twice", place=f"row {number}")
    for number, cells in rows:
        if any(cells) and list(map(_column, cells)) != columns:
            try:
                yield f"row {number}", _request(columns, cells)
            except RequestError as error:
                raise error.at(f"row {number}") from None


def _from_header(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    number, found = 0, False
    try:
        for number, row in enumerate(reader, 1):
            cells = [cell.strip() for cell in row]
            if found := found or "species" in map(str.casefold, cells):
                yield number, cells
    except csv.Error:
        if found:
            place = f"row {number + 1}"
            raise RequestError("a cell never ends; is a quote left open?", place=place) from None


def _column(cell: str) -> str:
    """`Texture size` is `texture_size`. A direction's name is left as it is."""
    group, dot, field = (part.strip() for part in cell.casefold().partition("."))
    return re.sub(r"[\s-]+", "_", group) + dot + field


def _request(columns: list[str], cells: list[str]) -> dict[str, Any]:
    request: dict[str, Any] = {}
    for index, cell in enumerate(cells):
        if not cell:
            continue
        if index >= len(columns) or not columns[index]:
            raise RequestError(f"{quoted(cell)} stands in column {index + 1}, which has no name")
        if _NOTES.fullmatch(column := columns[index]):
            continue
        if column == "name" and re.search(r"[\r\n]", cell):  # It would swallow the rows below.
            raise RequestError(f"{quoted(cell)} runs over lines; is a quote left open?", column)
        put(request, column, cell)
    return request


def put(request: dict[str, Any], column: str, cell: str) -> None:
    """Set a dotted field, such as `toward.texture.seed`, from its text."""
    *groups, field = column.split(".", 1 if column.startswith("edits.") else 2)
    for group in groups:
        request = request.setdefault(group, {})
        if not isinstance(request, dict):
            raise RequestError(f"{quoted(group)} is given both whole and in parts")
    if isinstance(request.get(field), dict):
        raise RequestError(f"{quoted(field)} is given both whole and in parts")
    request[field] = typed_value(column, cell)


def typed_value(column: str, cell: str) -> object:
    """A cell or an option as a request spells it. A field's range tells decimals from groups."""
    field = column.rpartition(".")[2]
    if column.startswith("edits.") or field in ("mix", "guidance", "height"):
        return cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if field in _LIST_WORDS:
        return _LIST_WORDS[field].get(cell.casefold(), re.findall(r"[^\s,;/|+]+", cell) or [cell])
    if field in ("triangles", "texture_size") and _GROUPED_DIGITS.fullmatch(cell):
        return re.sub(r"\D", "", cell)
    if field not in ("seed", "own_seed", "count", "steps"):
        return cell
    if re.fullmatch(r"[1-9]\d{0,2}[,.]000", cell):
        choices = f"{cell[:-4]} or {cell[:-4]}000"
        raise RequestError(f"{quoted(cell)} could be {choices}; write plain digits", column)
    if _GROUPED_DIGITS.fullmatch(cell) and not cell.startswith("0"):
        return re.sub(r"\D", "", cell)
    return cell.replace(",", ".")
