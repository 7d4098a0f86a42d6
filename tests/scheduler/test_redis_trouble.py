"""A Redis that is down, has failed over or loses keys, and the renewal of a shared crawl."""

import os
import signal
from collections import Counter

import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet import reactor
from twisted.internet.task import LoopingCall

import twscrape
from tests.scheduler.test_resuming import Resumable, Scripted, once_fetched
from tests.scheduler.test_shared import Workers, all_names, own_server, workers  # noqa: F401
from tests.scheduler.web import wait_until
from tests.support import free_port
from tests.support.redis import PASSWORD, RedisServer
from twscrape.exceptions import ConfigurationError
from twscrape.job.redis import thread

# ruff: noqa: F811


def once(condition):
    loop = LoopingCall(lambda: condition() and loop.stop())
    return loop.start(0.01).addTimeout(30, reactor)


@inlineCallbacks
def test_an_outage_past_its_deadline_stops_the_crawl_and_the_same_command_finishes_it(site, own_server, tmp_path):
    job = Resumable(site, tmp_path, own_server.new_crawl() | {"FRONTIER_OUTAGE_TIMEOUT": 0.2})

    def root(spider):
        yield spider.checkpoint()
        own_server.kill()
        yield {"name": "root"}

    crawler = yield job.run(root=root)
    assert "gave up after 0.2 s (FRONTIER_OUTAGE_TIMEOUT)" in crawler.ledger.failures[0]
    own_server.start()
    assert ((yield job.run()).result.exit_status(), job.names()) == (0, ["root"])


@pytest.mark.parametrize("trouble", [signal.SIGKILL, signal.SIGSTOP], ids=["down", "hung"])
@inlineCallbacks
def test_a_stop_ends_the_wait_for_redis(site, own_server, monkeypatch, trouble):
    def root(spider):
        os.kill(own_server.client.info()["process_id"], trouble)
        spider.crawler.stop()
        return []

    monkeypatch.setattr(thread, "_PATIENCE_WHEN_STOPPING", 0.2)
    crawler, _ = yield Workers(site, own_server).one(root=root)
    assert crawler.result.exit_status() == 1 and "stopped while waiting for Redis" in crawler.ledger.failures[0]


@pytest.mark.parametrize(("serves_stale", "refusal"), [("yes", "read only replica"), ("no", "MASTER is down")])
@inlineCallbacks
def test_a_server_that_is_a_replica_for_a_while_is_waited_for(site, own_server, caplog, serves_stale, refusal):
    def root(spider):
        own_server.client.config_set("replica-serve-stale-data", serves_stale)
        own_server.client.replicaof("127.0.0.1", free_port())
        yield spider.to("a")
        yield once(lambda: refusal in caplog.text)
        own_server.client.replicaof("no", "one")

    result = yield Workers(site, own_server).one(root=root)
    assert (all_names([result]), result[0].result.exit_status()) == ({"a": 1}, 0)


@inlineCallbacks
def test_a_failover_is_followed_to_the_new_primary(site, own_server, tmp_path, caplog):
    """The address is a link, which is turned as a name or a proxy would be. Open connections stay where they are."""
    address, options = tmp_path / "r", {"masterauth": PASSWORD, "repl-diskless-sync-delay": 0}
    for name, value in options.items():
        own_server.client.config_set(name, value)
    with RedisServer("--masterauth", PASSWORD) as replica:
        address.symlink_to(own_server.socket)
        replica.client.replicaof("127.0.0.1", own_server.port)
        wait_until(lambda: replica.client.info()["master_link_status"] == "up")

        def root(spider):
            yield from (spider.to("a"), once_fetched(spider, "a"), spider.checkpoint())
            own_server.client.execute_command("FAILOVER")
            yield once(lambda: "read only replica" in caplog.text)
            address.unlink()
            address.symlink_to(replica.socket)
            yield spider.to("b")

        workers = Workers(site, own_server)
        workers.settings |= {"FRONTIER_URL": f"unix://:{PASSWORD}@{address}", "FRONTIER_OUTAGE_TIMEOUT": 20}
        result = yield workers.one(root=root)
        assert (all_names([result]), result[0].result.exit_status()) == ({"a": 1, "b": 1}, 0)
        assert replica.client.hget(workers.prefix + "meta", "done") == "3"


@inlineCallbacks
def test_a_replica_that_has_nothing_yet_is_not_taken_for_an_emptied_server(site, own_server, tmp_path):
    job = Resumable(site, tmp_path, own_server.new_crawl() | {"FRONTIER_CONNECT_TIMEOUT": 0})
    yield job.run()
    with RedisServer("--replicaof", "127.0.0.1", free_port()) as replica:
        job.settings["FRONTIER_URL"] = replica.url
        with pytest.raises(ConfigurationError, match="read only replica"):
            yield job.run()


KEYS = "meta seen claims queue:* hosts ready resting workers leases:* names record:* cookies cookie-changes ledger"


