import sys
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from email.utils import format_datetime
from zoneinfo import ZoneInfo

import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT, make_crawler
from tests.support.processes import run
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines import CleanPipeline
from twscrape.pipelines.cleaning.dates import parse_date, parse_datetime
from twscrape.pipelines.cleaning.text import Unreadable


def outcome(parse, *arguments):
    try:
        return str(parse(*arguments))
    except Unreadable as error:
        return str(error)


def build(**settings):
    return CleanPipeline.from_crawler(make_crawler(settings=settings))


LANGUAGES = "en de fr es it pt nl pl cs sk sv da nb fi ru uk bg ro hu el tr zh ja ko"
DATES = {
    "2024-03-04": [
        *("2024-03-04", "2024/3/4", "20240304", "4 March 2024", "March 4th, 2024", "the 4th of March, 2024"),
        *("Published on Mon, 04-Mar-2024", "4. März 2024", "2024年3月4日(月)", "２０２４年３月４日", "04MAR2024"),
        *("2024-03-04T23:30:00-08:00", "4 March 2024 at 9 pm CST", b"2024-03-04", datetime(2024, 3, 4, 5)),
    ],
    "2024-03-13": ["13/03/2024", "03/13/2024", "13.3.2024 10:00"],
    "2024-03-03": ["03/03/2024"],
    "ambiguous_date": ["03/04/2024", "3.4.2024", "03-04-2024", "13/03/24", "4 Mar 24"],
    "not_a_date": ["2023-02-29", "31 April 2024", "13/13/2024", "2024-13-01", "0000-00-00"],
    "no_whole_date": [
        *("today", "2 days ago", "4 March", "March 2024", "2024", "Monday", "10:30", "3-5 May 2024", "1709510400"),
        *("2024-03-04 to 2024-03-06", "4 Things 2024", "March 2024 10:30", "令和6年3月4日", "4 March 10:30"),
        "May-June 5 2024",
    ],
    "missing": [" "],
    "too_long": ["2024-03-04" + " x" * 1000],
}


@pytest.mark.parametrize(("expected", "values"), DATES.items(), ids=DATES)
def test_dates(expected, values):
    assert {value: outcome(parse_date, value) for value in values} == dict.fromkeys(values, expected)


@pytest.mark.parametrize(
    ("text", "day_first", "month_first", "year_first"),
    [
        ("03/04/2024", "2024-04-03", "2024-03-04", "not_a_date"),
        ("03/04/05", "2005-04-03", "2005-03-04", "2003-04-05"),
        ("13/04/2024", "2024-04-13", "not_a_date", "not_a_date"),
        ("2024-03-04", "2024-03-04", "2024-03-04", "2024-03-04"),
        ("4 Mar 99", "1999-03-04", "1999-03-04", "not_a_date"),
    ],
)
def test_a_stated_order_decides_and_is_never_overruled(text, day_first, month_first, year_first):
    assert [outcome(parse_date, text, order) for order in ("DMY", "MDY", "YMD")] == [day_first, month_first, year_first]


@pytest.mark.parametrize("language", LANGUAGES.split())
def test_every_month_as_each_language_writes_it(language):
    days = [date(2024, month, month + 1) for month in range(1, 13)]
    texts = {format_date(day, style, language): str(day) for day in days for style in ("long", "full")}
    assert {text: outcome(parse_date, text) for text in texts} == texts


