"""The shims give what Scrapy 2.11.2, the last release to have nearly all of them, gives."""

import gc
import warnings

import pytest

from tests.compat.conftest import EXEC
from tests.support import oracle_python
from twscrape import Request, signals
from twscrape.base.signalmanager import SignalManager
from twscrape.compat import dispatcher
from twscrape.compat.utils import deprecate, signal, trackref
from twscrape.exceptions import NotSupported

OBSERVATIONS = r"""
import functools, io, os, pathlib, re, tempfile, warnings
warnings.simplefilter("ignore")
from scrapy import Request, Selector, Spider
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.dupefilters import RFPDupeFilter
from scrapy.http import Response
from scrapy.middleware import MiddlewareManager
from scrapy.pipelines import ItemPipelineManager
from scrapy.settings import Settings
from scrapy.utils import conf, datatypes, decorators, deprecate, job, misc, python, request, response, spider, test, url

def returning():
    yield 1
    return 2

class Built:
    def __init__(self, *args):
        self.args = args
    @classmethod
    def from_settings(cls, settings, extra):
        return cls(settings["BOT_NAME"], extra)
    @python.memoizemethod_noargs
    def fresh(self):
        return object()

post = Request("http://a.example/x?b=1&a=2#f", method="POST", body=b"x", headers={"X-A": "1", "b": ["2", "3"]})
request.request_authenticate(post, "u", "p")
cache, weak = datatypes.LocalCache(2), datatypes.LocalWeakReferencedCache(2)
caseless = datatypes.CaselessDict({"Ab": 1})
cache.update(a=1, b=2, c=3)
weak[post] = weak[1] = "kept"
caseless.setdefault("CD", 2)
with misc.set_environ(SHIM="on"):
    inside = os.environ["SHIM"]
chain = python.MutableChain([1, 2])
next(chain)
chain.extend([3], [4])
built = misc.create_instance(Built, Settings(), None, 1)
crawler = test.get_crawler(settings_dict={"A": 1})
Old = deprecate.create_deprecated_class("Old", Built)
page = Selector(text="<p>a<b>b</b>c</p>")
page.css("b").remove()
failed = Response(post.url, status=503)
retry = RetryMiddleware(Settings()).process_response(post, failed, Spider.from_crawler(test.get_crawler(), "s"))

class Stamp:
    def open_spider(self, spider):
        return spider.name
    def process_item(self, item, spider):
        return [*item, spider.name]

class Plugins(MiddlewareManager):
    component_name = "plugin"
    _get_mwlist_from_settings = classmethod(lambda cls, settings: [Stamp, Stamp])
    def _add_middleware(self, mw):
        super()._add_middleware(mw)
        self.methods["stamp"].append(mw.process_item)

class ByUrl(RFPDupeFilter):
    def __init__(self, path=None, debug=False, fingerprinter=None):
        super().__init__(path, debug, fingerprinter=fingerprinter)
        self.given = fingerprinter

def seen_in_a_new_run(folder):
    dupefilter = RFPDupeFilter(folder)
    dupefilter.open()
    seen = dupefilter.request_seen(post)
    dupefilter.close("finished")
    return seen

kept, piped, named = tempfile.mkdtemp(dir="."), {"ITEM_PIPELINES": {Stamp: 1}}, Spider("named")
retrying, redirecting = (f"scrapy.downloadermiddlewares.{n.lower()}.{n}Middleware" for n in ("Retry", "Redirect"))
edited = Settings({"DOWNLOADER_MIDDLEWARES": {retrying: 1}, "MYSQL_PORT": 7})
for value in [
    Selector(text="<p>é</p>".encode()).css("p::text").get(),
    Plugins.from_settings(Settings())._process_chain("stamp", [], named).result,
    Plugins.from_crawler(crawler).open_spider(named).result,
    ItemPipelineManager.from_settings(Settings(piped)).process_item([], named).result,
    ItemPipelineManager.from_crawler(test.get_crawler(None, piped)).process_item([], named).result,
    ByUrl.from_crawler(crawler).given is crawler.request_fingerprinter,
    seen_in_a_new_run(kept), seen_in_a_new_run(kept), pathlib.Path(kept, "requests.seen").read_text()[40:],
    edited["DOWNLOADER_MIDDLEWARES_BASE"][retrying], edited["DOWNLOADER_MIDDLEWARES_BASE"].pop(redirecting),
    redirecting in edited["DOWNLOADER_MIDDLEWARES_BASE"], "scrapy.other.RetryMiddleware" in edited["EXTENSIONS_BASE"],
    [number for path, number in edited.getwithbase("DOWNLOADER_MIDDLEWARES").items() if "Retry" in path],
    edited.get("DATABASE_URL"), edited.get("MYSQL_HOST", "db"), edited.getint("MYSQL_PORT", 1),
    page.css("p").get(), retry.meta["retry_times"],
    request.request_fingerprint(post), request.request_fingerprint(post, ["b", "X-A", "none"], True),
    post.headers["Authorization"], response.response_httprepr(Response("http://a", status=699)),
    response.response_httprepr(Response("http://a", status=404, headers={"a": "b"}, body=b"x")),
    url.escape_ajax("http://a/x?k=v#!a=b&c"), url.escape_ajax("http://a/#b"), url.parse_url(b"http://a/b").path,
    python.flatten([1, ["ab", (2, [3])]]), python.unique("aAbB", str.lower), python.re_rsearch("a.", "a1 a2 b"),
    python.re_rsearch("z", "a"), [number for number in range(256) if not python.binary_is_text(bytes([number]))],
    python.get_spec(lambda a, b=1: 0), python.get_func_args(functools.partial(lambda a, b, c: 0, 1, c=2)),
    python.get_func_args(Built.fresh, True), python.without_none_values({1: None, 2: 3}),
    python.without_none_values((1, None)), python.equal_attributes(post, post.copy(), ["url", repr]),
    python.equal_attributes(post, post, ["none"]), list(chain), built.args, built.fresh() is built.fresh(),
    misc.md5sum(io.BytesIO(b"abc")), misc.rel_has_nofollow("ugc nofollow"), misc.extract_regex(r"\d", "1 2"),
    inside, os.environ.get("SHIM"), misc.is_generator_with_return_value(functools.partial(returning)),
    misc.is_generator_with_return_value(Built.fresh), list(cache), weak[post], weak[1], weak[Request("http://b")],
    dict(caseless.copy()), caseless["AB"], caseless.get("x", 5), "cD" in caseless, caseless.pop("aB"),
    2 in datatypes.SequenceExclude([1]), conf.build_component_list({"a.B": 2, "a.C": None, "a.D": 1}),
    job.job_dir(Settings()), job.job_dir(Settings({"JOBDIR": "j/k"})), os.path.isdir("j/k"),
    list(spider.iterate_spider_output({"a": 1})), list(spider.iterate_spider_output(None)),
    crawler.settings["A"], crawler.spider, crawler.stats.get_stats(), crawler.settings.frozen,
    crawler.request_fingerprinter is not None, Spider.from_crawler(crawler, "s").crawler is crawler,
    decorators.deprecated("x")(len)("ab"), decorators.defers(len)("ab").result, isinstance(built, Old), Old(1).args,
    issubclass(int, Old), deprecate.method_is_overridden(Old, Built, "fresh"),
]:
    print(value)
"""


