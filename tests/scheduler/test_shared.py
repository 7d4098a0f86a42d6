"""Workers on one Redis, in this process."""

import time
from collections import Counter
from itertools import pairwise

import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet import reactor
from twisted.internet.defer import gatherResults
from twisted.internet.task import deferLater

from tests.scheduler.test_resuming import Resumable, Scripted, once_fetched
from tests.support import crawl, free_port
from tests.support.processes import run
from tests.support.redis import PASSWORD, RedisServer
from twscrape import signals
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines import DedupPipeline
from twscrape.scheduler import BaseScheduler


class Workers:
    def __init__(self, site, server):
        self.site, self.settings = site, {"DOWNLOAD_DELAY": 0, **server.new_crawl()}
        self.client, self.prefix = server.client, f"twscrape:{{{self.settings['FRONTIER_NAME']}}}:"
        site.pages["/"] = ""

    def one(self, **on):
        on.setdefault("start", lambda s: [s.to("root", dont_filter=True)])
        return crawl(Scripted, self.settings, site=self.site, on=on)

    def several(self, count, **on):
        return gatherResults([self.one(**on) for _ in range(count)])


@pytest.fixture
def workers(site, redis_server):
    return Workers(site, redis_server)


@pytest.fixture
def own_server():
    with RedisServer() as server:
        yield server


def all_names(results):
    return Counter(item["name"] for _, items in results for item in items)


@inlineCallbacks
def test_every_worker_enters_start_and_each_output_runs_once(workers):
    entered = []

    def start(spider):
        entered.append(spider)
        yield from (spider.to(name, dont_filter=True) for name in "aab")
        yield from (spider.to("c"), {"name": "item"}, spider.to("d", callback=lambda _: {"name": "d"}))

    results = yield workers.several(3, start=start)
    assert (len(entered), all_names(results)) == (3, Counter([*"aabcd", "item"]))
    assert [(crawler.result.reason, crawler.ledger.scraped) for crawler, _ in results] == [("finished", 6)] * 3
    assert {key.removeprefix(workers.prefix) for key in workers.client.keys(workers.prefix + "*")} == {
        *("meta", "seen", "ledger")
    }


@inlineCallbacks
def test_item_keys_are_shared(workers):
    workers.settings |= {"ITEM_PIPELINES": {DedupPipeline: 1}, "ITEM_KEY": "name"}
    pages = {str(n): lambda s, n=n: [{"name": n % 5}] for n in range(40)}
    results = yield workers.several(2, root=lambda s: map(s.to, range(40)), **pages)
    assert all_names(results) == Counter(range(5))
    assert [crawler.ledger.dropped for crawler, _ in results] == [35, 35]


@inlineCallbacks
def test_a_hosts_concurrency_holds_across_workers(workers):
    active, peaks = [], []

    def page(request):
        active.append(request)
        time.sleep(0.02)
        peaks.append(len(active))
        active.remove(request)
        return ""

    workers.site.pages["/"] = page
    workers.settings["CONCURRENT_REQUESTS_PER_DOMAIN"] = 3
    results = yield workers.several(3, start=lambda s: map(s.to, range(60)))
    assert (max(peaks) <= 3, all_names(results).total()) == (True, 60)
    assert all(items for _, items in results)


@inlineCallbacks
def test_a_hosts_delay_holds_across_workers(workers):
    sent = []

    def note():
        sent.append(time.time())

    def start(spider):
        spider.crawler.signals.connect(note, signals.request_reached_downloader)
        return map(spider.to, range(8))

    workers.settings |= {"DOWNLOAD_DELAY": 0.05, "RANDOMIZE_DOWNLOAD_DELAY": False, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}
    yield workers.several(3, start=start)
    # A lower bound, which a busy machine cannot break.
    assert len(sent) == 8 and min(later - earlier for earlier, later in pairwise(sent)) >= 0.049


@inlineCallbacks
def test_a_worker_whose_reactor_is_held_up_keeps_its_leases(workers):
    def deadline():
        return workers.client.zrange(workers.prefix + "workers", 0, 0, withscores=True)[0][1]

    def root(spider):
        first = deadline()
        while deadline() < first + 0.6:
            time.sleep(0.05)
        return [{"name": "slow"}]

    workers.settings["FRONTIER_LEASE"] = 0.5
    assert all_names([(yield workers.one(root=root))]) == {"slow": 1}