@pytest.mark.parametrize("key", [*KEYS.split(), "failed", "suspects"])
@inlineCallbacks
def test_a_lost_key_is_named_and_the_crawl_refused_from_then_on(workers, tmp_path, key):
    job = Resumable(workers.site, tmp_path, workers.settings | {"CONCURRENT_REQUESTS": 1})
    job.settings |= {"DOWNLOAD_SLOTS": {"slow": {"delay": 100}}}
    job.site.pages["/?root"] = (200, {"Set-Cookie": "a=1"}, "")
    job.site.pages["/?bad"] = (403, {}, "")

    def root(spider):
        yield from (spider.to("bad"), spider.to("first", meta={"download_slot": "slow"}))
        yield from (once_fetched(spider, "bad"), once_fetched(spider, "first"))
        spider.crawler.engine.pause()
        yield spider.checkpoint()
        yield spider.to("waiting")
        yield spider.crawler.job.frontier.claim(b"k" * 16, spider.crawler.job.current_work())
        yield spider.checkpoint()
        assert workers.client.delete(*workers.client.keys(workers.prefix + key))
        spider.crawler.engine.unpause()

    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "in-hand").write_bytes(b"s" * 16 + b"\1")
    crawler = yield job.run(root=root).addTimeout(20, reactor)
    named = f"has lost the key {workers.prefix}{key.rstrip('*')}"
    assert crawler.result.exit_status() == 1 and named in crawler.ledger.failures[0]
    with pytest.raises(ConfigurationError, match="has lost the key"):
        yield job.run()


@inlineCallbacks
def test_an_evicting_server_is_named_at_the_start_and_when_it_has_evicted(site, caplog):
    with RedisServer("--maxmemory", "50mb", "--maxmemory-policy", "allkeys-lru") as server:

        def root(spider):
            assert "may lose this crawl. Its maxmemory-policy is allkeys-lru" in caplog.text
            server.client.config_set("maxmemory", 1)
            yield once(lambda: not server.client.dbsize())
            server.client.config_set("maxmemory", "50mb")

        crawler, _ = yield Workers(site, server).one(root=root)
    assert "maxmemory-policy is allkeys-lru" in crawler.ledger.failures[0] and not crawler.ledger.spider_errors


@inlineCallbacks
def test_a_worker_that_stands_still_for_too_long_lets_its_lease_run_out(workers, caplog):
    def root(spider):
        wait_until(lambda: not workers.client.zcount(workers.prefix + "workers", workers.client.time()[0], "+inf"))
        return [{"name": "late"}]

    workers.settings |= {"FRONTIER_LEASE": 0.5, "FRONTIER_STALL_TIMEOUT": 1}
    assert all_names([(yield workers.one(root=root))]) == {"late": 1}
    assert "stood still for 1 s (FRONTIER_STALL_TIMEOUT)" in caplog.text


@inlineCallbacks
def test_workers_that_start_together_renew_once_despite_a_failed_page(workers):
    workers.settings["JOBDIR_RENEW"] = True
    workers.site.pages["/?bad"] = (403, {}, "")
    identities = set()
    for rounds in (1, 2, 3):
        results = yield workers.several(3, root=lambda s: map(s.to, ["a", "b", "bad"]))
        assert (all_names(results), [each.ledger.scraped for each, _ in results]) == ({"a": 1, "b": 1}, [2, 2, 2])
        assert Counter(workers.site.paths) == {f"/?{name}": rounds for name in ("root", "a", "b", "bad")}
        identities |= {crawler.this_run.identity for crawler, _ in results}
        assert len(identities) == rounds


@inlineCallbacks
def test_a_worker_that_started_before_the_crawl_finished_does_not_renew_it(workers):
    late = twscrape.Crawler(Scripted, workers.settings | {"JOBDIR_RENEW": True})
    yield workers.one()
    yield late.crawl(site=workers.site, on={"start": lambda s: [s.to("root", dont_filter=True)]})
    assert workers.site.paths == ["/?root"]


@inlineCallbacks
def test_renewing_resumes_an_unfinished_crawl_and_survives_an_emptied_server(site, own_server, tmp_path):
    job = Resumable(site, tmp_path, own_server.new_crawl() | {"JOBDIR_RENEW": True})

    def interrupted(spider):
        yield from (spider.to("a"), once_fetched(spider, "a"))
        spider.crawler.stop()

    yield job.run(start=interrupted)
    for fetched in (2, 4, 6):
        yield job.run(start=lambda s: map(s.to, "ab"))
        assert (job.names(), len(site.paths)) == (["a", "b"], fetched)
        if fetched == 4:
            own_server.client.flushall()


@inlineCallbacks
def test_a_feed_of_the_last_round_may_be_overwritten_and_one_of_this_round_not(site, redis_server, tmp_path):
    job = Resumable(site, tmp_path, redis_server.new_crawl() | {"JOBDIR": None, "JOBDIR_RENEW": True})
    yield job.run()
    yield job.run()
    job.settings["JOBDIR_RENEW"] = False
    with pytest.raises(ConfigurationError, match="holds items of this crawl"):
        yield job.run()
    os.utime(job.feed, (0, 0))
    assert ((yield job.run()).result.exit_status(), job.names()) == (0, [])


@inlineCallbacks
def test_a_crawl_that_missed_its_expectations_is_renewed_unless_somebody_went_on_with_it(workers):
    def giving_up(reason):
        def root(spider):
            yield from map(spider.to, "ab")
            spider.crawler.engine.close_spider(reason=reason)

        workers.settings["CONCURRENT_REQUESTS"] = 1
        return root

    workers.settings["JOBDIR_RENEW"] = True
    yield workers.one(root=giving_up("expectations_missed"))
    crawler, items = yield workers.one(root=lambda s: [s.to("c")])
    assert (items, crawler.ledger.requests.scheduled, crawler.result.exit_status()) == ([{"name": "c"}], 2, 0)

    yield workers.one(root=giving_up("expectations_missed"))
    workers.settings["JOBDIR_RENEW"] = False
    yield workers.one(start=lambda s: [s.crawler.stop() and None])
    workers.settings["JOBDIR_RENEW"] = True
    crawler, _ = yield workers.one(root=lambda s: [s.to("c")])
    assert (workers.site.paths.count("/?root"), crawler.ledger.scraped) == (3, 2)
