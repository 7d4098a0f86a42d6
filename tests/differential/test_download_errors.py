import pytest

from .conftest import CURRENT, OLD


@pytest.mark.parametrize(
    ("scenario", "old", "current"),
    [
        ("Refused", "ConnectionRefusedError", "DownloadConnectionRefusedError"),
        ("TimedOut", "TimeoutError", "DownloadTimeoutError"),
    ],
)
def test_a_download_error_matches_both_its_classes(theirs, ours, scenario, old, current):
    assert theirs(scenario, OLD).notes == [old]
    assert theirs(scenario, CURRENT).notes == [current]
    assert ours(scenario).notes == [old, current]


def test_the_exact_type_of_a_timeout_is_scrapys_own_and_neither_timeout_error(theirs, ours):
    assert ours("TimedOutExactly").notes == theirs("TimedOutExactly", CURRENT).notes == ["[True, False, False]"]