@inlineCallbacks
def test_a_start_item_of_a_worker_that_fails_is_taken_over(workers):
    def first_start(spider):
        yield {"name": "item"}
        yield spider.to("root")

    def root(spider):
        others.append(workers.one(start=lambda s: [{"name": "item"}, s.to("second")]))
        yield deferLater(reactor, 0.2)
        spider.crawler.job.fail("Crashed")

    others = []
    workers.settings["CHECKPOINT_INTERVAL"] = 0.5
    yield workers.one(start=first_start, root=root)
    crawler, items = yield others[0]
    assert crawler.ledger.scraped == 3 and {"name": "root"} in items


@inlineCallbacks
def test_a_worker_taken_for_dead_goes_on_and_counts_nothing_twice(workers, caplog):
    runs = []

    def root(spider):
        runs.append(spider)
        yield {"name": "root"}
        yield spider.to("child", dont_filter=True)
        if len(runs) == 1:
            yield once_fetched(spider, "child")
            workers.client.delete(*workers.client.keys(workers.prefix + "session:*"))
            yield spider.checkpoint()

    workers.settings |= {"ITEM_PIPELINES": {DedupPipeline: 1}, "ITEM_KEY": "name"}
    crawler, _ = yield workers.one(root=root)
    assert "Redis took this worker for dead" in caplog.text
    assert (len(runs), crawler.ledger.scraped, crawler.ledger.dropped, crawler.result.exit_status()) == (2, 2, 0, 0)


@pytest.mark.parametrize("is_closing", [False, True])
@inlineCallbacks
def test_start_requests_that_redis_lost_are_sent_again(site, own_server, caplog, is_closing):
    workers = Workers(site, own_server)

    def start(spider):
        yield spider.checkpoint()
        workers.client.save()
        yield from (spider.to("a"), once_fetched(spider, "a"))
        yield spider.checkpoint()
        own_server.kill()
        own_server.start("--appendonly", "no")
        yield None if is_closing else spider.checkpoint()

    crawler, _ = yield workers.one(start=start)
    if crawler.result.exit_status():
        assert is_closing and "run the same command again" in crawler.ledger.failures[0]
        crawler, _ = yield workers.one(start=lambda s: [s.to("a")])
    else:
        assert "Redis has lost its latest writes" in caplog.text
    assert (site.paths, crawler.ledger.scraped) == (["/?a"] * 2, 1)


@inlineCallbacks
def test_an_outage_longer_than_a_lease_costs_no_lease(site, own_server, caplog):
    workers = Workers(site, own_server)

    def root(spider):
        own_server.kill()
        yield from (spider.to("a"), deferLater(reactor, 2.5))
        yield deferLater(reactor, 0, own_server.start)

    workers.settings["FRONTIER_LEASE"] = 2
    results = yield workers.several(2, root=root)
    assert (all_names(results), site.paths) == ({"a": 1}, ["/?root", "/?a"])
    assert "Waiting for Redis" in caplog.text and "Redis is back" in caplog.text and PASSWORD not in caplog.text


@inlineCallbacks
def test_redis_coming_back_empty_stops_every_worker(site, own_server, tmp_path):
    job = Resumable(site, tmp_path, own_server.new_crawl())
    crawler = yield job.run(root=lambda s: own_server.client.flushall() and [])
    assert (crawler.result.exit_status(), len(crawler.ledger.failures)) == (1, 1)
    assert "it came back empty" in crawler.ledger.failures[0]
    with pytest.raises(ConfigurationError, match="crawl afresh with an empty JOBDIR"):
        yield job.run()


@inlineCallbacks
def test_a_worker_without_a_folder_does_not_overwrite_the_crawls_items(site, redis_server, tmp_path):
    job = Resumable(site, tmp_path, redis_server.new_crawl() | {"JOBDIR": None})
    job.feed.write_text("of an older crawl")
    yield job.run()
    with pytest.raises(ConfigurationError, match="holds items of this crawl, which would be overwritten"):
        yield job.run()
    assert job.names() == ["root"]


@inlineCallbacks
def test_one_workers_login_serves_all(workers):
    def root(spider):
        while workers.client.zcard(workers.prefix + "workers") < 2:
            yield deferLater(reactor, 0.01)
        yield spider.to("login")

    def login(spider):
        spider.crawler.engine.pause()
        yield spider.to("member")
        yield once_fetched(spider, "member")
        spider.crawler.engine.unpause()

    workers.site.pages["/?login"] = (200, {"Set-Cookie": "session=1"}, "")
    yield workers.several(2, root=root, login=login)
    assert [request.headers["Cookie"] for request in workers.site.requests] == [None, None, "session=1"]


