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
        ("crawl books DATABASE_URL=mysql://me:secret@db/shop", 2, "argument 'DATABASE_URL=mysql://me:***@db/shop'"),
        ("crawl books --bogus", 2, "unknown option --bogus"),
        ("crawl books --ouput=a.csv", 2, "unknown option --ouput. Did you mean --output?"),
        ("-L ERROR crawl book", 1, "Spider not found: book."),
        ("crawl proj/spiders.py", 1, '"twscrape runspider proj/spiders.py" runs it'),
        ("runspider books", 2, '"twscrape crawl books" runs it'),
        ("crawl books --pidfile scrapy.cfg/pid", 1, "Cannot write --pidfile scrapy.cfg/pid"),
        ("crawl books --profile scrapy.cfg/out", 1, "Cannot write --profile scrapy.cfg/out"),
        ("fetch nope.html -s RETRY_ENABLED=0", 1, "/nope.html: FileNotFoundError"),
        ("parse data:, --spider books -c prase", 1, "Did you mean parse?"),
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
        ("genspider a http://[", 2, "'http://[' names no host"),
        ("genspider a /books", 2, "names no host"),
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


def test_a_syntax_error_is_told_once(folder):
    folder.write("broken.py", "class Books\n")
    first, *place = folder.run("runspider", "broken.py", "--nolog").stderr.splitlines()
    assert first.startswith("twscrape: error: SyntaxError: ")
    assert [line.strip() for line in place] == [f'File "{folder.path}/broken.py", line 1', "class Books", "^"]


def test_a_project_with_no_spiders(project):
    assert "There are no spiders here" in project.run("crawl", "books").stderr


def test_asking_for_a_misspelt_setting(folder):
    done = folder.run("settings", "--get", "download_deley")
    assert (done.returncode, done.stdout) == (0, "None\n")
    assert done.stderr == "download_deley is not set. Did you mean DOWNLOAD_DELAY?\n"


def test_parse_with_two_spiders_for_one_site(project):
    spiders = [f"class {name}(Spider):\n    name, allowed_domains = {name!r}, ['127.0.0.1']\n" for name in "AB"]
    project.write("proj/spiders.py", "from twscrape import Spider\n" + "".join(spiders))
    assert "More than one spider can handle" in project.run("parse", "http://127.0.0.1:1/").stderr


def test_the_next_steps_can_be_pasted(folder):
    assert "    cd 'my shop'\n" in folder.run("startproject", "shop", "my shop").stdout


def test_help_as_a_command(folder):
    assert folder.run("help").stdout == folder.run().stdout
    assert folder.run("help", "fetch").stdout.startswith("usage: twscrape fetch")
