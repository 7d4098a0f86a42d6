"""What Scrapy 2.17 has dropped or deprecated."""

import os

from idioms.base import Showing
from pydispatch import dispatcher
from scrapy import FormRequest, Request, log, signals
from scrapy.contrib.linkextractors.sgml import SgmlLinkExtractor
from scrapy.contrib.loader import XPathItemLoader
from scrapy.contrib.loader.processor import TakeFirst
from scrapy.core.downloader.handlers.http import HTTPDownloadHandler
from scrapy.core.scheduler import Scheduler
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.dupefilters import RFPDupeFilter
from scrapy.exceptions import DontCloseSpider
from scrapy.http import TextResponse
from scrapy.loader.processors import Join, MapCompose
from scrapy.pipelines.files import FilesPipeline
from scrapy.selector import HtmlXPathSelector, XmlXPathSelector
from scrapy.signalmanager import SignalManager
from scrapy.utils.request import request_fingerprint
from scrapy.xlib.pydispatch import dispatcher as bundled_dispatcher
from twisted.enterprise import adbapi
from twisted.internet import defer, error, reactor, task

A, B = {"saw": "a"}, {"saw": "b"}


def soon(value):
    return task.deferLater(reactor, 0.001, lambda: value)


class StartRequests(Showing):
    expected = [B]

    def start_requests(self):
        return [Request(self.site + "/b")]


class SuperStartRequests(Showing):
    expected = [A, B]

    def start_requests(self):
        yield from super().start_requests()
        yield Request(self.site + "/b")


class MakeRequestsFromUrl(Showing):
    expected = [B]

    def make_requests_from_url(self, url):
        return super().make_requests_from_url(url.replace("/a", "/b"))


class Loader(XPathItemLoader):
    default_item_class = dict
    default_output_processor = TakeFirst()
    words_in = MapCompose(str.upper)
    words_out = Join("+")


class RemovedNames(Showing):
    paths = ["/page"]
    expected = [{"words": "X+Y", "html": ["x", "y"], "xml": ["x", "y"], "links": ["next"]}]

    def parse(self, response):
        log.msg("parsing", level=log.DEBUG, spider=self)
        loader = Loader(response=response)
        loader.add_xpath("words", "//p/text()")
        yield {
            **loader.load_item(),
            "html": HtmlXPathSelector(response).select("/html/body//p").select("text()").extract(),
            "xml": XmlXPathSelector(response).select("/div/P").select("text()").extract(),
            "links": [link.text for link in SgmlLinkExtractor(allow="/b").extract_links(response)],
        }


class Stamping:
    def __init__(self, stamp):
        self.stamp = stamp

    @classmethod
    def from_settings(cls, settings):
        return cls(settings["STAMP"])

    def process_item(self, item, spider):
        return {**item, "stamp": self.stamp}


class FromSettings(Showing):
    custom_settings = {"ITEM_PIPELINES": {Stamping: 1}, "STAMP": 7}
    expected = [{**A, "stamp": 7}]


class Doubling:
    def process_spider_output(self, response, result, spider):
        for item in result:
            yield from (item, item)


class SyncOutput(Showing):
    custom_settings = {"SPIDER_MIDDLEWARES": {Doubling: 500}}
    expected = [A, A]


class Rerouting:
    def process_start_requests(self, start_requests, spider):
        return (request.replace(url=spider.site + "/b") for request in start_requests)


class ProcessStartRequests(Showing):
    custom_settings = {"SPIDER_MIDDLEWARES": {Rerouting: 500}}
    expected = [B]


class EngineCallsWithSpider(Showing):
    expected = [B, {"downloaded": "a"}]

    def parse(self, response):
        self.crawler.engine.crawl(Request(self.site + "/b", super().parse), self)
        download = self.crawler.engine.download(Request(self.site + "/a"), self)
        return download.addCallback(lambda page: [{"downloaded": page.text}])


class EngineCloseSpider(Showing):
    expected = [A]

    def parse(self, response):
        self.crawler.engine.close_spider(self, "enough")
        yield from super().parse(response)
        yield Request(self.site + "/b")


class NamedFiles(FilesPipeline):
    def file_path(self, request, response=None, info=None):
        return os.path.basename(request.url) + ".txt"

    def item_completed(self, results, item, info):
        with open(os.path.join("store", results[0][1]["path"])) as stored:
            return {results[0][1]["path"]: stored.read()}


class FilePathWithoutItem(Showing):
    custom_settings = {"ITEM_PIPELINES": {NamedFiles: 1}, "FILES_STORE": "store"}
    expected = [{"b.txt": "b"}]

    def parse(self, response):
        yield {"file_urls": [self.site + "/b"]}


class BodyAsUnicode(Showing):
    expected = [A]

    def parse(self, response):
        self.log("Spider.log works")
        yield {"saw": response.body_as_unicode()}


