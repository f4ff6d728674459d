"""A job as one ZIP, sent while it is written. It unpacks to a folder like `dartide generate`'s."""

import io
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from redis import Redis

from dartide_common import jobs, keys
from dartide_core.spec import DartideError, Output
from dartide_core.spec.listing import LISTING_FILE, Entry, listing

Read = Callable[[int, Output], bytes]  # an animal's index and one of its files

FAILURES_FILE = "failures.jsonl"
_PAGE = 200


def archive(redis: Redis, job: jobs.Job, read: Read) -> Iterator[bytes]:
    """A fault breaks the stream off, so an archive that lacks an animal never looks whole."""
    outlet = _Outlet()
    when = datetime.fromtimestamp(job.ended_at or 0, UTC).timetuple()[:6]

    def member(name: str) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name, when)
        info.external_attr = 0o100644 << 16
        return info

    with zipfile.ZipFile(outlet, "w") as zip_file:
        for asset in jobs.assets(redis, job, 0, job.total):
            for output in asset.recipe.outputs():
                if output.file_name(asset.name) not in zip_file.NameToInfo:  # or asked for twice
                    for name, content, method in _files(
                        asset.name, output, read(asset.index, output)
                    ):
                        zip_file.writestr(member(name), content, method, compresslevel=1)
                    yield outlet.drain()
        texts = {LISTING_FILE: listing(_entries(redis, job))}
        if job.failed:
            texts[FAILURES_FILE] = _failures(redis, job)
        for name, pieces in texts.items():
            info = member(name)
            info.compress_type = zipfile.ZIP_DEFLATED
            with zip_file.open(info, "w") as file:
                file.writelines(pieces)
        if jobs.find(redis, job.id) is None:
            raise DartideError(f"job {job.id} was deleted while its archive was sent")
    yield outlet.drain()


def _files(name: str, output: Output, content: bytes) -> Iterator[tuple[str, bytes, int]]:
    """Each with its method of compression. An OBJ is stored as a ZIP of three."""
    if output.format != "obj":
        yield output.file_name(name), content, zipfile.ZIP_STORED
        return
    with zipfile.ZipFile(io.BytesIO(content)) as three:
        for inner in three.namelist():
            yield inner, three.read(inner), zipfile.ZIP_DEFLATED


def _entries(redis: Redis, job: jobs.Job) -> Iterable[str]:
    listed = set()
    for asset in jobs.assets(redis, job, 0, job.total):
        files = {output.key: output.file_name(asset.name) for output in asset.recipe.outputs()}
        if (key := "/".join(files.values())) not in listed:
            listed.add(key)
            entry = asset.model_copy(update={"files": files})
            yield entry.model_dump_json(include=set(Entry.model_fields))


def _failures(redis: Redis, job: jobs.Job) -> Iterator[bytes]:
    for offset in range(0, job.total, _PAGE):
        for row in jobs.rows(redis, keys.failures(job.id), offset, _PAGE):
            yield row + b"\n"


class _Outlet(io.BytesIO):
    """The unsent end of a file. Since it can seek there, each member's header gets its size."""

    _sent = 0

    def tell(self) -> int:
        return self._sent + super().tell()

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        return self._sent + super().seek(position - self._sent, whence)

    def drain(self) -> bytes:
        unsent = self.getvalue()
        super().seek(0)
        self.truncate(0)
        self._sent += len(unsent)
        return unsent
