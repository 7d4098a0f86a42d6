import pytest

SPIDERS = """
    import scrapy

    class Books(scrapy.Spider):
        name = "books"

        def __init__(self, year="0", **kwargs):
            self.year = int(year)
"""


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("crwl books", 2, "Unknown command: crwl. Did you mean crawl?"),
        ("crawl", 2, "missing the spider's name"),
        ("crawl books films", 2, "unexpected argument 'films'"),
        ("crawl books --bogus", 2, "unknown option --bogus"),
        ("crawl books -a year", 2, "Invalid -a value, use -a NAME=VALUE"),
        ("crawl books -s", 2, "argument -s/--set: expected one argument"),
        ("crawl books -t json", 2, "-t sets the format of -o or -O, and neither was given"),
        ("crawl book", 1, "Spider not found: book. Did you mean books?"),
        ("crawl books -s CONCURRENT_REQUESTS=x", 1, "CONCURRENT_REQUESTS"),
        ("crawl books --stats-json scrapy.cfg/stats.json", 1, "Cannot write --stats-json scrapy.cfg/stats.json"),
        ("runspider nope.py", 2, "File not found: nope.py"),
        ("runspider scrapy.cfg", 2, "Not a Python source file: scrapy.cfg"),
        ("runspider proj/settings.py", 2, "No spider found in file: proj/settings.py"),
        ("parse data:, -m [1]", 2, "expected a JSON object"),
        ("parse data:,", 1, "Unable to find spider for: data:,"),
        ("parse data:, --spider books -c nope", 1, "Cannot find callback 'nope' in spider: books"),
        ("fetch nope://user:secret@host/", 1, "Cannot fetch nope://user:***@host/: UnsupportedURLSchemeError"),
        ("genspider books example.com", 1, "Spider 'books' already exists"),
        ("genspider -t nope a example.com", 2, "available: basic, crawl, csvfeed, xmlfeed"),
        ("startproject 1x", 1, "cannot be called '1x'"),
        ("startproject json", 1, "Module 'json' already exists"),
        ("startproject other .", 1, "scrapy.cfg already exists"),
    ],
)
def test_a_mistake_gets_one_line_and_its_status(project, line, status, message):
    project.write("proj/spiders.py", SPIDERS)
    done = project.run(*line.split())
    (error,) = [line for line in done.stderr.splitlines() if not line.startswith("usage: ")]
    assert error.startswith("twscrape: error: ")
    assert message in error
    assert done.returncode == status


def test_crawl_outside_a_project(folder):
    done = folder.run("crawl", "books")
    assert done.returncode == 2
    assert "crawl needs a project" in done.stderr


def test_an_error_in_the_users_code_shows_their_frames_only(project):
    project.write("proj/spiders.py", SPIDERS)
    done = project.run("crawl", "books", "-a", "year=soon")
    assert done.returncode == 1
    assert done.stderr.startswith("twscrape: error: ValueError: invalid literal")
    assert done.stderr.count("File ") == 1
    assert 'spiders.py", line 8, in __init__' in done.stderr
    assert project.run("crawl", "books", "-a", "year=soon", "--traceback").stderr.count("File ") > 1


@pytest.mark.parametrize("source", ["\ndef broken(:\n", "\nimport not_installed\n"])
def test_a_settings_module_that_cannot_load_is_located(project, source):
    project.write("proj/settings.py", source)
    done = project.run("list")
    assert done.returncode == 1
    assert 'settings.py", line 2' in done.stderr
    assert "Traceback" not in done.stderr
