"""Keeping a folder's `manifest.json`, at a cost for each animal that does not grow with the folder.

New entries are appended to a log, which joins the manifest when a run ends. A run that is killed
leaves its log to the next. The caller holds the folder's lock.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from dartide_core.spec import DartideError
from dartide_core.spec.files import replacing
from dartide_core.spec.listing import LISTING_FILE, LISTING_FORMAT, Entry, listing


class _Line(NamedTuple):
    name: str
    text: str


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._manifest, self._log = folder / LISTING_FILE, folder / ".dartide.log"

    def read(self) -> dict[str, str]:
        """Each Entry's JSON by name. Text takes a fifth of the memory of parsed entries."""
        entries = dict(self._listed()) if self._manifest.exists() else {}
        with suppress(FileNotFoundError), self._log.open("rb") as log:
            for line in log:
                with suppress(ValidationError):  # A kill or a full disk cut it short.
                    entries[Entry.model_validate_json(line).name] = line.decode().strip()
        return entries

    def append(self, entry: Entry) -> None:
        with self._log.open("ab") as log:  # The newline leads, to end any line that was cut short.
            log.write(f"\n{entry.model_dump_json()}".encode())

    def is_behind(self) -> bool:
        return self._log.exists()

    def settle(self) -> None:
        """Move the log into the manifest."""
        if self.is_behind():
            entries = self.read()
            with replacing(self._manifest) as file:
                file.writelines(listing(entries.values()))
            self._log.unlink()

    def _listed(self) -> list[_Line]:
        with suppress(ValueError, RecursionError):
            match json.loads(self._manifest.read_text("utf-8-sig"), object_hook=_as_line):
                case {"format": version, "animals": [*lines], **rest} if not rest:
                    if version == LISTING_FORMAT and all(isinstance(x, _Line) for x in lines):
                        return lines
        raise DartideError(
            f"{self._manifest} is not a list of animals that this version can extend; "
            "move it away, or write to another folder"
        )


def _as_line(fields: dict[str, Any]) -> object:
    if fields.keys() >= {"name", "recipe", "files"}:
        return _Line(str(fields["name"]), json.dumps(fields, separators=(",", ":")))
    return fields
