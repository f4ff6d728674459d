"""Telling a caller that a job has ended, signed as the Standard Webhooks specification says."""

import asyncio
import json
import logging
from datetime import UTC, datetime

import httpx
from fastapi.concurrency import run_in_threadpool
from standardwebhooks import Webhook

from dartide_api.backend import Backend
from dartide_common import jobs, keys, scripts
from dartide_common.logs import about
from dartide_common.settings import Settings
from dartide_core.spec import RequestError
from dartide_core.spec.answers import WebhookStatus
from dartide_core.spec.errors import quoted

PAUSES = (1, 5, 30, 120, 600, 3600, 4 * 3600, 12 * 3600)  # seconds between attempts
_TIMEOUT_SECONDS = 10
_AT_ONCE = 50
_PORTS = {"http": 80, "https": 443}

log = logging.getLogger(__name__)


def check_address(address: str, settings: Settings) -> httpx.URL:
    """Judged by the parser that will call it. A host listed without a port has its scheme's."""
    if not settings.webhook_hosts:
        reason = "this server sends none; its operator can list hosts in DARTIDE_WEBHOOK_HOSTS"
        raise RequestError(reason, "webhook")
    try:
        url = httpx.URL(address)
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if url.scheme not in _PORTS or not url.raw_host:
        raise RequestError(f"should be an http or https address (got {quoted(address)})", "webhook")
    host = f"[{url.host}]" if b":" in url.raw_host else url.raw_host.decode()
    port = _PORTS[url.scheme] if url.port is None else url.port
    spellings = {f"{host}:{port}", host} if port == _PORTS[url.scheme] else {f"{host}:{port}"}
    if spellings.isdisjoint(settings.webhook_hosts):
        named = quoted(f"{host}:{port}")
        raise RequestError(f"{named} is not in the server's DARTIDE_WEBHOOK_HOSTS", "webhook")
    return url


async def send_due(backend: Backend) -> None:
    """Each is claimed for a while, so that another process sends it if this one dies."""
    claim = backend.redis, keys.WEBHOOKS, _AT_ONCE, 1.5 * _TIMEOUT_SECONDS
    while due := await run_in_threadpool(jobs.claim, *claim):
        client = await run_in_threadpool(httpx.AsyncClient, trust_env=False, timeout=None)
        async with client:  # It follows no redirect, which could lead to a host not listed.
            await asyncio.gather(*(_attempt(backend, client, job_id) for job_id in due))


async def _attempt(backend: Backend, client: httpx.AsyncClient, job_id: str) -> None:
    status: WebhookStatus = "abandoned"
    pause = 0
    if job := await run_in_threadpool(jobs.find, backend.redis, job_id):
        fault = await _post(client, job, backend.settings)
        if fault is None:
            status = "delivered"
        elif job.webhook_attempts < len(PAUSES):
            status, pause = "pending", PAUSES[job.webhook_attempts]
        level = logging.WARNING if fault else logging.INFO
        log.log(level, "Webhook %s (%s)", status, fault or "accepted", extra=about(job_id))
    await run_in_threadpool(scripts.run, backend.redis, scripts.REPORT, job_id, status, pause)


async def _post(client: httpx.AsyncClient, job: jobs.Job, settings: Settings) -> str | None:
    """What went wrong, if anything did."""
    summary = job.summary().model_dump(mode="json")
    body = json.dumps({"type": "job.ended", "timestamp": summary["ended_at"], "data": summary})
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": job.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(settings.webhook_secret or "").sign(job.id, now, body),
    }
    try:
        url = check_address(job.webhook_url or "", settings)  # The list may have changed.
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            client.stream("POST", url, content=body, headers=headers) as answer,
        ):
            return None if answer.is_success else f"status {answer.status_code}"
    except (httpx.HTTPError, TimeoutError, RequestError) as error:
        return type(error).__name__
