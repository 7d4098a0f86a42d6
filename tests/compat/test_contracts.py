import re

import pytest

from tests.cli.conftest import shop  # noqa: F401
from tests.docs.pages import blocks
from tests.support import oracle_python
from tests.support.processes import run

SPIDERS = '''
    import os, scrapy
    from scrapy.contracts import Contract
    from scrapy.exceptions import ContractFail

    class Says(Contract):
        name = "says"

        def pre_process(self, response):
            if self.args[0] not in response.text:
                raise ContractFail("no " + self.args[0])

    class Posts(Contract):
        name, request_cls = "posts", scrapy.FormRequest

        def adjust_request_args(self, args):
            return {**args, "formdata": {"q": "1"}}

        def post_process(self, output):
            raise LookupError(str(output))

    class Shop(scrapy.Spider):
        name, start_urls = "shop", ["SITE/start"]

        def parse(self, response):
            """Write to me@shop.test.

            @url SITE/book
            @returns items 1 2
            @returns requests 0 0
            @scrapes title price isbn
            @says Emma
            @says Persuasion
            """
            yield {"title": "Emma"}
            yield scrapy.Request("SITE/next")

        def search(self, response, word):
            """@url SITE/book
            @cb_kwargs {"word": "a b"}
            @meta {"page": 2}
            @returns item 2
            @posts
            """
            return {word: [response.meta["page"], response.request.method, os.environ["SCRAPY_CHECK"]]}

        def broken(self, response):
            """@url SITE/book
            @returns items"""
            raise ValueError("broken")

        def gone(self, response):
            """@url SITE/gone"""
'''


def outcomes(result):
    lines = result.stderr.splitlines()
    wanted = re.compile(r"\[shop\]|(FAIL|ERROR): |[\w.]+(Fail|Error): |FAILED|OK|Ran \d+ contracts")
    return sorted(re.sub(r"^[a-z.]+\.| in [\d.]+s$", "", line) for line in lines if wanted.match(line))


@pytest.mark.once
def test_check_reports_what_scrapys_does(project, site):
    site.pages["/book"] = "<html>Emma</html>"
    project.write("proj/spiders.py", SPIDERS.replace("SITE/", site.url("/")))
    more = "SPIDER_CONTRACTS = {'proj.spiders.Says': 5, 'proj.spiders.Posts': 6}\nTELNETCONSOLE_ENABLED = False"
    project.write("proj/settings.py", project.read("proj/settings.py") + more)
    scrapy = (oracle_python("2.17.0"), "-m", "scrapy")
    ours = project.run("check", "-v")
    assert sorted(site.paths) == ["/book", "/book", "/book", "/gone"]
    theirs = run(*scrapy, "check", "-v", cwd=project.path, timeout=60)
    assert (ours.returncode, outcomes(ours)) == (theirs.returncode, outcomes(theirs))
    assert {"FAILED (failures=4, errors=3)", "LookupError: [{'a b': [2, 'POST', 'true']}]"} <= {*outcomes(ours)}
    assert project.run("check", "-l").stdout == run(*scrapy, "check", "-l", cwd=project.path, timeout=60).stdout


def test_the_manuals_example_passes_and_leaves_the_feed_alone(project, shop):  # noqa: F811
    project.write(
        "proj/spiders.py", blocks("docs/contracts.md", "python")[0].replace("http://127.0.0.1:8765/", shop.url)
    )
    project.write("books.jl", "kept")
    result = project.run("check", "books", "-s", 'FEEDS={"books.jl": {"format": "jl", "overwrite": true}}')
    assert (result.returncode, outcomes(result), project.read("books.jl")) == (0, ["OK", "Ran 2 contracts"], "kept")


DROPS_THE_START = """pass
 class Drop:
  process_start_requests = lambda self, requests, spider: []
 custom_settings = {"SPIDER_MIDDLEWARES": {Drop: 1}}"""


@pytest.mark.parametrize(
    ("contracts", "body", "status", "said"),
    [
        ("@url data:,\n@returns items 1 1", "await asyncio.sleep(0); yield {}", 0, "Ran 1 contract "),
        ("@url data:,\n@returns items 2", "await asyncio.sleep(0); return {}", 1, "Returned 1 items, expected 2..inf"),
        ("@url data:,\n@returns items", "yield {}; 1 / 0", 1, "ERROR: [s] parse (callback)"),
        ("@returns items", "pass", 0, "OK (skipped=1)"),
        ("@url data:,\n@retruns items", "pass", 1, "@retruns is no contract. There are: cb_kwargs"),
        ("@url data:,\n@returns items one", "pass", 1, "up to two numbers, not 'items one'"),
        ("@url data:,\n@meta {page: 1}", "pass", 1, "@meta needs a JSON object"),
        ("@url data:,", DROPS_THE_START, 1, "It was never answered"),
        ("@url data:,", "pass\n def __init__(self, needed): pass", 1, "'needed'"),
        ("@url data:,", "pass\n custom_settings = {'ITEM_PIPELINES': {'gone.P': 1}}", 1, "No module named 'gone'"),
    ],
)
def test_async_callbacks_are_checked_and_no_check_is_left_out_silently(project, contracts, body, status, said):
    method = f" async def parse(self, response):\n  {contracts!r}\n  {body}"
    project.write("proj/spiders.py", f"import asyncio, scrapy\nclass S(scrapy.Spider):\n name = 's'\n{method}")
    result = project.run("check")
    assert (result.returncode, said in result.stderr) == (status, True), result.stderr
