from __future__ import annotations

from email.utils import mktime_tz, parsedate_tz

from twscrape.base.text import to_unicode


def rfc1123_to_epoch(date_str: str | bytes | None) -> int | None:
    """Seconds since the epoch for an HTTP date, or None if it is missing or unreadable."""
    try:
        parts = parsedate_tz(to_unicode(date_str or "", "ascii"))
        return None if parts is None else mktime_tz(parts)
    except (ValueError, OverflowError, IndexError):
        return None
