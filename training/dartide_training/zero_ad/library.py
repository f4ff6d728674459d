"""`dartide convert-0ad`: the game's `public.zip` in, a library out."""

import tempfile
import tomllib
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel
from tqdm import tqdm

from dartide_core.spec.errors import DartideError
from dartide_training.zero_ad.archive import Archive
from dartide_training.zero_ad.creature import Entry, gather
from dartide_training.zero_ad.export import export

BODIES = Path(__file__).with_name("bodies.toml")


class Table(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1]
    credit: str
    bodies: dict[str, Entry]  # by "species/variant"


def convert(archive: Path, out: Path, bodies: Path = BODIES) -> None:
    """`out` appears only when whole."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DartideError(f"{out} already exists: convert into a new folder")
    table, out = Table.model_validate(tomllib.loads(bodies.read_text("utf-8"))), out.resolve()
    try:
        file = ZipFile(archive)
    except BadZipFile:
        raise DartideError(f"{archive} is not a ZIP file: give the game's public.zip") from None
    out.parent.mkdir(parents=True, exist_ok=True)
    with file, tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        art, partial = Archive(file), Path(scratch, "library")
        for name, entry in tqdm(table.bodies.items(), "convert"):
            path = partial / f"{name}.glb"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(export(art, gather(art, entry), path.stem, entry.height, table.credit))
        if out.exists():
            out.rmdir()
        partial.rename(out)
