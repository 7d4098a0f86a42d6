"""Looks at a user's hook once, and returns the cheapest callable that runs it correctly.

Only this and ``legacy`` know about old and new signatures.
"""

import dis
import inspect
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import lru_cache
from inspect import Parameter
from itertools import pairwise
from operator import itemgetter
from types import CodeType, FunctionType, MethodType
from typing import Any

Hook = Callable[..., Any]
Picker = Callable[[tuple[object, ...]], tuple[object, ...]]

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_AWAITING_OPCODES = frozenset({"GET_AWAITABLE", "GET_ANEXT"})


def adapt_hook(method: Hook, names: Sequence[str], spider: object) -> Hook:
    """``with_arguments``, for a hook that may be a coroutine function."""
    return without_needless_task(method, with_arguments(method, names, spider))


def with_arguments(call: Hook, names: Sequence[str], spider: object) -> Hook:
    """A callable that takes the arguments ``names`` by position, and adds the spider if the hook wants it."""
    parameters = _parameters(_behind_bare_decorator(call))
    positional = [name for name, parameter in parameters.items() if parameter.kind in _POSITIONAL]
    if positional[: len(names)] != list(names) and parameters.keys() >= set(names):
        extra = {"spider": spider} if "spider" in parameters else {}
        return lambda *args: call(**dict(zip(names, args, strict=True)), **extra)
    if _finds_its_own_spider(call, parameters):
        return call
    if _takes_spider_next(parameters, positional[len(names) :]):
        return _with_last_argument(call, len(names), spider)
    if "spider" in parameters:
        return lambda *args: call(*args, spider=spider)
    return call


def adapt_receiver(receiver: Hook, names: Sequence[str], constants: dict[str, object]) -> tuple[Hook, Picker | None]:
    """A callable, and what picks its positional arguments from a signal's. None stands for all of them."""
    call = without_needless_task(receiver, receiver)
    wanted = accepted_names(receiver, [*names, *constants])
    in_order = [name for name, parameter in _parameters(receiver).items() if parameter.kind in _POSITIONAL]
    if set(in_order[: len(wanted)]) == set(wanted) <= set(names) and not _is_wrapped(receiver):
        return call, _picker([names.index(name) for name in in_order[: len(wanted)]], len(names))
    picks = [(name, index) for index, name in enumerate(names) if name in wanted]
    fixed = {name: value for name, value in constants.items() if name in wanted}
    return lambda *args: call(**{name: args[index] for name, index in picks}, **fixed), None


def accepted_names(receiver: Hook, offered: Sequence[str]) -> list[str]:
    parameters = _parameters(receiver)
    takes_any = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values())
    return [name for name in offered if takes_any or name in parameters]


def without_needless_task(function: Hook, call: Hook) -> Hook:
    """Makes a call to a coroutine function that contains no ``await`` a plain one, which needs no Task."""
    if not inspect.iscoroutinefunction(function) or can_suspend(getattr(function, "__code__", None)):
        return call
    return lambda *args, **kwargs: run_to_end(call(*args, **kwargs))


@lru_cache(maxsize=4096)
def can_suspend(code: CodeType | None) -> bool:
    if type(code) is not CodeType or not code.co_code or "current_task" in code.co_names:
        return True
    if not code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return True
    opcodes = {instruction.opname for instruction in dis.get_instructions(code)}
    # A function compiled by Cython has a code object with nothing in it.
    is_real = bool(opcodes & {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "YIELD_VALUE"})
    return not is_real or bool(opcodes & _AWAITING_OPCODES)


def run_to_end(step: Coroutine[object, None, object]) -> object:
    """The result of a coroutine that is known not to suspend."""
    try:
        step.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError(f"{step!r} suspended although it contains no await")


def _parameters(function: Hook) -> dict[str, Parameter]:
    """A wrapper's own if it names them all, for it may supply others itself. If not, those of what it wraps."""
    parameters: dict[str, Parameter] = {}
    for follow_wrapped in (False, True):
        with suppress(ValueError):
            parameters = dict(inspect.signature(function, follow_wrapped=follow_wrapped).parameters)
            if not _is_open_ended(parameters):
                break
    return parameters


def _is_open_ended(parameters: dict[str, Parameter]) -> bool:
    return any(each.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD) for each in parameters.values())


def _behind_bare_decorator(method: Hook) -> Hook:
    """A decorator without ``functools.wraps`` shows only ``*args``, but holds the real method in its closure."""
    if not isinstance(method, MethodType) or not _is_open_ended(_parameters(method)):
        return method
    for cell in getattr(method, "__closure__", None) or ():
        with suppress(ValueError):
            inner = cell.cell_contents
            if isinstance(inner, FunctionType) and getattr(method.__self__, inner.__name__, None) == method:
                return MethodType(inner, method.__self__)
    return method


def _is_wrapped(function: Hook) -> bool:
    """A decorator's wrapper may look its arguments up by keyword."""
    return hasattr(function, "__wrapped__")


def _finds_its_own_spider(method: Hook, parameters: dict[str, Parameter]) -> bool:
    """A built-in's optional ``spider`` is there for subclasses. Leaving it out saves a call on every hook."""
    is_built_in = type(getattr(method, "__self__", None)).__module__.startswith("twscrape.")
    return is_built_in and "spider" in parameters and parameters["spider"].default is None


def _takes_spider_next(parameters: dict[str, Parameter], remaining: list[str]) -> bool:
    if remaining:
        following = parameters[remaining[0]]
        return following.name.strip("_") in ("spider", "") or following.default is Parameter.empty
    return "spider" not in parameters and any(p.kind is Parameter.VAR_POSITIONAL for p in parameters.values())


def _with_last_argument(call: Hook, count: int, last: object) -> Hook:
    if count == 1:
        return lambda first: call(first, last)
    if count == 2:
        return lambda first, second: call(first, second, last)
    return lambda *args: call(*args, last)


def _picker(indexes: list[int], offered: int) -> Picker | None:
    if indexes == list(range(offered)):
        return None
    if len(indexes) > 1:
        return itemgetter(*indexes)
    return itemgetter(slice(indexes[0], indexes[0] + 1) if indexes else slice(0))


def returns_a_value(code: CodeType) -> bool:
    for before, instruction in pairwise(dis.get_instructions(code)):
        if instruction.opname == "RETURN_CONST" and instruction.argval is not None:
            return True
        if instruction.opname == "RETURN_VALUE" and (before.opname, before.argval) != ("LOAD_CONST", None):
            return True
    return False
