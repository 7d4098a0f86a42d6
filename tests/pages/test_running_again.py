"""Failed pages are listed, and a rerun or --retry brings exactly what is missing."""

import codecs
import fcntl
import json
import os
import socket
import stat

import pytest

from tests.support import run_twscrape
from twscrape import Crawler, Spider
from twscrape.job import failed_pages

pytestmark = pytest.mark.once

RETRY = "--retry=failed-pages.jsonl"


def test_the_second_run_brings_exactly_the_missing_items(tree, mode):
    tree.statuses |= {2: 503, 15: 503}
    tree.switch("callback-raises", 3)
    tree.switch("pipeline-raises", "1b", "13a")
    first = tree.crawl(*mode)
    assert first.returncode == 0
    assert ("The job is incomplete" if mode else "add: --retry failed-pages.jsonl") in first.stderr
    in_pipeline = "ConnectionError in OwnDatabase"
    failed = {1: in_pipeline, 2: "status 503", 3: "KeyError in the spider", 13: in_pipeline, 15: "status 503"}
    assert tree.failed == failed
    assert stat.S_IMODE((tree.folder / "failed-pages.jsonl").stat().st_mode) == 0o600
    if mode:
        assert "tree: incomplete" in run_twscrape("jobs", "job", cwd=tree.folder).stdout

    tree.heal()
    fetched = set(tree.site.paths)
    tree.site.requests.clear()
    second = tree.crawl("--strict", *(mode or [RETRY]))
    assert second.returncode == 0, second.stderr
    assert tree.items == tree.all_items
    never_fetched = {f"/?{number}" for number in range(tree.size)} - fetched
    assert sorted(tree.site.paths) == sorted(never_fetched | {f"/?{number}" for number in failed})
    assert not list(tree.folder.glob("*failed-pages*"))
    if mode:
        assert (tree.ledger["requests"]["answered"], tree.ledger["received"]) == (40, 80)


def test_a_page_that_fails_again_and_again_gives_its_items_once(tree, mode):
    tree.switch("callback-raises", 39)
    tree.crawl(*mode)
    again = tree.crawl("--strict", RETRY, *mode)
    complaint = "Failed: --strict, and there were errors\n" if mode else "Failed: every page failed\n"
    assert (again.returncode, again.stderr.endswith(complaint)) == (1, True)
    assert (tree.failed, tree.ledger["requests"]["failed"]) == ({39: "KeyError in the spider"}, 1)
    tree.heal()
    tree.crawl(RETRY, *mode)
    assert tree.items == tree.all_items


def test_workers_without_a_folder_leave_a_file_to_retry(tree, redis_server):
    tree.statuses[2] = 403
    tree.crawl("--workers=2")
    tree.heal()
    tree.crawl("--workers=2", RETRY)
    assert tree.items == tree.all_items


def test_a_page_that_always_fails_does_not_stop_a_renewal(tree):
    tree.statuses[39] = 403
    for _ in range(2):
        tree.crawl("-sJOBDIR=job", "-sJOBDIR_RENEW=1")
    assert tree.site.paths.count("/?0") == 2


def test_nor_does_one_that_stops_the_crawl_by_its_error(tree):
    tree.switch("callback-raises", 3)
    for _ in range(3):
        tree.crawl("-sJOBDIR=job", "-sJOBDIR_RENEW=1", "-sCLOSESPIDER_ERRORCOUNT=1")
    assert tree.site.paths.count("/?0") == 2


def test_workers_renew_a_crawl_that_was_stopped_for_its_expectations(tree, redis_server):
    tree.size = 1500
    options = ["--workers=1", "-sJOBDIR=job", "-sJOBDIR_RENEW=1"]
    assert "stopped (expectations_missed)" in tree.crawl(*options, '-sEXPECT_FIELDS={"price": 0.99}').stderr
    tree.size = 4
    assert (tree.crawl(*options).returncode, tree.items) == (0, tree.all_items)


