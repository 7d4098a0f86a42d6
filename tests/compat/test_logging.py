import json

import pytest

pytestmark = pytest.mark.once

# Logging's state is global, so each case has a fork of its own.
PROGRAM = """
import json, logging, logging.config, os, sys, twscrape.compat, twscrape.base.items
from logging import getLogger

for when, set_up in json.loads(sys.argv[1]):
    if not os.fork():
        break
    os.wait()
    print("---", flush=True)
else:
    sys.exit()

logging.basicConfig(level="INFO", stream=sys.stdout, format="root %(message)s")
own = logging.StreamHandler(sys.stdout)
own.setFormatter(logging.Formatter("own %(message)s"))
engine = getLogger("twscrape.core.engine")
engine.isEnabledFor(logging.INFO)
if when == "after":
    twscrape.compat.install()
exec(set_up)
twscrape.compat.install()
engine.debug("debug")
engine.info("engine")
getLogger("twscrape.made.later").info("later")
print("end", flush=True)
os._exit(0)
"""

CONFIG = """logging.config.dictConfig({"version": 1, "loggers": {"%s": {"level": "DEBUG"}}})"""
CONFIGURE = "from scrapy.utils.log import configure_logging; configure_logging(install_root_handler=False); "
EVERYTHING = ["root debug", "root engine", "root later"]

AT_ANY_TIME = {
    "getLogger('scrapy').setLevel('WARNING')": [],
    "getLogger('scrapy.core').setLevel('DEBUG')": EVERYTHING,
    "getLogger('scrapy').propagate = False; getLogger('scrapy.made').addHandler(own)": ["own later"],
    "getLogger('scrapy.core.engine').addFilter(lambda record: record.msg != 'engine')": ["root later"],
    "getLogger('scrapy.made.later').disabled = True": ["root engine"],
}
UNDER_THE_ALIAS = {
    CONFIG % "scrapy": EVERYTHING,
    CONFIG % "twscrape": EVERYTHING,
    CONFIG % "other": ["root later"],
    CONFIGURE + "getLogger('scrapy').setLevel('WARNING')": [],
}


def test_what_is_set_up_for_scrapy_applies(script):
    cases = {("before", set_up): [*lines, "end"] for set_up, lines in AT_ANY_TIME.items()}
    cases |= {("after", set_up): [*lines, "end"] for set_up, lines in (AT_ANY_TIME | UNDER_THE_ALIAS).items()}
    *outputs, _ = script(PROGRAM, json.dumps(list(cases))).stdout.split("---\n")
    assert dict(zip(cases, map(str.splitlines, outputs), strict=True)) == cases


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


def test_settings_may_edit_default_logging_and_wrap_the_handler(project):
    hacks = """
import logging, scrapy.utils.log as log
log.DEFAULT_LOGGING["loggers"]["scrapy.middleware"] = {"level": "ERROR"}

def marked(settings, plain=log._get_handler):
    handler = plain(settings)
    handler.setFormatter(logging.Formatter("* %(message)s"))
    return handler

log._get_handler = marked
"""
    project.write("proj/settings.py", project.read("proj/settings.py") + hacks)
    project.write("proj/spiders.py", "import scrapy\nclass S(scrapy.Spider):\n    name = 's'")
    log = project.run("crawl", "s", "-L", "INFO").stderr
    assert ("* Spider opened" in log, "Enabled extensions" in log) == (True, False)
