"""Where finished files are kept: a folder that every process shares, or an S3 bucket."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from obstore.exceptions import BaseError
from obstore.store import S3Store

from dartide_common.settings import Settings
from dartide_core.spec import DartideError
from dartide_core.spec.files import write_atomically


class StoreError(DartideError):
    """The store cannot be used just now."""


class StoreFull(StoreError):
    pass


class Store(Protocol):
    """A file is whole or absent, and safe from a loss of power once `put` returns."""

    def put(self, job_id: str, name: str, content: bytes) -> None: ...
    def get(self, job_id: str, name: str) -> bytes | None: ...
    def remove(self, job_id: str) -> None: ...
    def free_bytes(self) -> int | None: ...
    def check_room(self) -> None: ...


def open_store(settings: Settings) -> Store:
    if settings.s3_url:
        return Bucket(settings.s3_url)
    return Folder(settings.data / "files", settings.reserve_mb * 10**6)


class Folder:
    """`reserve` bytes of the disk are left free, so that Redis can still write its own data."""

    def __init__(self, root: Path, reserve: int) -> None:
        self._root, self._reserve = root, reserve
        root.mkdir(parents=True, exist_ok=True)

    def put(self, job_id: str, name: str, content: bytes) -> None:
        self.check_room()
        path = self._root / job_id / name
        with _as_store_error():
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, content)
            for written in (path, path.parent):
                descriptor = os.open(written, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def get(self, job_id: str, name: str) -> bytes | None:
        with _as_store_error(), suppress(FileNotFoundError):
            return (self._root / job_id / name).read_bytes()
        return None

    def remove(self, job_id: str) -> None:
        with _as_store_error(), suppress(FileNotFoundError):
            shutil.rmtree(self._root / job_id)

    def free_bytes(self) -> int:
        with _as_store_error():
            self._root.mkdir(parents=True, exist_ok=True)
            return shutil.disk_usage(self._root).free

    def check_room(self) -> None:
        if (free := self.free_bytes()) < self._reserve:
            raise StoreFull(
                f"the server's disk is full ({free // 10**6} MB free, and "
                f"{self._reserve // 10**6} MB are kept in reserve); delete jobs or free some space"
            )


class Bucket:
    """The endpoint, region and credentials come from the usual AWS_* variables."""

    def __init__(self, url: str) -> None:
        try:
            self._s3 = S3Store.from_url(
                url,
                client_options={"allow_http": True},  # if the operator's endpoint says http://
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
            )
            self._s3.list_with_delimiter("probe")
        except (BaseError, OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise DartideError(f"cannot use the bucket at DARTIDE_S3_URL: {reason}") from None

    def put(self, job_id: str, name: str, content: bytes) -> None:
        with _as_store_error():
            # The parts of a multipart upload would outlive a killed worker.
            self._s3.put(f"{job_id}/{name}", content, use_multipart=False)

    def get(self, job_id: str, name: str) -> bytes | None:
        with _as_store_error(), suppress(FileNotFoundError):
            return bytes(self._s3.get(f"{job_id}/{name}").bytes())
        return None

    def remove(self, job_id: str) -> None:
        with _as_store_error():
            for found in self._s3.list(job_id, chunk_size=1000):
                self._s3.delete([file["path"] for file in found])

    def free_bytes(self) -> None:
        return None

    def check_room(self) -> None:
        """A bucket states no size."""


@contextmanager
def _as_store_error() -> Iterator[None]:
    """The message reaches callers of the API, so it names no path or address."""
    try:
        yield
    except (BaseError, OSError) as error:
        reason = getattr(error, "strerror", None) or type(error).__name__
        raise StoreError(f"the store of files cannot be used ({reason})") from error