def test_a_folder_that_another_program_has_locked_is_not_waited_for(tree, monkeypatch):
    monkeypatch.setattr(failed_pages, "_LOCK_PATIENCE", 0.01)
    spider = Spider("tree")
    crawler = Crawler(Spider, {"FAILED_PAGES": str(tree.folder / "failed.jsonl")})
    crawler.spider = spider
    folder = os.open(tree.folder, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    crawler.pages.file.add({"url": "http://shop.test/"})
    os.close(folder)
    assert [each["url"] for each in tree.lines("failed.jsonl")] == ["http://shop.test/"]


@pytest.mark.parametrize(("options", "status"), [([], 0), (["-sFAILED_PAGES=failed-pages.jsonl"], 1)])
def test_a_file_that_cannot_be_written_fails_the_crawl_only_if_it_was_asked_for(tree, options, status):
    (tree.folder / "failed-pages.jsonl").mkdir()
    tree.statuses[39] = 403
    result = tree.crawl(*options)
    assert result.returncode == status
    assert "Cannot write the failed pages" in result.stderr and "--retry" not in result.stderr


def test_a_retry_that_is_stopped_lists_what_it_did_not_reach(tree):
    tree.statuses[1] = 403
    tree.crawl()
    tree.heal()
    tree.crawl(RETRY, "-sCLOSESPIDER_PAGECOUNT=1")
    assert tree.failed == dict.fromkeys([4, 5, 6], "not reached")
    tree.crawl(RETRY)
    assert (tree.items, list(tree.folder.glob("*failed-pages*"))) == (tree.all_items, [])


def test_a_retry_is_not_answered_by_the_failure_in_the_cache(tree):
    tree.statuses[1] = 503
    tree.crawl("-sHTTPCACHE_ENABLED=1")
    tree.heal()
    tree.crawl("-sHTTPCACHE_ENABLED=1", RETRY)
    assert tree.items == tree.all_items


def test_a_retry_leaves_the_proxy_to_its_own_environment(tree, mode, monkeypatch):
    with socket.socket() as unanswering, monkeypatch.context() as first_day:
        unanswering.bind(("127.0.0.1", 0))
        first_day.setenv("http_proxy", f"http://user:secret@127.0.0.1:{unanswering.getsockname()[1]}")
        first_day.delenv("no_proxy", raising=False)
        first_day.delenv("NO_PROXY", raising=False)
        tree.crawl("-sHOST_PAUSE_MAX=0", *mode)
    assert (list(tree.failed), tree.site.requests) == ([0], [])
    assert "Proxy-Authorization" not in (tree.folder / "failed-pages.jsonl").read_text()
    tree.crawl(RETRY, *mode)
    assert tree.items == tree.all_items


def test_a_new_crawl_replaces_only_its_own_records(tree):
    tree.statuses[38] = 403
    tree.crawl("-acategory=toys")
    tree.statuses = {39: 403}
    for _ in range(2):
        tree.crawl()
    assert [each["url"][-2:] for each in tree.lines("failed-pages.jsonl")] == ["38", "39"]


def test_a_retry_has_the_pages_cookies_and_reads_a_file_that_an_editor_saved(tree):
    page = tree.page
    tree.site.pages["/?0"] = lambda request: (200, {"Set-Cookie": "session=abc"}, page(request)[2])
    tree.statuses[39] = 403
    tree.crawl()
    file = tree.folder / "failed-pages.jsonl"
    file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    tree.heal()
    tree.crawl(RETRY)
    assert (tree.site.requests[-1].headers["Cookie"], tree.items) == ("session=abc", tree.all_items)
    assert not file.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "line 1: it was written by a newer twscrape (format 2)"),
        ({"spider": "other"}, "has no failed pages of the spider tree, only of other"),
        ({"request": [1, "http://127.0.0.1/", {"c": "removed"}]}, "line 1: cannot read the request"),
    ],
)
def test_a_file_that_cannot_be_retried_is_refused(tree, change, message):
    record = {"version": 1, "id": "a", "crawl": "b", "spider": "tree", "url": "http://127.0.0.1/"}
    (tree.folder / "failed-pages.jsonl").write_text(json.dumps(record | change))
    result = tree.crawl(RETRY)
    assert (result.returncode, message in result.stderr, tree.site.paths) == (1, True, [])


@pytest.mark.parametrize(("fault", "culprit"), [("callback-kills", 39), ("pipeline-kills", "39a")])
def test_a_page_that_kills_the_process_is_set_aside_in_the_third_run(tree, fault, culprit):
    tree.switch(fault, culprit)
    runs = [tree.crawl("-sJOBDIR=job") for _ in range(3)]
    assert [bool(run.returncode) for run in runs] == [True, True, False]
    assert f"Setting <GET {tree.site.url('/?39')}> aside" in runs[2].stderr
    assert (tree.failed, tree.all_items - tree.items) == ({39: "killed the process"}, {"39a": 1, "39b": 1})
    tree.heal()
    assert tree.crawl("-sJOBDIR=job", "--strict").returncode == 0
    assert tree.items == tree.all_items


def test_a_worker_without_a_folder_finds_such_a_page_too(tree, redis_server, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tree.folder))
    options = [f"-s{name}={value}" for name, value in (redis_server.new_crawl() | {"FRONTIER_LEASE": 0.5}).items()]
    tree.switch("callback-kills", 39)
    runs = [run_twscrape(*tree.command("-oout.jl", *options), cwd=tree.folder) for _ in range(3)]
    assert ([bool(run.returncode) for run in runs], tree.failed) == ([True, True, False], {39: "killed the process"})
    assert (set(tree.all_items) - set(tree.items), list(tree.folder.glob("*in-hand*"))) == ({"39a", "39b"}, [])


def test_two_such_pages_do_not_keep_each_other_alive(tree):
    tree.switch("callback-kills", 20, 39)
    assert any(tree.crawl("-sJOBDIR=job").returncode == 0 for _ in range(5))
    assert tree.failed == dict.fromkeys([20, 39], "killed the process")


@pytest.mark.parametrize(("fault", "culprit"), [("callback-kills", 39), ("pipeline-kills", "39a")])
def test_workers_set_such_a_page_aside_in_one_command(tree, redis_server, fault, culprit):
    tree.switch(fault, culprit)
    result = tree.crawl("--workers=2")
    assert result.returncode == 0, result.stderr
    assert (tree.failed, tree.all_items - tree.items) == ({39: "killed the process"}, {"39a": 1, "39b": 1})
    assert max(tree.items.values()) == 1
