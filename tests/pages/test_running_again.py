"""Failed pages are listed, and a rerun or --retry brings exactly what is missing."""

import codecs
import json
import stat

import pytest

from tests.support import run_twscrape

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


def test_two_such_pages_do_not_keep_each_other_alive(tree):
    tree.switch("callback-kills", 20, 39)
    assert any(tree.crawl("-sJOBDIR=job").returncode == 0 for _ in range(5))
    assert tree.failed == dict.fromkeys([20, 39], "killed the process")


def test_workers_set_such_a_page_aside_in_one_command(tree, redis_server):
    tree.switch("callback-kills", 39)
    result = tree.crawl("--workers=2")
    assert result.returncode == 0, result.stderr
    assert (tree.failed, tree.all_items - tree.items) == ({39: "killed the process"}, {"39a": 1, "39b": 1})
    assert max(tree.items.values()) == 1
