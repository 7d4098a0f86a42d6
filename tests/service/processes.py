"""A project whose spiders crawl a shop that a test can break, and the processes that serve its page."""

import http.client
import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

from tests.support import Site

TWISTD = [Path(sys.executable).with_name("twistd"), "--nodaemon", "--pidfile="]
MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'

SPIDERS = """
import logging, time
import twscrape
from twisted.internet.defer import Deferred

class Shop(twscrape.Spider):
    name = "shop"

    async def start(self):
        yield twscrape.Request(self.settings["SHOP"] + getattr(self, "aisle", "a"))

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.parse_product)

    def parse_product(self, response):
        logging.getLogger("helper").warning("reading %s", response.url)
        product = response.json()
        if "error" in product:
            raise ValueError(product["error"])
        yield product

class Endless(twscrape.Spider):
    name = "endless"
    custom_settings = {"DOWNLOAD_DELAY": 0.05, "RANDOMIZE_DOWNLOAD_DELAY": False}

    async def start(self):
        yield twscrape.Request(self.settings["SHOP"] + "endless?0", cb_kwargs={"number": 0})

    def parse(self, response, number):
        yield {"number": number}
        for child in (2 * number + 1, 2 * number + 2):
            yield response.follow(f"endless?{child}", cb_kwargs={"number": child})

class Hung(twscrape.Spider):
    name = "hung"
    start_urls = ["data:,"]

    def parse(self, response):
        return Deferred()

class Blocking(Hung):
    name = "blocking"

    def parse(self, response):
        time.sleep(600)
"""


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return found


class Shop(Site):
    """The aisles a and b have ten products each. ``faults`` replaces the answers of some."""

    def __init__(self):
        super().__init__({"/endless": "more", "/product": self._product})
        self.faults, self.fields = {}, {}
        self.is_open = threading.Event()
        self.is_open.set()
        for aisle in "ab":
            self.pages[f"/{aisle}"] = "".join(f'<a href="/product?{aisle}{n}">' for n in range(10))

    def _product(self, request):
        self.is_open.wait(90)
        sku = request.path.partition("?")[2]
        return self.faults.get(sku) or json.dumps({"sku": sku, "price": 5} | self.fields)

    def count(self, prefix):
        return sum(path.startswith(prefix) for path in self.paths)


class Project:
    def __init__(self, folder, shop):
        self.folder, self._shop = folder, shop
        self._process = None

    def start(self, *command, has_page=True, env=(), stderr=subprocess.STDOUT, **settings):
        common = {"SPIDER_MODULES": ["shop_spiders"], "SHOP": self._shop.url(), "LOG_LEVEL": "INFO", "RETRY_TIMES": 0}
        (self.folder / "scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
        (self.folder / "shop_settings.py").write_text(f"globals().update({common | settings!r})")
        (self.folder / "shop_spiders.py").write_text(SPIDERS)
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | dict(env)
        with open(self.folder / "log", "w") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=stderr, env=environment)
        self.pid = self._process.pid
        if has_page:
            found = wait_until(lambda: re.search(r"The page is at (\S+)", self.log) or self._process.poll() is not None)
            assert found is not True, self.log
            self.url = found[1]
        return self

    def twistd(self, *options, **settings):
        return self.start(*TWISTD, "twscrape", *options, **settings)

    def crawl(self, *options, **settings):
        return self.start(sys.executable, "-m", "twscrape", "crawl", *options, **settings)

    def wait(self):
        return self._process.wait(90)

    def stop(self):
        self._process.terminate()
        return self.wait()

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def token(self):
        return (self.folder / ".twscrape-token").read_text().strip()

    @property
    def port(self):
        return int(self.url.rstrip("/").rpartition(":")[2])

    def ask(self, path, method="GET", token=None, body=None, **headers):
        """The response, with its body in ``text``."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request(method, path, body, headers | ({"Authorization": f"Bearer {token}"} if token else {}))
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    def read(self, path):
        response = self.ask(path)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def control(self, spider, name):
        return self.ask(f"/spiders/{spider}/{name}", "POST", self.token)

    def status(self, name):
        return next(spider for spider in self.read("/status.json")["spiders"] if spider["name"] == name)

    def after_runs(self, name, count):
        wait_until(lambda: self.status(name)["runs_ended"] >= count)
        return self.status(name)

    def run(self, name, control="run"):
        """Returns the run, once it has ended."""
        count = self.status(name)["runs_ended"]
        assert self.control(name, control).status == 200
        return self.after_runs(name, count + 1)["last_run"]
