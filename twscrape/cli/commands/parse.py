import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pprint import pformat
from typing import Any

from twscrape.base.protocols import Spider
from twscrape.cli.command import BaseRunSpiderCommand
from twscrape.cli.fetcher import request_for
from twscrape.cli.mistakes import CommandError, did_you_mean
from twscrape.cli.parser import positionals
from twscrape.cli.probes import OutputCollector
from twscrape.cli.running import NO_FEEDS, NO_PIPELINES, probe_crawler, spider_for, start_with
from twscrape.cli.trace import Trace
from twscrape.engine import Crawler
from twscrape.exceptions import UsageError
from twscrape.http import Request
from twscrape.http.request import origin_of


class Command(BaseRunSpiderCommand):
    requires_project = True
    _syntax = "[options] <url>"
    _short_desc = "Show what a spider makes of one URL"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--spider", help="the spider (default: the one whose allowed_domains match)")
        add("-c", "--callback", help="the spider's method that gets the response")
        add("-r", "--rules", action="store_true", help="find the callback by the CrawlSpider's rules")
        add("-m", "--meta", type=_json_object, default={}, help="the request's meta, as JSON")
        add("--cbkwargs", type=_json_object, default={}, help="the callback's keyword arguments, as JSON")
        add("-d", "--depth", type=int, default=1, help="how many levels of requests to parse (default: 1)")
        add("-v", "--verbose", action="store_true", help="print each level by itself")
        add("--pipelines", action="store_true", help="pass the items through the pipelines, which store them")
        add("--trace", action="store_true", help="like --pipelines, and show what each layer does to each item")
        add("--noitems", action="store_true", help="leave out the items")
        add("--nolinks", action="store_true", help="leave out the requests")
        add("--nocolour", action="store_true", help="has no effect: the output is plain")

    def run(self, args: list[str], opts: Namespace) -> None:
        (url,) = positionals(args, "URL")
        if opts.trace and opts.depth != 1:
            raise UsageError("--trace follows one response, so it cannot take --depth")
        request = request_for(url, meta=opts.meta, cb_kwargs=opts.cbkwargs)
        crawler = self._crawler_for(request, opts)
        trace = Trace(crawler) if opts.trace else None
        collector = OutputCollector(crawler, opts.depth)
        crawler.prepare(**opts.spargs)
        start_with(crawler, [collector.first(request.replace(callback=_callback(crawler.spider, request.url, opts)))])
        self._run_crawler(crawler, opts)
        if collector.levels:
            print(*(trace.lines() if trace else _results(collector, opts)), sep="\n")

    def _crawler_for(self, request: Request, opts: Namespace) -> Crawler:
        process = self.crawler_process
        # A spider's allowed_domains hold no port.
        portless = request.replace(url=request.url.replace(f":{origin_of(request).port}", "", 1))
        spidercls = spider_for(process, opts.spider, request) or spider_for(process, None, portless)
        if spidercls is None:
            problem = (
                "More than one spider can handle"
                if process.spider_loader.find_by_request(portless)
                else "Unable to find spider for"
            )
            raise CommandError(f"{problem}: {request.url}. Name one with --spider.")
        has_feed = opts.output or opts.overwrite_output
        overrides = {} if has_feed else NO_FEEDS | ({} if opts.pipelines or opts.trace else NO_PIPELINES)
        return probe_crawler(process, spidercls, **overrides)


def _json_object(text: str) -> dict[str, object]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise ArgumentTypeError(f"""expected a JSON object, such as '{{"page": 2}}', not {text!r}""")


def _callback(spider: Spider, url: str, opts: Namespace) -> Any:
    wanted = opts.callback or (_callback_by_rules(spider, url) if opts.rules else None)
    if not isinstance(wanted, str):
        return wanted
    if not callable(getattr(spider, wanted, None)):
        advice = did_you_mean(wanted, (name for name in dir(spider) if not name.startswith("_")))
        raise CommandError(f"Cannot find callback {wanted!r} in spider: {spider.name}.{advice}")
    return getattr(spider, wanted)


def _callback_by_rules(spider: Spider, url: str) -> Any:
    for rule in getattr(spider, "rules", ()):
        if rule.link_extractor.matches(url):
            return rule.callback
    raise CommandError(f"Cannot find a rule that matches {url!r} in spider: {spider.name}")


def _results(collector: OutputCollector, opts: Namespace) -> list[str]:
    levels = sorted(collector.levels.items())
    if opts.verbose:
        return [line for n, level in levels for line in _block(f"DEPTH LEVEL: {n}", level.items, level.requests, opts)]
    depth, deepest = levels[-1]
    items = [item for _, level in levels for item in level.items]
    return _block(f"STATUS DEPTH LEVEL {depth}", items, deepest.requests, opts)


def _block(title: str, items: list[object], requests: list[Request], opts: Namespace) -> list[str]:
    lines = ["", f">>> {title} <<<"]
    if not opts.noitems:
        lines += ["# Scraped Items  ".ljust(77, "-"), pformat(items)]
    if not opts.nolinks:
        lines += ["# Requests  ".ljust(77, "-"), pformat(requests)]
    return lines
