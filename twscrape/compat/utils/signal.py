"""Sending a crawl's signals without its manager, and handling the system's."""

import signal as system
from collections.abc import Callable

from twisted.internet.defer import Deferred

from twscrape.base.channel import Results
from twscrape.compat import dispatcher

signal_names = {int(number): number.name for number in system.Signals}


def send_catch_log(signal: object, sender: object = dispatcher.Anonymous, **named: object) -> Results:
    return dispatcher.known_manager(sender).send_catch_log(signal, sender=sender, **named)


def send_catch_log_deferred(
    signal: object, sender: object = dispatcher.Anonymous, **named: object
) -> Deferred[Results]:
    return dispatcher.known_manager(sender).send_catch_log_deferred(signal, sender=sender, **named)


async def send_catch_log_async(signal: object, sender: object = dispatcher.Anonymous, **named: object) -> Results:
    return await dispatcher.known_manager(sender).send_catch_log_async(signal, sender=sender, **named)


def disconnect_all(signal: object, sender: object = dispatcher.Any) -> None:
    manager = dispatcher.known_manager(sender)
    for receiver, *_ in manager.channel(signal).receivers:
        manager.disconnect(receiver, signal)


def install_shutdown_handlers(function: Callable[..., object], override_sigint: bool = True) -> None:
    system.signal(system.SIGTERM, function)
    if override_sigint or system.getsignal(system.SIGINT) is system.default_int_handler:
        system.signal(system.SIGINT, function)
