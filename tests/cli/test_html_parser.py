import json

import pytest

pytest.importorskip("turbohtml", reason="needs Python 3.11")

CRAWL = """
    import twscrape
    from twscrape.http.linkextractors import LinkExtractor
    from twscrape.spiders import CrawlSpider, Rule

    class Peek:
        def process_response(self, request, response):
            request.meta["bodies"] = len(response.xpath("//tbody"))
            return response.replace()

    class Rows(CrawlSpider):
        name = "rows"
        start_urls = [%r]
        rules = [Rule(LinkExtractor(restrict_css="table > tr, tbody > tr"), "parse_row")]
        custom_settings = {"DOWNLOADER_MIDDLEWARES": {Peek: 1}}

        def parse_row(self, response):
            title = response.css("title::text").get()
            yield {"title": title, "row": response.css("table > tr ::text").get(), "bodies": response.meta["bodies"]}
"""


def crawl(folder, site, parser):
    site.pages["/"] = site.pages["/row"] = "<html><title>T</title><table><tr><td><a href=/row>1</a></table>"
    folder.write("rows.py", CRAWL % site.url("/"))
    done = folder.run("runspider", "rows.py", "-o", "-:jl", "-L", "WARNING", "-s", f"HTML_PARSER={parser}")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_a_crawl_on_html5(folder, site):
    assert crawl(folder, site, "html5")[0] == {"title": "T", "row": None, "bodies": 1}


def test_a_compared_crawl_gives_lxmls_items_and_lists_the_differences(folder, site):
    item, log = crawl(folder, site, "compare")
    assert item == {"title": "T", "row": "1", "bodies": 0}
    assert 'HTML_PARSER = "html5" would change 3 of 6 answers' in log
    assert f"rows.py:8: xpath('//tbody')\n    2 changed, first on {site.url('/')}\n    lxml:  0 results" in log
    assert f"rows.py:19: css('table > tr ::text')\n    1 changed, first on {site.url('/row')}" in log


@pytest.mark.once
def test_a_new_project_has_html5_and_an_old_one_is_told_of_it(folder):
    folder.run("startproject", "shop", ".")
    settings = folder.read("shop/settings.py")
    assert 'HTML_PARSER = "html5"' in settings
    assert "HTML_PARSER" not in folder.run("doctor").stdout
    folder.write("shop/settings.py", settings.replace('HTML_PARSER = "html5"', ""))
    assert "-s HTML_PARSER=compare" in folder.run("doctor").stdout
