"""Log lines. One about a job gives its id as the field `job`."""

import logging
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from dartide_common.settings import Settings


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    if settings.log_format == "json":
        names = {"levelname": "level", "name": "logger"}
        fields = "%(levelname)s %(name)s %(process)s %(message)s"
        handler.setFormatter(JsonFormatter(fields, rename_fields=names, timestamp=True))
    else:
        line = "%(asctime)s %(levelname)s %(message)s job=%(job)s"
        handler.setFormatter(_Text(line, defaults={"job": ""}))
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler], force=True)
    logging.getLogger("httpx").setLevel(logging.WARNING)  # A webhook's address may hold a secret.


def about(job_id: str, **fields: object) -> dict[str, Any]:
    """A log call's `extra`."""
    return {"job": job_id, **fields}


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return super().formatMessage(record).removesuffix(" job=")
