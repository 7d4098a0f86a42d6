"""PyDispatcher's global ``connect``, through which older code listens to every crawl."""

import inspect
import typing
from collections.abc import Callable
from functools import wraps
from weakref import WeakMethod, ref

from twscrape import signals
from twscrape.base.hooks import Hook
from twscrape.base.signalmanager import SignalManager


class _Any:
    """Every signal, or every sender. Known by this name, which PyDispatcher's own has too."""


Any = _Any()
Anonymous = object()

_global_receivers: list[tuple[Hook, object]] = []
_other_senders: dict[int, SignalManager] = {}
_weak_relays: dict["ref[Hook]", Hook] = {}


def connect(receiver: Hook, signal: object = Any, sender: object = Any, weak: bool = True) -> None:
    if weak and _can_be_weak(receiver):
        receiver = _weak_relays.get(_reference_to(receiver)) or _new_weak_relay(receiver)
    for each in _meant_by(signal):
        _manager_of(sender).connect(receiver, each)


def disconnect(receiver: Hook, signal: object = Any, sender: object = Any, weak: bool = True) -> None:
    if weak and _can_be_weak(receiver):
        receiver = _weak_relays.get(_reference_to(receiver), receiver)
    for each in _meant_by(signal):
        _manager_of(sender).disconnect(receiver, each)


def send(signal: object = Any, sender: object = Anonymous, **named: object) -> list[tuple[Hook, object]]:
    """Unlike a crawl's own sending, this lets a receiver's exception through."""
    channel = known_manager(sender).channel(signal).by_keyword({"sender": sender, **named})
    return [(receiver, call()) for receiver, call, _ in channel.receivers]


def known_manager(sender: object) -> SignalManager:
    """The manager that holds everyone who listens to this sender."""
    return _manager_of(sender) if _is_crawler(sender) else _other_senders.get(id(sender), _everyone)


def listen_to(real: typing.Any) -> None:
    """Copies the connections made through the real PyDispatcher, which goes on working as well."""
    real.connect = _followed_by(real.connect, connect)
    real.disconnect = _followed_by(real.disconnect, disconnect)


def _adopt(manager: SignalManager) -> None:
    """Older code listens to every crawl, present and future, through ``SignalManager(dispatcher.Any)``."""
    if _is_any(manager.sender):
        vars(manager).update(connect=_connect_everywhere, disconnect=_disconnect_everywhere)
    for receiver, signal in _global_receivers:
        manager.channel(signal).connect(receiver)


def _connect_everywhere(receiver: Hook, signal: object, **kwargs: object) -> None:
    _global_receivers.append((receiver, signal))
    for manager in SignalManager.instances:
        manager.channel(signal).connect(receiver)


def _disconnect_everywhere(receiver: Hook, signal: object, **kwargs: object) -> None:
    _global_receivers[:] = [pair for pair in _global_receivers if pair != (receiver, signal)]
    for manager in SignalManager.instances:
        manager.channel(signal).disconnect(receiver)


def _followed_by(theirs: Hook, ours: Hook) -> Hook:
    @wraps(theirs)
    def both(*args: object, **kwargs: object) -> None:
        theirs(*args, **kwargs)
        ours(*args, **kwargs)

    return both


def _is_any(value: object) -> bool:
    return type(value).__name__ == _Any.__name__


def _is_crawler(sender: object) -> bool:
    return isinstance(getattr(sender, "signals", None), SignalManager)


def _meant_by(signal: object) -> list[object]:
    return [each for each in vars(signals).values() if hasattr(each, "arguments")] if _is_any(signal) else [signal]


def _manager_of(sender: typing.Any) -> SignalManager:
    if _is_any(sender):
        return _everyone
    if _is_crawler(sender):
        return sender.signals  # type: ignore[no-any-return]
    if id(sender) not in _other_senders:
        _other_senders[id(sender)] = SignalManager(sender)
    return _other_senders[id(sender)]


def _can_be_weak(receiver: Hook) -> bool:
    return inspect.ismethod(receiver) or inspect.isfunction(receiver)


def _reference_to(receiver: Hook, on_death: typing.Any = None) -> "ref[Hook]":
    return (WeakMethod if inspect.ismethod(receiver) else ref)(receiver, on_death)


def _new_weak_relay(receiver: Hook) -> Hook:
    """A spider's method, or a local function, must not outlive its crawl and hear the later ones."""
    reference = _reference_to(receiver, _forget)

    def relay(*args: object, **kwargs: object) -> object:
        alive: Callable[..., object] | None = reference()
        return alive and alive(*args, **kwargs)

    relay.__signature__ = inspect.signature(receiver)  # type: ignore[attr-defined]
    relay.__qualname__ = receiver.__qualname__
    _weak_relays[reference] = relay
    return relay


def _forget(reference: "ref[Hook]") -> None:
    disconnect(_weak_relays.pop(reference), weak=False)


SignalManager.on_create.append(_adopt)
_everyone = SignalManager(Any)
