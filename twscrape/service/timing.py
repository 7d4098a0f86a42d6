"""When a spider runs: at an interval, or by a cron expression in a time zone. Times are seconds since the epoch."""

import math
import re
from datetime import datetime, timezone
from typing import Protocol
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from twscrape.exceptions import ConfigurationError

_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_MAX_SECONDS = 3660 * 86400
_CRON_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Timing(Protocol):
    def first(self, now: float, /) -> float | None:
        """The first run of a service that starts now."""

    def after(self, start: float) -> float | None:
        """The run that follows one which began then."""


class Once:
    def first(self, now: float) -> float:
        return now

    def after(self, start: float) -> None:
        return None

    def __str__(self) -> str:
        return "once"


class OnRequest:
    def after(self, start: float) -> None:
        return None

    first = after

    def __str__(self) -> str:
        return "on request"


class Every:
    def __init__(self, interval: object) -> None:
        self._seconds = seconds_in(interval, "The interval")

    def first(self, now: float) -> float:
        return now

    def after(self, start: float) -> float:
        return start + self._seconds

    def __str__(self) -> str:
        return f"every {in_words(self._seconds)}"


class Cron:
    """Treats a change of the clocks as Debian's cron does."""

    def __init__(self, expression: object, zone: object = None) -> None:
        self._text = " ".join(str(expression).split())
        self._fields = _CRON_WORDS.get(self._text.lower(), self._text)
        try:
            self._zone = timezone.utc if zone in (None, "", "UTC") else ZoneInfo(str(zone))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            advice = "Name one such as Europe/Paris. A system that has none needs: pip install tzdata"
            raise ConfigurationError(f"There is no time zone {zone!r}. {advice}") from None
        try:
            # Programs disagree on whether a sixth field is seconds or years.
            if len(self._fields.split()) != 5:
                raise CronSimError("it needs five fields: minute, hour, day, month and weekday")
            next(CronSim(self._fields, datetime.now(self._zone)))
        except (CronSimError, StopIteration) as error:
            problem = str(error) or "no such day comes"
            raise ConfigurationError(f"Cannot use the cron expression {self._text!r}: {problem}") from None

    def after(self, start: float) -> float | None:
        times = (each.timestamp() for each in CronSim(self._fields, datetime.fromtimestamp(start, self._zone)))
        # From the second pass of a repeated hour, the library may give a time in the first.
        return next((time for time in times if time > start), None)

    first = after

    def __str__(self) -> str:
        return f"{self._text} ({self._zone})"


def seconds_in(duration: object, what: str) -> float:
    """Reads a number of seconds, or text such as ``15m``."""
    seconds = duration if isinstance(duration, (int, float)) and not isinstance(duration, bool) else 0
    if match := isinstance(duration, str) and re.fullmatch(r"\s*(\d*\.?\d+) ?([smhd]?)\s*", duration):
        seconds = float(match[1]) * _SECONDS_IN.get(match[2], 1)
    if not seconds > 0:
        raise ConfigurationError(f"{what} must be more than 0 seconds, such as 90, 15m, 6h or 1d, not {duration!r}")
    return min(seconds, _MAX_SECONDS)


def in_words(seconds: float) -> str:
    unit = next((unit for unit, length in _SECONDS_IN.items() if not math.fmod(seconds, length)), "s")
    return f"{seconds / _SECONDS_IN[unit]:g}{unit}"