@pytest.mark.parametrize(
    ("text", "zone", "expected"),
    [
        ("2024-03-04T10:00:00Z", "Asia/Tokyo", "2024-03-04 10:00:00"),
        ("2024-03-04T10:00:00.25+05:30", None, "2024-03-04 04:30:00.250000"),
        ("2024-03-04T10:00-05:00", None, "2024-03-04 15:00:00"),
        ("2024-03-04 10:00 -0500", None, "2024-03-04 15:00:00"),
        ("4 March 2024 10:00 GMT+3", None, "2024-03-04 07:00:00"),
        ("Mon Mar 04 2024 10:00:00 GMT+0100 (CET)", None, "2024-03-04 09:00:00"),
        ("Mon Mar 04 10:00:00 +0000 2024", None, "2024-03-04 10:00:00"),
        ("March 4, 2024 at 12:05 a.m. UTC", None, "2024-03-04 00:05:00"),
        ("Updated 3 PM CST, Mon March 4, 2024", "America/Chicago", "2024-03-04 21:00:00"),
        ("4. Juli 2024 um 14.30 Uhr", "Europe/Berlin", "2024-07-04 12:30:00"),
        ("le 4 mars 2024 à 14h30", "Europe/Paris", "2024-03-04 13:30:00"),
        ("2024年3月4日 下午3:05", "Asia/Shanghai", "2024-03-04 07:05:00"),
        ("2024年3月4日(月) 15時05分", "Asia/Tokyo", "2024-03-04 06:05:00"),
        ("2024-10-27 02:30 CEST", "Europe/Berlin", "2024-10-27 00:30:00"),
        (datetime(2024, 3, 4, 10), "Europe/Berlin", "2024-03-04 09:00:00"),
        ("2024-10-27 02:30", "Europe/Berlin", "clock_change"),
        ("2024-03-31 02:30", "Europe/Berlin", "clock_change"),
        ("2024-03-04 10:00", None, "no_time_zone"),
        ("2024-03-04 10:00 CST", None, "unknown_time_zone"),
        ("2024-03-04 10:00 EST", "Europe/Berlin", "unknown_time_zone"),
        ("2024-03-04 8:00 in the evening", "UTC", "unknown_time_zone"),
        ("2024年3月4日 晚上8:00", "UTC", "unknown_time_zone"),
        ("晚上8:00 2024年3月4日", "UTC", "unknown_time_zone"),
        ("2024-03-04 10:00 ET", "UTC", "unknown_time_zone"),
        ("2024-03-04 10:00 PT", "UTC", "unknown_time_zone"),
        ("2024-03-04 10:00-11:00", "UTC", "several_times"),
        ("2024-03-04 10:00 to 11:00", "UTC", "several_times"),
        ("2024-03-04 25:00", "UTC", "not_a_time"),
        ("2024-03-04", "UTC", "no_time"),
        ("0001-01-01T00:00:00+01:00", None, "not_a_date"),
    ],
)
def test_moments(text, zone, expected):
    found = outcome(parse_datetime, text, None, zone and ZoneInfo(zone))
    assert found == (f"{expected}+00:00" if expected[0].isdigit() else expected)


@given(st.datetimes(datetime(1000, 1, 1), datetime(9000, 1, 1)), st.integers(-48, 56))
def test_machines_timestamps_come_back(naive, quarters):
    moment = naive.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    assert parse_datetime(moment.isoformat()) == parse_datetime(str(moment)) == moment
    assert parse_datetime(format_datetime(moment)) == moment.replace(microsecond=0)


@given(st.lists(st.sampled_from([*"019:-+/. tz年", "2024-03-04", "may", "pm", "10:30"])) | st.text())
def test_any_text_gives_a_moment_or_a_reason(parts):
    with suppress(Unreadable):
        assert parse_datetime("".join(parts), "DMY", timezone.utc).tzinfo is timezone.utc


def test_the_log_says_how_to_state_the_order_and_the_zone(caplog):
    fields, item = "day=date,at=datetime", {"day": ["03/04/2024"], "at": "2024-03-04 10:00"}
    assert build(CLEAN_FIELDS=fields).process_item(dict(item)) == {"day": None, "at": None}
    assert "set CLEAN_DATE_ORDER to DMY" in caplog.text
    assert "Set CLEAN_TIMEZONE" in caplog.text
    stated = build(CLEAN_FIELDS=fields, CLEAN_DATE_ORDER="dmy", CLEAN_TIMEZONE="Asia/Tokyo")
    assert stated.process_item(item) == {"day": date(2024, 4, 3), "at": datetime(2024, 3, 4, 1, tzinfo=timezone.utc)}


@pytest.mark.parametrize(
    ("name", "value"), [("CLEAN_DATE_ORDER", "DM"), ("CLEAN_TIMEZONE", "Berlin"), ("CLEAN_TIMEZONE", "Europe")]
)
def test_a_wrong_setting_stops_the_start(name, value):
    with pytest.raises(ConfigurationError, match=name):
        build(CLEAN_FIELDS="at=datetime", **{name: value})


def test_without_babel_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "babel", None)
    with pytest.raises(ConfigurationError, match=r"twscrape-engine\[dates\]"):
        build(CLEAN_FIELDS="day=date")


@pytest.mark.once
def test_a_kind_that_no_field_has_is_not_imported():
    script = """
import sys
from twscrape.pipelines import CleanPipeline
CleanPipeline.custom_settings = {"CLEAN_FIELDS": "title=text"}
from tests.support import make_crawler
CleanPipeline.from_crawler(make_crawler())
print([name for name in sys.modules if name.startswith(("babel", "twscrape.pipelines.cleaning."))])
"""
    assert run(sys.executable, "-c", script, cwd=ROOT).stdout.strip() == "['twscrape.pipelines.cleaning.text']"
