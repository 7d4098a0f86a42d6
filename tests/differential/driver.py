"""Runs scenarios in turn on one engine, and writes what could be observed as JSON.

Usage: python driver.py ENGINE REACTOR watched|unwatched OUTPUT TOPIC...

An unwatched run has no signal receivers and logs errors only, which lets an engine take
its shortcuts. Nothing here may import scrapy or the reactor before main() has chosen them.
"""

import gc
import json
import logging
import os
import re
import socket
import sys
import warnings
from importlib import import_module
from pathlib import Path

from twisted.internet.defer import inlineCallbacks, maybeDeferred
from twisted.logger import STDLibLogObserver, globalLogBeginner

REACTORS = {
    "asyncio": "twisted.internet.asyncioreactor.AsyncioSelectorReactor",
    "epoll": "twisted.internet.epollreactor.EPollReactor",
}
SIGNALS = [
    "engine_started",
    "engine_stopped",
    "spider_opened",
    "spider_closed",
    "spider_error",
    "request_scheduled",
    "request_dropped",
    "request_reached_downloader",
    "request_left_downloader",
    "response_downloaded",
    "response_received",
    "item_scraped",
    "item_dropped",
    "item_error",
]
SETTINGS = {
    "RETRY_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "HTTPPROXY_ENABLED": False,
    "REQUEST_FINGERPRINTER_IMPLEMENTATION": "2.7",
    "USER_AGENT": "scenario",
    "DEFAULT_REQUEST_HEADERS": {"Accept-Encoding": "gzip"},
}
DEADLINE = 15
HANG_DEADLINE = 0.6
TICK = 0.01


class Recorder(logging.Handler):
    def __init__(self, show):
        super().__init__()
        self.show = show
        self.logs, self.signals = [], []

    def emit(self, record):
        cause = record.exc_info[0].__name__ if record.exc_info else None
        logger = re.sub(r"^(scrapy|twscrape)\.", "", record.name)
        self.logs.append([record.levelname, logger, record.getMessage(), cause])

    def receiver(self, name):
        def receive(signal=None, sender=None, **arguments):
            self.signals.append([name, {key: self.show(arguments[key]) for key in arguments}])

        return receive


@inlineCallbacks
def trace_of(scenario, settings, watched, deadline):
    from scenarios.kit import notes, show
    from scrapy import signals
    from scrapy.crawler import Crawler

    notes.clear()
    recorder = Recorder(show)
    logging.root.handlers[:] = [recorder]
    logging.root.setLevel("DEBUG" if watched else "ERROR")
    receivers = {name: recorder.receiver(name) for name in SIGNALS if watched}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        crawler = Crawler(scenario, settings)
        for name, receiver in receivers.items():
            crawler.signals.connect(receiver, getattr(signals, name))
        ending = yield ending_of(maybeDeferred(crawler.crawl), deadline, show)
        gc.collect()  # A failure that nobody handled is logged when it is collected.
    result = getattr(crawler, "result", None) if ending == "ended" else None
    return {
        "ending": ending,
        "exit_status": result.exit_status() if result else None,
        "notes": list(notes),
        "signals": list(recorder.signals),
        "logs": list(recorder.logs),
        "warnings": [[each.category.__name__, str(each.message)] for each in caught],
        "stats": dict(crawler.stats.get_stats()) if crawler.stats else {},
    }


@inlineCallbacks
def ending_of(crawl, deadline, show):
    """A crawl past its deadline is abandoned, as stopping it could hang too."""
    from scenarios.kit import later

    endings = []
    crawl.addCallbacks(lambda _: "ended", lambda failure: show(failure.value)).addCallback(endings.append)
    # Counted in turns of the reactor, so that a busy machine does not look like a hang.
    for _ in range(int(deadline / TICK)):
        yield later(seconds=TICK)
        if endings:
            return endings[0]
    return "hung"


def scenarios_in(topics):
    from scenarios.kit import Scenario

    for topic in topics:
        module = import_module(f"scenarios.{topic}")
        for name, value in vars(module).items():
            is_scenario = isinstance(value, type) and issubclass(value, Scenario)
            if is_scenario and value.__module__ == module.__name__ and name[0] != "_":
                yield f"{topic}.{name}", value


def serve(reactor):
    """Listen on loopback. Pages take ?status= and ?size=, and ?silent= never answers."""
    from twisted.web import resource, server

    class Page(resource.Resource):
        isLeaf = True

        def render_GET(self, request):
            if b"silent" in request.args:
                return server.NOT_DONE_YET
            request.setResponseCode(int(request.args.get(b"status", [200])[0]))
            request.setHeader("Server", "scenario")
            return b"x" * int(request.args.get(b"size", [10])[0])

    site = server.Site(Page())
    site.noisy, site.log = False, lambda request: None
    return reactor.listenTCP(0, site, interface="127.0.0.1").getHost().port


@inlineCallbacks
def run_all(scenarios, engine, reactor_name, watched):
    from scenarios.kit import later

    settings = {**SETTINGS, "TWISTED_REACTOR": REACTORS[reactor_name]}
    traces = {}
    for name, scenario in scenarios:
        yield later()
        gc.freeze()
        deadline = HANG_DEADLINE if scenario.hangs_on_scrapy and engine == "scrapy" else DEADLINE
        traces[name] = yield trace_of(scenario, settings, watched and not scenario.bulky, deadline)
    return traces


def main(engine, reactor_name, mode, output, *topics):
    if engine == "twscrape":
        import_module("twscrape.compat").install()
    from scrapy.utils.reactor import install_reactor

    install_reactor(REACTORS[reactor_name])
    from twisted.internet import reactor, task

    refusing = socket.socket()
    refusing.bind(("127.0.0.1", 0))
    ports = {"SITE": serve(reactor), "REFUSING_SITE": refusing.getsockname()[1]}
    os.environ.update({f"SCENARIO_{key}": f"http://127.0.0.1:{ports[key]}" for key in ports})
    scenarios = list(scenarios_in(topics))
    globalLogBeginner.beginLoggingTo([STDLibLogObserver()], redirectStandardIO=False)

    def save(traces):
        # Ports and addresses vary, and Scrapy 2.11 names a hook without its module.
        text = re.sub(r"127\.0\.0\.1:\d+", "site", json.dumps(traces, default=str))
        Path(output).write_text(re.sub(r" at 0x[0-9a-f]+|scenarios\.old_hooks\.", "", text))

    run = task.deferLater(reactor, 0, run_all, scenarios, engine, reactor_name, mode == "watched")
    run.addCallback(save).addErrback(lambda failure: failure.printTraceback(sys.stderr))
    run.addBoth(lambda _: reactor.stop())
    reactor.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
