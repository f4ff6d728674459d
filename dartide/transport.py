"""HTTP calls to the service that outlast a restart, a lost connection or a rate limit."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
import tenacity
from pydantic import BaseModel, ValidationError

from dartide_core.spec.answers import Error, ErrorBody
from dartide_core.spec.errors import DartideError, quoted

T = TypeVar("T")
Answer = TypeVar("Answer", bound=BaseModel)

_TEMPORARY = (429, 502, 503, 504)
_FIRST_CONTACT_SECONDS = 5  # A server that has never answered is more likely mistyped than down.
_SILENCE_SECONDS = 60  # beyond any `wait`
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.1, max=5)


class ServiceError(DartideError):
    """The service refused a call, or could not be reached, and then `status` is None."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        error: Error | None = None,
        field: str | None = None,
    ) -> None:
        super().__init__("".join(c if c.isprintable() else " " for c in message))
        self.status = status
        self.code = error.code if error else None
        self.field = error.field if error else field
        self.place = error.place if error else None


class _Temporary(ServiceError):
    retry_after = 0


class Transport:
    def __init__(self, url: str, api_key: str | None, patience: float) -> None:
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or (base.port or 0) > 65535:
            raise DartideError("the server's address should look like http://127.0.0.1:8000")
        if api_key and not re.fullmatch(r"[!-~]+", api_key):
            raise DartideError("an API key holds only ASCII letters, digits and punctuation")
        self.url = str(base.copy_with(userinfo=b"")).rstrip("/")  # safe to show
        self._patience, self._answered = patience, False
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            trust_env=base.host not in _LOOPBACK,  # A proxy's loopback is not ours.
        )

    def close(self) -> None:
        self._http.close()

    def ask(self, kind: type[Answer], method: str, path: str, **options: Any) -> Answer:
        return self.parse(kind, self.read(method, path, **options))

    def parse(self, kind: type[Answer], content: bytes | str) -> Answer:
        try:
            return kind.model_validate_json(content)
        except ValidationError:
            raise ServiceError(f"{self.url} does not answer as this version of DART-IDE") from None

    def read(self, method: str, path: str, **options: Any) -> bytes:
        def attempt() -> bytes:
            with self.stream(method, path, **options) as response:
                return response.read()

        return self.retrying(attempt)

    def retrying(self, attempt: Callable[[], T]) -> T:
        """`attempt` must be harmless to repeat."""

        def pause(state: tenacity.RetryCallState) -> float:
            error = state.outcome and state.outcome.exception()
            return _BACKOFF(state) + (error.retry_after if isinstance(error, _Temporary) else 0)

        def is_hopeless(state: tenacity.RetryCallState) -> bool:
            most = self._patience if self._answered else min(self._patience, _FIRST_CONTACT_SECONDS)
            return state.idle_for + state.upcoming_sleep > most or (
                state.attempt_number > 1 and (state.seconds_since_start or 0) > most
            )

        retry = tenacity.retry_if_exception_type(_Temporary)
        return tenacity.Retrying(retry=retry, wait=pause, stop=is_hopeless, reraise=True)(attempt)

    @contextmanager
    def stream(
        self, method: str, path: str, params: dict[str, Any] | None = None, **options: Any
    ) -> Iterator[httpx.Response]:
        """One attempt, whose answer is a success."""
        if not re.match(r"/(?!/)", path):  # The key goes to this server alone.
            raise ServiceError(f"{self.url} points to {quoted(path)}, which is not a path on it")
        given = {name: value for name, value in (params or {}).items() if value is not None}
        timeout = httpx.Timeout(_SILENCE_SECONDS + given.get("wait", 0), connect=10)
        try:
            with self._http.stream(
                method, path, params=given or None, timeout=timeout, **options
            ) as response:
                self._answered = True
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.RequestError as error:
            reason = str(error) or type(error).__name__
            raise _Temporary(f"cannot reach {self.url}: {reason}") from None

    def _refusal(self, response: httpx.Response) -> ServiceError:
        status = response.status_code
        try:
            error = ErrorBody.model_validate_json(response.read()).error
            message = error.message
        except ValidationError:  # A proxy, or another program.
            error, message = None, f"{self.url} answered {status} {response.reason_phrase}"
        if status == 401:
            message += "; set DARTIDE_API_KEY"
        if status not in _TEMPORARY:
            return ServiceError(message, status, error)
        temporary = _Temporary(message, status, error)
        if (seconds := response.headers.get("Retry-After", "")).isdecimal():
            temporary.retry_after = int(seconds)
        return temporary