def test_the_shims_agree_with_scrapy(script):
    theirs = script(OBSERVATIONS, python=[oracle_python("2.11.2")]).stdout.splitlines()
    assert script(OBSERVATIONS, python=EXEC).stdout.splitlines() == theirs


def test_a_deprecated_class_warns_when_called_or_extended():
    old = deprecate.create_deprecated_class("Old", dict)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        old()
        type(old)("Child", (old,), {})()
    assert [str(each.message) for each in caught] == ["Old is deprecated, use builtins.dict instead."] * 2


def test_live_references_are_counted():
    class Tracked(trackref.object_ref):
        pass

    class OddRequest(Request):
        pass

    first, second, request = Tracked(), Tracked(), OddRequest("data:,")
    assert (trackref.get_oldest("Tracked"), set(trackref.iter_all("Tracked"))) == (first, {first, second})
    assert ["OddRequest", "1"] in [line.split() for line in trackref.format_live_refs().splitlines()]
    with pytest.raises(NotSupported):
        trackref.get_oldest(type(request).__name__)


def test_the_dispatcher_holds_methods_weakly():
    heard = []

    class Listener:
        def closed(self, reason):
            heard.append(reason)

    listener = Listener()
    for _ in range(2):
        dispatcher.connect(listener.closed, signals.spider_closed)
    SignalManager().channel(signals.spider_closed).send(None, "first")
    del listener
    gc.collect()
    assert (heard, SignalManager().channel(signals.spider_closed).receivers) == (["first"], ())


def test_a_local_function_hears_only_its_own_crawl():
    heard, own = [], object()

    def one_crawl(number):
        def collect():
            heard.append(number)

        dispatcher.connect(collect, own)
        dispatcher.send(own)

    one_crawl(1)
    one_crawl(2)
    assert heard == [1, 2]


def test_the_dispatcher_tells_senders_apart():
    own, sender, heard = object(), object(), []
    dispatcher.connect(lambda word: heard.append(word), own, sender, weak=False)
    dispatcher.send(own, object(), word="other")
    dispatcher.send(own, sender, word="sent")
    signal.send_catch_log(own, sender, word="logged")
    signal.disconnect_all(own, sender)
    dispatcher.send(own, sender, word="late")
    assert heard == ["sent", "logged"]