class TwistedErrors(Showing):
    custom_settings = {"RETRY_ENABLED": False}
    expected = [{"error": "TimeoutError"}]

    def start_requests(self):
        yield Request(self.site + "/slow", errback=self.failed, meta={"download_timeout": 0.05})

    def failed(self, failure):
        yield {"error": failure.check(error.DNSLookupError, error.TimeoutError).__name__}


class ModuleLevelReactor(Showing):
    expected = [A]

    def parse(self, response):
        return soon(list(super().parse(response)))


class EngineInsides(Showing):
    expected = [{"waiting": 0, "closing": False, "active": [1, 0, 0, 1024], "slot": "127.0.0.1", "crawling": True}]

    def parse(self, response):
        engine, slot = self.crawler.engine, self.crawler.engine.scraper.slot
        assert engine.scraper.spidermw.middlewares and engine.downloader.middleware.middlewares
        assert "http" in engine.downloader.handlers._handlers and self.crawler.spidercls is type(self)
        assert self.crawler.logformatter.crawled and self.crawler.request_fingerprinter.fingerprint(response.request)
        yield {
            "waiting": len(engine.slot.scheduler.mqs),
            "closing": bool(engine.slot.closing),
            "active": [len(slot.active), len(engine.downloader.active), slot.itemproc_size, slot.active_size],
            "slot": engine.downloader._get_slot_key(response.request, self),
            "crawling": self.crawler.crawling,
        }


class HttpUserWithoutDomain(Showing):
    http_user, http_pass = "u", "p"
    paths = ["/authorization"]
    expected = [{"saw": "Basic dTpw"}, {"saw": "None"}]

    def parse(self, response):
        yield from super().parse(response)
        yield Request(response.url.replace("127.0.0.1", "localhost"), super().parse)


class Naming:
    def process_item(self, item, _):
        return {**item, "by": [_.name]}


class NamingAgain:
    def process_item(self, item, _spider):
        return {**item, "by": [*item["by"], len(_spider.name)]}


class PipelineList(Showing):
    custom_settings = {"ITEM_PIPELINES": ["idioms.old.Naming", "idioms.old.NamingAgain"]}
    expected = [{**A, "by": ["PipelineList", 12]}]


class RetryingOnText(RetryMiddleware):
    def process_response(self, request, response, spider):
        assert isinstance(error.TimeoutError(), self.EXCEPTIONS_TO_RETRY)
        return self._retry(request, "empty", spider) or response


class OldRetry(Showing):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {RetryingOnText: 551}, "RETRY_BACKOFF": 0}
    custom_settings["RETRY_GIVE_UP_LOG_LEVEL"] = "INFO"
    expected = [{"retries": 2}]

    def parse(self, response):
        yield {"retries": response.meta["retry_times"]}


class IgnoringQueries(RFPDupeFilter):
    def __init__(self, path=None, debug=False):
        RFPDupeFilter.__init__(self, path, debug)

    def request_fingerprint(self, request):
        return request_fingerprint(request.replace(url=request.url.partition("?")[0]))


class OldDupeFilter(Showing):
    custom_settings = {"DUPEFILTER_CLASS": IgnoringQueries}
    expected = [B]

    def start_requests(self):
        return [Request(f"{self.site}/b?{number}") for number in range(3)]


class AwaitingDeferred(Showing):
    expected = [B]

    async def parse(self, response):
        yield await soon(B)


class RequestAttribute(Showing):
    expected = [{"label": "mine"}]

    def start_requests(self):
        request = Request(self.site + "/a")
        request.label = "mine"
        yield request

    def parse(self, response):
        yield {"label": response.request.label}


class SlotPerAddress(Showing):
    custom_settings = {"CONCURRENT_REQUESTS_PER_IP": 3}
    download_delay = 0.001
    expected = [{"limits": [3, 0.001]}]

    def parse(self, response):
        (slot,) = self.crawler.engine.downloader.slots.values()
        yield {"limits": [slot.concurrency, slot.delay]}


class GoingOffsite(Showing):
    allowed_domains = ["127.0.0.1"]
    expected = [A]

    def parse(self, response):
        yield from super().parse(response)
        yield Request(self.site.replace("127.0.0.1", "localhost") + "/b", super().parse)


class OldOffsiteOn(GoingOffsite):
    custom_settings = {
        "SPIDER_MIDDLEWARES": {"scrapy.spidermiddlewares.offsite.OffsiteMiddleware": 500},
        "DOWNLOADER_MIDDLEWARES": {"scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None},
    }


class OldOffsiteOff(GoingOffsite):
    custom_settings = {"SPIDER_MIDDLEWARES": {"scrapy.contrib.spidermiddleware.offsite.OffsiteMiddleware": None}}
    custom_settings["LOG_LEVEL"] = "ERROR"
    expected = [A, B]


class ContribPathOff(Showing):
    paths = ["/moved"]
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {"scrapy.contrib.downloadermiddleware.redirect.RedirectMiddleware": None},
        "SPIDER_MIDDLEWARES": {"scrapy.contrib.spidermiddleware.httperror.HttpErrorMiddleware": None},
        "EXTENSIONS": {"scrapy.telnet.TelnetConsole": None, "scrapy.extensions.telnet.TelnetConsole": None},
    }
    expected = [{"saw": "moved"}]


