"""What requests need beside their fields, read from where the user keeps it."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from dartide_core.gltf.extras import read_extras
from dartide_core.spec import RequestError, limits

File = str | PathLike[str]


def inputs_of(holders: Iterable[object]) -> dict[str, bytes]:
    """By hash, all that these GLB files and animals hold. Other files and recipes hold none."""
    inputs: dict[str, bytes] = {}
    for holder in [holders] if isinstance(holders, str | PathLike) else holders:
        if not isinstance(holder, str | PathLike):
            inputs |= getattr(holder, "inputs", {})
        elif Path(holder).suffix.lower() == ".glb":
            with Path(holder).open("rb") as file:
                try:
                    inputs |= read_extras(file)[1]
                except ValueError as error:
                    raise RequestError(f"{holder} {error}", "input") from None
    return inputs


def read_upload(source: File | bytes, field: str) -> bytes:
    """A picture, a mask or a mesh. Raises RequestError."""
    if not isinstance(source, bytes):
        with Path(source).open("rb") as file:
            source = file.read(limits.MAX_UPLOAD_BYTES + 1)
    if len(source) > limits.MAX_UPLOAD_BYTES:
        raise RequestError(f"is over {limits.MAX_UPLOAD_BYTES >> 20} MiB; save it smaller", field)
    return source
