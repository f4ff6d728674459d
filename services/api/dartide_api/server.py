"""Running the application."""

import gc
import logging
import socket
import sys
from contextlib import suppress

import uvicorn
from redis import Redis, ResponseError

from dartide_api.app import create_app
from dartide_api.backend import Backend
from dartide_api.guard import LOOPBACK
from dartide_api.watcher import Watcher
from dartide_common.connection import connect
from dartide_common.logs import start_logging
from dartide_common.queue import Queue
from dartide_common.settings import Settings
from dartide_common.store import open_store
from dartide_core.spec import CoatSizes, DartideError, Manifest, read_manifest

_DRAIN_SECONDS = 10  # for downloads under way

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM."""
    start_logging(settings)
    manifest = read_manifest(settings.model)
    with listen(settings) as listener:
        server = Server(settings, manifest)
        shorten_pauses()
        server.run([listener])


def shorten_pauses() -> None:
    """Keep this process answering while one of its threads checks a large batch."""
    sys.setswitchinterval(0.0005)  # An answer needs the GIL many times, and waits this for each.
    gc.freeze()  # A collection stops every thread, and need not walk what start-up made.


def listen(settings: Settings) -> socket.socket:
    host, port = settings.host.strip("[]"), settings.port
    if not (settings.api_keys or LOOPBACK.fullmatch(host)):
        raise DartideError(
            f"anyone who can reach {host} could use this server; set DARTIDE_API_KEYS, "
            "or listen on 127.0.0.1"
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        advice = "try another --port or --host"
        raise DartideError(f"cannot listen on port {port} of {host}: {reason}; {advice}") from None
    # asyncio leaves this unset on a socket it is handed, which delays each answer by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warn_if_forgetful(redis: Redis) -> None:
    """It is no error: a hosted Redis may keep its data by other means, or refuse to say."""
    with suppress(ResponseError):
        info = redis.info()
        if not info.get("aof_enabled") or info.get("maxmemory_policy", "").startswith("allkeys"):
            log.warning("This Redis can lose jobs: set appendonly yes, maxmemory-policy noeviction")


class Server(uvicorn.Server):
    def __init__(self, settings: Settings, manifest: Manifest) -> None:
        self.queue = Queue(connect(settings, retries=2), manifest.whole_id)
        _warn_if_forgetful(self.queue.redis)
        self._watcher = Watcher(str(settings.redis_url))
        sizes, store = CoatSizes.read(settings.model, settings.esrgan), open_store(settings)
        app = create_app(Backend(settings, manifest, sizes, self.queue, store, self._watcher))
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="warning",
            ws="none",
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or []:
            host, port, *_ = listener.getsockname()
            address = f"[{host}]" if ":" in host else host
            log.info("Listening on http://%s:%d (the API is at /docs)", address, port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._watcher.close()
        await super().shutdown(sockets)
