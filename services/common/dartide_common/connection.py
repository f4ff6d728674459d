"""Connecting to Redis."""

import socket

from redis import Redis, RedisError
from redis.backoff import ExponentialBackoff
from redis.retry import Retry

from dartide_common.settings import Settings
from dartide_core.spec import DartideError


def connect(settings: Settings, retries: int) -> Redis:
    """A client that has answered once. Each retry of a later command waits up to a second."""
    if settings.redis_url is None:
        raise DartideError("set DARTIDE_REDIS_URL, or run `dartide serve`, which starts a Redis")
    try:
        with Redis.from_url(settings.redis_url, socket_connect_timeout=5) as probe:
            probe.ping()
    except (RedisError, ValueError) as error:
        raise DartideError(f"cannot use the Redis at DARTIDE_REDIS_URL: {error}") from None
    retry = Retry(ExponentialBackoff(cap=1, base=0.05), retries)
    return Redis.from_url(settings.redis_url, retry=retry)


def now(redis: Redis) -> float:
    """The one clock that every process follows."""
    seconds, microseconds = redis.time()
    return seconds + microseconds / 1e6


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"
