"""The service's settings, from options and DARTIDE_* variables."""

import base64
import binascii
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from dartide_core.spec import BUNDLED, DartideError, limits

PREFIX = "DARTIDE_"

_API_KEY = re.compile(r"([\w.-]+:)?[\w.~+/=-]{16,}", re.ASCII)
_HOST = re.compile(r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", re.IGNORECASE)


def _split(value: object) -> object:
    return re.findall(r"[^\s,]+", value) if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    """Those that may hold a secret are left out of the repr."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    data: Path = Path("dartide-data")
    model: Path = BUNDLED
    esrgan: Path | None = None
    redis_url: str | None = Field(default=None, repr=False)
    s3_url: str | None = Field(default=None, pattern=r"^s3://[^/]")
    api_keys: Words = Field(default=(), repr=False)
    rate_limit: int = Field(default=6000, ge=1)
    queue_limit: int = Field(default=10 * limits.MAX_BATCH, ge=1)
    reserve_mb: int = Field(default=256, ge=0)
    retention_seconds: float | None = Field(default=None, ge=1, allow_inf_nan=False)
    webhook_hosts: Words = ()
    webhook_secret: str | None = Field(default=None, repr=False)
    batch_size: int | None = Field(default=None, ge=1, le=1024)
    half: bool = True
    exporters: int = Field(default=0, ge=0, le=256)
    lease_seconds: float = Field(default=10, ge=1, le=3600)
    deadline_seconds: float = Field(default=600, ge=1, le=86400)
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["info", "warning", "error"] = "info"

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(_API_KEY.fullmatch, entries)):
            raise ValueError(
                "should list KEY or NAME:KEY, each key 16 or more letters and digits, "
                "as from `openssl rand -hex 24`"
            )
        if len({entry.rpartition(":")[2] for entry in entries}) < len(entries):
            raise ValueError("should list each key once")
        return entries

    @field_validator("webhook_hosts")
    @classmethod
    def _check_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(_HOST.fullmatch, hosts)):
            raise ValueError("should list HOST or HOST:PORT, with no scheme, path or wildcard")
        return tuple(host.lower() for host in hosts)

    @field_validator("webhook_secret")
    @classmethod
    def _check_secret(cls, secret: str | None) -> str | None:
        try:
            if secret is None or len(base64.b64decode(secret.removeprefix("whsec_"))) >= 24:
                return secret
        except binascii.Error:
            pass
        raise ValueError("should be 24 or more bytes in base64, as from `openssl rand -base64 32`")

    def environment(self) -> dict[str, str]:
        """The variables that give another process these settings."""
        return {
            f"{PREFIX}{name.upper()}": ",".join(value) if isinstance(value, tuple) else str(value)
            for name, value in self.model_dump(exclude_none=True).items()
        }


def read_settings(**options: Any) -> Settings:
    """Options that are not None override the environment. Raises DartideError."""
    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        source = f"--{name}" if options.get(name) is not None else f"{PREFIX}{name.upper()}"
        reason = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise DartideError(f"{source}: {reason}") from None
    if settings.webhook_hosts and not settings.webhook_secret:
        raise DartideError(f"{PREFIX}WEBHOOK_HOSTS needs {PREFIX}WEBHOOK_SECRET, to sign with")
    return settings