class PlainHandler:
    """It has no factory method and no close()."""

    def __init__(self, settings):
        self.body = settings["BODY"]

    def download_request(self, request, spider):
        return soon(TextResponse(request.url, body=self.body + spider.name, encoding="utf-8"))


class OldHandler(Showing):
    custom_settings = {"DOWNLOAD_HANDLERS": {"http": PlainHandler}, "BODY": "from "}
    expected = [{"saw": "from OldHandler"}]


class ShoutingHandler(HTTPDownloadHandler):
    def download_request(self, request, spider):
        return super().download_request(request, spider).addCallback(lambda page: page.replace(body=page.body.upper()))


class HandlerSubclass(Showing):
    custom_settings = {"DOWNLOAD_HANDLERS": {"http": ShoutingHandler}}
    expected = [{"saw": "A"}]


class Waiting:
    @defer.inlineCallbacks
    def process_request(self, request, spider):
        request.meta["waited"] = yield soon(spider.name)

    def process_response(self, request, response, spider):
        return soon(response.replace(body=request.meta["waited"]))

    def open_spider(self, spider):
        self.pool = adbapi.ConnectionPool("sqlite3", ":memory:", check_same_thread=False)

    def process_item(self, item, spider):
        return self.pool.runQuery("SELECT upper(?)", [item["saw"]]).addCallback(lambda rows: {"saw": rows[0][0]})

    def close_spider(self, spider):
        self.pool.close()


class DeferredHooks(Showing):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Waiting: 1}, "ITEM_PIPELINES": {Waiting: 1}}
    expected = [{"saw": "DEFERREDHOOKS"}]


class FromResponse(Showing):
    paths = ["/form"]
    expected = [{"saw": "token=t&user=u"}]

    def parse(self, response):
        return FormRequest.from_response(response, formdata={"user": "u"}, callback=super().parse)


class StatsWithSpider(Showing):
    expected = [{"count": 5, "all": 5}]

    def parse(self, response):
        stats = self.crawler.stats
        stats.set_value("n", 1, spider=self)
        stats.inc_value("n", spider=self)
        stats.max_value("n", stats.get_value("n", spider=self) + 3, spider=self)
        yield {"count": stats.get_stats(self)["n"], "all": stats._stats["n"]}


class GlobalDispatcher(Showing):
    expected = [{"heard": ["opened", "scheduled", "response", "idle", "scheduled", "response"]}]

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.heard = []
        dispatcher.connect(self.opened, signals.spider_opened)
        bundled_dispatcher.connect(self.idle, signal=signals.spider_idle)
        SignalManager(dispatcher.Any).connect(lambda: self.heard.append("response"), signals.response_received)
        dispatcher.connect(lambda: self.heard.append("scheduled"), signals.request_received, weak=False)

    def opened(self, spider):
        self.heard.append("opened")

    def idle(self, spider):
        self.heard.append("idle")
        bundled_dispatcher.disconnect(self.idle, signals.spider_idle)
        self.crawler.engine.crawl(Request(self.site + "/b", lambda response: {"heard": self.heard}), spider)
        raise DontCloseSpider

    def parse(self, response):
        return []


class SpeltOutScheduler(Scheduler):
    def enqueue_request(self, request):
        request.meta["queued"] = self.dqdir or "in memory"
        if not self._dqpush(request):
            self._mqpush(request) if request.url.endswith("a") else self.mqs.push(request)
        return True

    def next_request(self):
        return self.mqs.pop() or self._dqpop()


class SchedulerInsides(Showing):
    custom_settings = {"SCHEDULER": SpeltOutScheduler}
    paths = ["/a", "/b"]
    expected = [{"a": "in memory"}, {"b": "in memory"}]

    def parse(self, response):
        yield {response.text: response.meta["queued"]}


class ScraperInsides(Showing):
    expected = [A, B, {"direct": 1}]

    def parse(self, response):
        scraper = self.crawler.engine.scraper
        scraper._process_spidermw_output({"direct": 1}, None, None, self)
        scraper._process_spidermw_output(Request(self.site + "/b", super().parse), response)
        again = response.replace(request=Request(response.url, super().parse))
        outputs = scraper.call_spider(again, again.request, self)
        return outputs.addCallback(scraper.handle_spider_output, again.request, again, self)
