import sqlite3
from decimal import Decimal

from tests.support import ROOT, run_twscrape
from twscrape import __version__
from twscrape._speedups import FORM

CUSTOM_COMMAND = """
    from scrapy.commands import ScrapyCommand

    class Command(ScrapyCommand):
        requires_project = True
        default_settings = {"GREETING": "hello", "BOT_NAME": "overruled"}

        def add_options(self, parser):
            ScrapyCommand.add_options(self, parser)
            parser.add_option("-n", dest="times", type="int", default=1, help="100% of the time (%default)")
            parser.add_option("", "--status", type="int", nargs=1, default=0)

        def run(self, args, opts):
            for name in self.crawler_process.spider_loader.list():
                self.crawler_process.crawl(name, *args)
            self.crawler_process.start()
            print(self.settings["GREETING"] * opts.times, self.settings["BOT_NAME"])
            self.exitcode = opts.status
"""
SPIDER = """
    import scrapy

    class One(scrapy.Spider):
        name, start_urls = "one", ["data:,"]

        def parse(self, response):
            print("crawled")
            yield {"a": 1}
"""


def test_python_m_twscrape_says_which_form_runs():
    lines = run_twscrape("version", "-v").stdout.splitlines()
    assert lines[:2] == [f"twscrape     : {__version__}", f"Form         : {FORM}"]


def test_every_command_is_listed_and_documented(folder):
    listed = [line.split()[0] for line in folder.run().stdout.splitlines() if line.startswith("  ")]
    assert {"crawl", "demo", "explain", "shell"} <= set(listed)
    manual = (ROOT / "docs/commands.md").read_text()
    assert [name for name in listed if f"`{name}" not in manual] == []


def test_list_and_settings(project):
    project.write("proj/spiders.py", SPIDER + SPIDER.replace("One", "Another").replace('"one"', '"another"'))
    assert project.run("list", cwd="proj").stdout == "another\none\n"
    assert project.run("settings", "--get", "BOT_NAME").stdout == "proj\n"
    assert project.run("settings", "--getlist", "X", "-s", "X=a,b").stdout == "['a', 'b']\n"
    assert project.run("settings", "--get", "EXTENSIONS", "-s", 'EXTENSIONS={"a.B": 1}').stdout == '{"a.B": 1}\n'


def test_an_old_custom_command(project):
    project.write("proj/settings.py", project.read("proj/settings.py") + "COMMANDS_MODULE = 'proj.commands'\n")
    project.write("proj/commands/__init__.py", "")
    project.write("proj/commands/crawlall.py", CUSTOM_COMMAND)
    project.write("proj/spiders.py", SPIDER)
    done = project.run("crawlall", "-n", "2", "--status", "7")
    assert (done.returncode, done.stdout) == (7, "crawled\nhellohello proj\n")
    assert "100% of the time (1)" in project.run("crawlall", "-h").stdout
    lossy = project.run("crawlall", "-s", 'FEEDS={"scrapy.cfg/out.jl": {"format": "jl"}}')
    assert lossy.returncode == 1


def test_a_command_from_an_entry_point_and_execute_from_a_script(folder):
    folder.write("plugin-1.dist-info/METADATA", "Name: plugin\nVersion: 1\n")
    folder.write("plugin-1.dist-info/entry_points.txt", "[scrapy.commands]\ngreet = plugin:Greet\n")
    folder.write(
        "plugin.py",
        """
        from scrapy.cmdline import execute
        from scrapy.commands import ScrapyCommand
        from scrapy.settings import Settings

        class Greet(ScrapyCommand):
            requires_crawler_process = False

            def run(self, args, opts):
                execute(["scrapy", "settings", "--get", "WHO"], Settings({"WHO": args[0]}))
        """,
    )
    folder.write("scrapy.cfg", "")
    assert folder.run("greet", "you").stdout == "you\n"


def test_demo_stores_clean_books_whatever_project_is_around(project):
    project.write("proj/settings.py", "FEEDS = {'not-mine.jl': {'format': 'jl'}}\n")
    done = project.run("demo")
    assert done.returncode == 0
    assert f"({FORM})" in done.stderr
    assert "Items: 541 received = 480 scraped + 61 dropped + 0 errored + 0 in flight" in done.stderr
    assert not (project.path / "not-mine.jl").exists()
    rows = sqlite3.connect(project.path / "books.db").execute("select title, price, in_stock from books order by isbn")
    books = [(title, Decimal(str(price)), in_stock) for title, price, in_stock in rows]
    assert len(books) == 480
    assert books[6] == ("The Northern Harbour", Decimal("9.59"), False)


def test_demo_refuses_a_port_in_use(folder, site):
    done = folder.run("demo", "--serve", "--port", site.port)
    assert done.returncode == 1
    assert f"cannot listen on port {site.port}" in done.stderr


def test_the_example_is_an_ordinary_project(folder, shop):
    url = f"{shop.url}books/3"
    done = folder.run("parse", url, "--spider", "books", "-c", "parse_book", cwd=ROOT / "examples/bookstation")
    assert "'isbn': '9790000000003'" in done.stdout
