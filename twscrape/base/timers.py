"""Stopping timers that may never have started, or have ended already, which Twisted takes for an error."""

from twisted.internet.interfaces import IDelayedCall
from twisted.internet.task import LoopingCall


def cancel_timer(timer: IDelayedCall | None) -> None:
    if timer is not None and timer.active():
        timer.cancel()


def stop_timer(loop: LoopingCall | None) -> None:
    if loop is not None and loop.running:
        loop.stop()
