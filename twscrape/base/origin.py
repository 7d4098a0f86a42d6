"""Says which piece of work an output came from, so that a resumable job can tie the two together."""

from contextvars import ContextVar
from typing import Any

START = "start()"

# The scheduled request whose outputs are being handled, START, or None.
origin: ContextVar[Any] = ContextVar("origin", default=None)
