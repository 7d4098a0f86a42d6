"""Reading a date or a moment from text, or refusing to.

Every digit of the text must belong to one whole date, or to its time. Babel supplies the words, and
``zoneinfo`` the zones. The parsers of dateutil and dateparser are not used, because they guess: one
drops "CST" and reads "GMT+3" as -03:00, and the other takes "CST" for Chicago and 03/13/2024 for day-first.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from twscrape.pipelines.cleaning.calendar_words import MONTHS, WEEKDAYS
from twscrape.pipelines.cleaning.text import Unreadable, clean_text, folded, short

_WORD = r"[^\W\d_]+"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|er|o|°|-?го)?"
_MONTH = rf"(?<![^\W\d])(?P<name>{_WORD})"
_GAP = r"[ ,./-]*(?:(?:of|del?) )?"
_SHAPES = [
    re.compile(rf"(?<!\d){shape}(?!\d)")
    for shape in (
        r"(?P<y>\d{4})(?P<mark>[-/.]) ?(?P<m>\d\d?)(?P=mark) ?(?P<d>\d\d?)",
        r"(?P<y>\d{4}) ?[年년] ?(?P<m>\d\d?) ?[月월] ?(?P<d>\d\d?) ?[日号일]?",
        r"^(?P<y>19\d\d|20\d\d)(?P<m>\d\d)(?P<d>\d\d)$",
        r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<third>\d{4}|\d\d)",
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"{_MONTH}{_GAP}{_DAY}[ ,./-]+{_YEAR}",
        rf"{_MONTH} {_DAY} \| (?P<y>\d{{4}})",
        rf"(?P<y>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}",
    )
]
_TIME = re.compile(
    r"(?:(?P<lead>上午|下午|午前|午後|오전|오후) ?)?(?<![\d:+])(?P<hour>\d\d?)"
    r"(?:(?::|h|[時时点]|\.(?=\d\d ?(?:uhr|[ap]\.?m\b)))(?P<minute>\d\d)分?"
    r"(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?秒?)?|(?= ?(?:uhr|[ap]\.? ?m)\b))"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?| ?(?:uhr|uur|hrs|h)\b)?"
    r"(?: ?\(?(?:(?:utc|gmt) ?)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?![\d:])\)?)?"
)
_HALVES = {"上午": "a", "午前": "a", "오전": "a", "下午": "p", "午後": "p", "오후": "p"}
_UTC = frozenset({"z", "utc", "gmt", "ut"})
_JOINERS = frozenset("t at on um am a as las la le el alle ore il om op o v kl klo godz r в о г года".split())  # noqa: SIM905
_EAST_ASIAN_WEEKDAY = re.compile(r"(?:星期|周|週)[一二三四五六日天]|[月火水木金土日]曜日?|\([月火水木金土日]\)")


def parse_date(value: object, order: str | None = None) -> date:
    """The day as it is written, whatever time and zone follow it."""
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    text = _normalized(value)
    return _find_date(_TIME.sub("|", text), order)[0]


def parse_datetime(value: object, order: str | None = None, zone: tzinfo | None = None) -> datetime:
    """The moment in UTC, which stays right in the feeds and columns that have no room for a zone."""
    try:
        if isinstance(value, datetime):
            moment = value if value.tzinfo else _placed(value, set(), zone)
        else:
            moment = _read_moment(_normalized(str(value) if isinstance(value, date) else value), order, zone)
        return moment.astimezone(timezone.utc)
    except OverflowError:
        raise Unreadable("not_a_date") from None


def _normalized(value: object) -> str:
    return _EAST_ASIAN_WEEKDAY.sub(" ", folded(short(clean_text(value))).replace("−", "-"))


def _read_moment(text: str, order: str | None, zone: tzinfo | None) -> datetime:
    day, before, after = _find_date(_TIME.sub("|", text), order)
    clocks = list(_TIME.finditer(text))
    if len(clocks) != 1:
        raise Unreadable("several_times" if clocks else "no_time")
    clock = clocks[0]
    words = _words_about_time(before, after)
    moment = datetime.combine(day, _time(clock))
    return _with_offset(moment, clock, words) if clock["sign"] else _placed(moment, words, zone)


def _words_about_time(before: str, after: str) -> set[str]:
    """A label may say anything, but a word beside the time, which "|" marks, could be a zone or "in the evening"."""
    label, _, between = before.partition("|")
    words = set(re.findall(_WORD, f"{between} {after}")) - _JOINERS - WEEKDAYS
    words |= set(re.findall(r"\| ?\(?([a-z]{2})\)?$", after))  # PT is a zone, as well as a Polish Friday.
    words |= set(re.findall(r"([\u2e80-\ud7ff]+)\|", before))
    return words | _UTC.intersection(re.findall(_WORD, label))


def _find_date(text: str, order: str | None) -> tuple[date, str, str]:
    """Return the date, and the text on each side of it."""
    for shape in _SHAPES:
        for match in shape.finditer(text):
            name = match.groupdict().get("name")
            before, after = text[: match.start()], text[match.end() :]
            is_span = any(word in MONTHS for word in re.findall(rf"({_WORD}) ?[-–/] ?$", before))
            if (name is None or name in MONTHS) and not is_span and not re.search(r"\d", before + after):
                return _only_reading(match.groupdict(), order), before, after
    raise Unreadable("no_whole_date")


def _only_reading(parts: dict[str, str], order: str | None) -> date:
    dates = set()
    for year, month, day in _readings(parts, order):
        with suppress(ValueError):
            dates.add(date(_full_year(year), int(month), int(day)))
    if len(dates) != 1:
        raise Unreadable("ambiguous_date" if dates else "not_a_date")
    return dates.pop()


def _readings(parts: dict[str, str], order: str | None) -> Iterator[tuple[str, str | int, str]]:
    """Each year, month and day that the parts may stand for."""
    has_short_year = len(parts.get("y") or parts["third"]) == 2
    if has_short_year and not order:
        raise Unreadable("ambiguous_date")
    is_year_first = has_short_year and order == "YMD"
    if "m" in parts:
        yield parts["y"], parts["m"], parts["d"]
    elif "name" in parts:
        year, day = (parts["d"], parts["y"]) if is_year_first else (parts["y"], parts["d"])
        yield from ((year, month, day) for month in MONTHS[parts["name"]])
    elif is_year_first:
        yield parts["first"], parts["second"], parts["third"]
    else:
        if order in (None, "DMY"):
            yield parts["third"], parts["second"], parts["first"]
        if order in (None, "MDY"):
            yield parts["third"], parts["first"], parts["second"]


def _full_year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else datetime.strptime(digits, "%y").year


def _time(clock: re.Match[str]) -> time:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    half = clock["half"] or _HALVES.get(clock["lead"])
    # In Japan, 午前12時 is noon to some and midnight to others.
    if (half == "a" and hour > 12) or (clock["lead"] and hour == 12 and clock["lead"] != "下午"):
        raise Unreadable("not_a_time")
    if half:
        hour = (hour % 12 if hour < 24 else hour) + (12 if half == "p" else 0)
    try:
        return time(hour, minute, second, int((clock["fraction"] or "").ljust(6, "0")[:6]))
    except ValueError:
        raise Unreadable("not_a_time") from None


def _with_offset(moment: datetime, clock: re.Match[str], words: set[str]) -> datetime:
    hours, minutes = int(clock["hours"]), int(clock["minutes"] or 0)
    # "10:00-11:00" is an hour's span. Only a machine's timestamp has an offset with nothing to announce it.
    if clock["sign"] == "-" and not (clock["second"] or re.search(r"utc|gmt|\dt\d| -\d{4}", clock.string)):
        raise Unreadable("several_times")
    if hours > 14 or minutes > 59 or any(len(word) > 4 for word in words):
        raise Unreadable("unknown_time_zone")
    offset = timedelta(hours=hours, minutes=minutes)
    return moment.replace(tzinfo=timezone(-offset if clock["sign"] == "-" else offset))


def _placed(moment: datetime, words: set[str], zone: tzinfo | None) -> datetime:
    """An abbreviation such as CST has several meanings, so it counts only if it is the stated zone's own."""
    if words and words <= _UTC:
        return moment.replace(tzinfo=timezone.utc)
    if zone is None:
        raise Unreadable("unknown_time_zone" if words else "no_time_zone")
    readings = [moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]
    readings = [reading for reading in readings if words <= {(reading.tzname() or "").lower()}]
    if not readings:
        raise Unreadable("unknown_time_zone")
    if len({reading.utcoffset() for reading in readings}) > 1:
        raise Unreadable("clock_change")
    return readings[0]
