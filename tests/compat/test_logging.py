import pytest

pytestmark = pytest.mark.once

PROGRAM = """
import logging, logging.config, sys, twscrape.compat
from logging import getLogger

logging.basicConfig(level="INFO", stream=sys.stdout, format="root %(message)s")
own = logging.StreamHandler(sys.stdout)
own.setFormatter(logging.Formatter("own %(message)s"))
engine = getLogger("twscrape.core.engine")
engine.isEnabledFor(logging.INFO)
if sys.argv[1] == "after":
    twscrape.compat.install()
{set_up}
twscrape.compat.install()
engine.debug("debug")
engine.info("engine")
getLogger("twscrape.made.later").info("later")
"""

CONFIG = """{"version": 1, "loggers": {"%s": {"level": "DEBUG"}}}"""
EVERYTHING = ["root debug", "root engine", "root later"]


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(
    ("set_up", "lines"),
    [
        ("getLogger('scrapy').setLevel('WARNING')", []),
        ("getLogger('scrapy.core').setLevel('DEBUG')", EVERYTHING),
        ("getLogger('scrapy').propagate = False; getLogger('scrapy.made').addHandler(own)", ["own later"]),
        ("getLogger('scrapy.core.engine').addFilter(lambda record: record.msg != 'engine')", ["root later"]),
        ("getLogger('scrapy.made.later').disabled = True", ["root engine"]),
    ],
)
def test_what_is_set_up_for_scrapy_applies(script, when, set_up, lines):
    assert script(PROGRAM.format(set_up=set_up), when).stdout.splitlines() == lines


@pytest.mark.parametrize(
    ("name", "lines"), [("scrapy", EVERYTHING), ("twscrape", EVERYTHING), ("other", ["root later"])]
)
def test_dict_config_spares_the_loggers_that_it_names(script, name, lines):
    set_up = f"logging.config.dictConfig({CONFIG % name})"
    assert script(PROGRAM.format(set_up=set_up), "after").stdout.splitlines() == lines


def test_a_level_set_after_configure_logging_holds(script):
    set_up = (
        "from scrapy.utils.log import configure_logging; configure_logging(install_root_handler=False); "
        "getLogger('scrapy').setLevel('WARNING')"
    )
    assert script(PROGRAM.format(set_up=set_up), "after").stdout == ""


def test_a_project_quietens_one_part_of_a_crawl_and_uses_scrapy_log(project):
    project.write(
        "proj/spiders.py",
        """
        import logging, scrapy
        from scrapy import log
        logging.getLogger("scrapy.middleware").setLevel(logging.WARNING)

        class S(scrapy.Spider):
            name = "s"

            def closed(self, reason):
                log.msg("100% done", level=log.WARNING, spider=self)
                log.msg(format="%(count)d pages", count=2)
                log.err(KeyError("k"), "it broke")
        """,
    )
    log = project.run("crawl", "s", "-L", "INFO").stderr
    assert "Enabled extensions" not in log
    assert all(text in log for text in ("Spider opened", "WARNING: 100% done", "INFO: 2 pages", "it broke\nKeyError"))
