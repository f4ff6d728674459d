"""What lets a batch resume: the salt of its random seeds, kept in the output folder."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

import filelock
from pydantic import BaseModel, ValidationError

from dartide_core.spec import DartideError, RequestError
from dartide_core.spec.files import write_atomically


class _Ticket(BaseModel):
    format: Literal[1] = 1
    salt: str


@contextmanager
def ticket(folder: Path, subject: str, lasting: bool, fresh: bool = False) -> Iterator[str]:
    """The salt that an earlier run for `subject` left in this folder, or a new one.

    A lasting ticket outlives its run, so that running again finds everything done. Any other is
    for one run, finished or resumed: the next, or one beside it, gets new animals.
    """
    path = folder / f".dartide-{hashlib.sha256(ascii(subject).encode()).hexdigest()[:16]}.json"
    lock, salt = path.with_suffix(".lock"), secrets.token_hex(16)
    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, new_folders)
        try:
            stack.enter_context(filelock.FileLock(lock, timeout=-1 if lasting else 0))
        except filelock.Timeout:
            yield salt
            return
        stack.callback(_try_to_remove, lock)
        earlier = path.read_bytes() if path.exists() else None
        if earlier is not None and not fresh:
            salt = _salt_in(earlier, path)
        else:
            write_atomically(path, _Ticket(salt=salt).model_dump_json().encode())
        try:
            yield salt
        except RequestError:  # Nothing was started, so the folder is left as it was found.
            if earlier is None:
                path.unlink()
            else:
                write_atomically(path, earlier)
            raise
        if not lasting:
            path.unlink()


def _salt_in(content: bytes, path: Path) -> str:
    try:
        return _Ticket.model_validate_json(content).salt
    except ValidationError:
        raise DartideError(f"{path} is damaged; --fresh starts again with new seeds") from None


def _try_to_remove(lock: Path) -> None:
    with suppress(OSError):  # Windows refuses while it is held, and filelock removes it there.
        lock.unlink()


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
