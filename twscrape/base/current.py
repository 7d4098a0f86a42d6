"""Says which piece of work an output came from, so that a resumable job can tie the two together."""

from contextvars import ContextVar

START = "start()"

# The scheduled request whose outputs are being handled, the work of a start item, START, or None.
current_request: ContextVar[object] = ContextVar("current_request", default=None)
