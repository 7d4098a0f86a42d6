"""Periodic calls on a crawler's own clock."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from twisted.internet.task import LoopingCall


def repeat(reactor: Any, seconds: float, call: Callable[[], Any], *, now: bool) -> LoopingCall:
    loop = LoopingCall(call)
    loop.clock = reactor
    loop.start(seconds, now=now)
    return loop


def stop(loop: LoopingCall | None) -> None:
    if loop and loop.running:
        loop.stop()
