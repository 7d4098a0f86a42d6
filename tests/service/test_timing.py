from datetime import datetime, timezone
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twscrape.exceptions import ConfigurationError
from twscrape.service.timing import Cron, Every, seconds_in


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp()


def runs(cron, start, count):
    times = [utc(start)]
    for _ in range(count):
        times.append(cron.after(times[-1] + 0.003))
    return [f"{datetime.fromtimestamp(time, timezone.utc):%d %H:%M}" for time in times[1:]]


# In 2026 Paris goes from 02:00 to 03:00 on 29 March, and from 03:00 back to 02:00 on 25 October. Both are 01:00 UTC.
@pytest.mark.parametrize(
    ("expression", "start", "expected"),
    [
        ("30 2 * * *", "2026-03-28 00:00", ["28 01:30", "29 01:00", "30 00:30"]),
        ("30 2 * * *", "2026-10-24 00:00", ["24 00:30", "25 00:30", "26 01:30"]),
        ("30 2 * * *", "2026-10-25 01:15", ["26 01:30"]),
        ("30 * * * *", "2026-10-25 00:00", ["25 00:30", "25 01:30", "25 02:30"]),
        ("30 * * * *", "2026-03-29 00:00", ["29 00:30", "29 01:30", "29 02:30"]),
        (" 0  9 * * mon-fri ", "2026-01-02 12:00", ["05 08:00", "06 08:00"]),
        ("@daily", "2026-07-01 12:00", ["01 22:00", "02 22:00"]),
    ],
)
def test_no_day_is_missed_or_doubled_when_the_clocks_change(expression, start, expected):
    assert runs(Cron(expression, "Europe/Paris"), start, len(expected)) == expected


@settings(max_examples=25)
@given(st.sampled_from(["America/Santiago", "Australia/Lord_Howe", "America/New_York"]), st.integers(0, 3))
def test_a_daily_schedule_runs_once_on_each_day_of_a_year(zone, hour):
    cron, times = Cron(f"15 {hour} * * *", zone), [utc("2026-01-01 12:00")]
    for _ in range(366):
        times.append(cron.after(times[-1]))
    days = [datetime.fromtimestamp(time, ZoneInfo(zone)).toordinal() for time in times[1:]]
    assert {later - earlier for earlier, later in pairwise(days)} == {1}


def test_cron_is_in_utc_unless_told():
    assert (runs(Cron("5 4 * * *"), "2026-07-01 00:00", 1), str(Cron("5 4 * * *"))) == (["01 04:05"], "5 4 * * * (UTC)")


@pytest.mark.parametrize(
    ("expression", "zone", "message"),
    [
        ("61 * * * *", None, "Bad minute"),
        ("0 0 30 2 *", None, "Bad day-of-month"),
        ("0 0 2 * * *", None, "five fields"),
        ("daily", None, "five fields"),
        ("@daily", "Paris", "no time zone 'Paris'"),
        ("@daily", "../Paris", "no time zone"),
        ("@daily", "Europe", "no time zone"),
    ],
)
def test_a_bad_expression_or_zone_is_named(expression, zone, message):
    with pytest.raises(ConfigurationError, match=message):
        Cron(expression, zone)


def test_intervals_as_people_write_them():
    assert [seconds_in(text, "") for text in (90, 0.5, "90", "15m", " 1.5 h", "1d")] == [90, 0.5, 90, 900, 5400, 86400]
    assert [str(Every(each)) for each in ("120m", 90, 0.1)] == ["every 2h", "every 90s", "every 0.1s"]


@pytest.mark.parametrize("interval", [0, -1, "0m", "soon", "1h30m", "", True, float("nan"), [5]])
def test_what_is_no_interval_is_refused(interval):
    with pytest.raises(ConfigurationError, match="The interval must be"):
        Every(interval)
