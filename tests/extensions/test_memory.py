import pytest

from twscrape.base.items import Item
from twscrape.exceptions import ConfigurationError
from twscrape.extensions.memdebug import MemoryDebugger
from twscrape.extensions.memusage import MemoryUsage


def test_peak_memory_is_recorded_in_bytes(watch):
    watched = watch(MemoryUsage, MEMUSAGE_LIMIT_MB=1_000_000)
    assert 10_000_000 < watched.stats.get_value("memusage/startup") <= watched.stats.get_value("memusage/max")
    assert watched.closes == []


def test_passing_the_limit_closes_the_crawl(watch):
    watched = watch(MemoryUsage, MEMUSAGE_LIMIT_MB=1)
    assert (watched.closes, watched.stats.get_value("memusage/limit_reached")) == (["memusage_exceeded"], 1)


def test_the_warning_comes_once(watch, caplog):
    watched = watch(MemoryUsage, MEMUSAGE_WARNING_MB=1)
    watched.clock.pump([60, 60])
    assert caplog.messages.count("Memory usage reached 1MiB") == 1
    assert watched.closes == []


def test_the_debugger_counts_what_is_still_held(watch):
    class Leaked(Item):
        pass

    watched = watch(MemoryDebugger, MEMDEBUG_ENABLED=True)
    watched.crawler.spider.kept = [Leaked(), Leaked()]
    watched.send("spider_closed")
    assert watched.stats.get_value("memdebug/live_refs/Leaked") == 2


@pytest.mark.parametrize("seconds", [0, -1])
def test_an_interval_that_would_spin_or_never_check_is_refused(watch, seconds):
    with pytest.raises(ConfigurationError, match="MEMUSAGE_CHECK_INTERVAL_SECONDS"):
        watch(MemoryUsage, MEMUSAGE_CHECK_INTERVAL_SECONDS=seconds)
