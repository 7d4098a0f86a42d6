"""Which results of a download may mean that the host is in trouble: those that would be retried."""

from typing import NamedTuple

from twisted.internet.error import ConnectionRefusedError
from twisted.python.failure import Failure

from twscrape.base.loading import load_object
from twscrape.base.settings import BaseSettings
from twscrape.downloader.middlewares.retry import wait_asked_for
from twscrape.http import Request, Response


class Fault(NamedTuple):
    name: str
    status: int = 0
    #: The seconds of its ``Retry-After``.
    asked: float = 0
    is_refusal: bool = False


class Faults:
    """Reads the retry settings as the retry middleware does."""

    def __init__(self, settings: BaseSettings) -> None:
        self._settings = settings
        self.statuses = frozenset(int(code) for code in settings.getlist("RETRY_HTTP_CODES"))
        self._errors = tuple(load_object(each) for each in settings.getlist("RETRY_EXCEPTIONS"))

    def of(self, result: object) -> Fault | None:
        if isinstance(result, Response) and result.status in self.statuses:
            return Fault(f"status {result.status}", result.status, wait_asked_for(result, self._settings))
        error = result.value if isinstance(result, Failure) else None
        if isinstance(error, self._errors) and not getattr(error, "permanent", False):
            return Fault(type(error).__name__, is_refusal=isinstance(error, ConnectionRefusedError))
        return None

    def retries_allowed(self, request: Request) -> int:
        if request.meta.get("dont_retry"):
            return 0
        own: int | None = request.meta.get("max_retry_times")
        return self._settings.getint("RETRY_TIMES") if own is None else own