@inlineCallbacks
def test_two_workers_do_not_spoil_one_feed(workers, tmp_path):
    refusals = []

    def root(spider):
        yield workers.one().addErrback(lambda failure: refusals.append(str(failure.value)))
        yield {"name": "root"}

    workers.settings["FEEDS"] = {tmp_path / "items.csv": {"format": "csv"}}
    yield workers.one(root=root)
    assert refusals[0].startswith(f"Another worker is writing {tmp_path / 'items.csv'}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["name\nroot\n"]


@inlineCallbacks
def test_workers_may_append_lines_to_one_feed(workers, tmp_path):
    workers.settings["FEEDS"] = {tmp_path / "items.jl": {"format": "jl"}}
    yield workers.several(2, root=lambda s: map(s.to, range(20)))
    assert len((tmp_path / "items.jl").read_text().splitlines()) == 20


@inlineCallbacks
def test_another_spiders_crawl_is_refused(workers):
    yield workers.one()
    with pytest.raises(ConfigurationError, match=f"belongs to the spider {Scripted.name!r}"):
        yield crawl(type("Other", (Scripted,), {"name": "other"}), workers.settings)


@inlineCallbacks
def test_a_newer_format_is_refused(workers):
    workers.client.hset(workers.prefix + "meta", "version", 3)
    with pytest.raises(ConfigurationError, match=r"newer twscrape \(format 3\)"):
        yield workers.one()
    assert workers.client.keys(workers.prefix + "*") == [workers.prefix + "meta"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"FRONTIER_URL": "redis://:secret@127.0.0.1:{port}"}, "invalid username-password"),
        ({"FRONTIER_URL": "redis://127.0.0.1:{port}"}, "(?i)auth"),
        ({"FRONTIER_URL": "redis://:secret@127.0.0.1:{closed}"}, "Connection refused"),
        ({"FRONTIER_URL": "redis://:secret/word@127.0.0.1:{port}"}, "FRONTIER_URL must be redis://"),
        ({"FRONTIER_URL": "redis://127.0.0.1:{closed}/secret@127.0.0.1"}, "FRONTIER_URL must be redis://"),
        ({"FRONTIER_URL": "redis://127.0.0.1:{port}?pasword=secret"}, "FRONTIER_URL must be redis://"),
        ({"FRONTIER_URL": "mysql://127.0.0.1:{port}"}, "FRONTIER_URL must be redis://"),
        ({"FRONTIER_LEASE": "0"}, "FRONTIER_LEASE must be from"),
        ({"CHECKPOINT_INTERVAL": "0"}, "CHECKPOINT_INTERVAL must be more than 0"),
        ({"SCHEDULER": f"{BaseScheduler.__module__}.BaseScheduler"}, "needs twscrape's Scheduler"),
    ],
)
@inlineCallbacks
def test_a_mistake_in_the_set_up_is_named(workers, redis_server, settings, message):
    ports = {"port": redis_server.port, "closed": free_port()}
    workers.settings |= {"FRONTIER_CONNECT_TIMEOUT": 0} | {name: v.format(**ports) for name, v in settings.items()}
    with pytest.raises(ConfigurationError, match=message) as raised:
        yield workers.one()
    assert "secret" not in str(raised.value)


@inlineCallbacks
def test_tls(site, tmp_path):
    pem, port = tmp_path / "server.pem", free_port()
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, check=True)
    options = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    with RedisServer(*options) as server:
        workers = Workers(site, server)
        workers.settings["FRONTIER_URL"] = f"rediss://:{PASSWORD}@127.0.0.1:{port}"
        with pytest.raises(ConfigurationError, match="CERTIFICATE_VERIFY_FAILED"):
            yield workers.one()
        workers.settings["FRONTIER_URL"] += f"?ssl_ca_certs={pem}"
        assert all_names([(yield workers.one())]) == {"root": 1}


@inlineCallbacks
def test_a_workers_folder_belongs_to_one_crawl(site, redis_server, tmp_path):
    job = Resumable(site, tmp_path, redis_server.new_crawl())
    yield job.run()
    job.settings |= redis_server.new_crawl()
    with pytest.raises(ConfigurationError, match="belongs to a worker of the crawl"):
        yield job.run()
