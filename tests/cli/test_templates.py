import sqlite3

import pytest

from twscrape.cli.commands.genspider import extract_domain, sanitize_module_name

PAGES = {
    "basic": ("/", "<title>Home</title>"),
    "crawl": ("/start", '<a href="/"></a><a href="/private"></a>'),
    "xmlfeed": ("/feed", "<?xml version='1.0'?><rss><item><title>News</title></item></rss>"),
    "csvfeed": ("/table", "url,title\nu,Row\n"),
}


def test_a_new_project_is_polite_and_stores_what_each_template_finds(folder, site):
    site.pages.update(PAGES.values())
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /private"
    assert folder.run("startproject", "my_shop", "work").returncode == 0
    assert folder.run("settings", "--getfloat", "DOWNLOAD_DELAY", cwd="work").stdout == "1.0\n"
    own_components = [
        *("-s", 'SPIDER_MIDDLEWARES={"my_shop.middlewares.MyShopSpiderMiddleware": 1}'),
        *("-s", 'DOWNLOADER_MIDDLEWARES={"my_shop.middlewares.MyShopDownloaderMiddleware": 1}'),
    ]
    folder.write(
        "work/my_shop/settings.py", folder.read("work/my_shop/settings.py").replace('# "my_shop.', '"my_shop.')
    )
    for template, (path, _) in PAGES.items():
        folder.run("genspider", "-t", template, f"{template}-one", site.url(path), cwd="work")
        done = folder.run("crawl", f"{template}-one", "--strict", "-s", "DOWNLOAD_DELAY=0", *own_components, cwd="work")
        assert done.returncode == 0, done.stderr
        assert "MyShopPipeline" in done.stderr
    rows = sqlite3.connect(folder.path / "work/items.db").execute("select title from items")
    assert [title for (title,) in rows] == ["Home", "Home", "News", "Row"]
    assert "/private" not in site.paths


def test_own_templates_and_force(folder):
    folder.write("mine/spiders/tiny.tmpl", "# $classname $name $domain $url costs $5\n")
    generate = ["genspider", "-s", "TEMPLATES_DIR=mine", "-t", "tiny"]
    folder.write("my_site.py", "precious")
    assert folder.run(*generate, "my.site", "example.com").returncode == 1
    assert folder.read("my_site.py") == "precious"
    assert folder.run(*generate, "my.site", "example.com:81/a", "--force").returncode == 0
    assert folder.read("my_site.py") == "# MySiteSpider my.site example.com https://example.com:81/a costs $5\n"
    assert folder.run(*generate, "-l").stdout == "Available templates:\n  tiny\n"


def test_a_new_project_keeps_its_secrets_from_git_unless_it_has_rules_already(folder):
    folder.write("old/.gitignore", "precious")
    assert [folder.run("startproject", "shop", place).returncode for place in ("new", "old")] == [0, 0]
    assert {".twscrape-token", "failed-pages.jsonl"} <= set(folder.read("new/.gitignore").splitlines())
    assert folder.read("old/.gitignore") == "precious"


def test_startproject_overwrites_nothing(folder):
    folder.write("shop/shop/items.py", "precious")
    assert folder.run("startproject", "shop").returncode == 1
    assert [path.name for path in (folder.path / "shop").rglob("*.*")] == ["items.py"]


@pytest.mark.parametrize(("name", "module"), [("a-b.c", "a_b_c"), ("1688", "a1688"), ("书", "书")])
def test_module_names(name, module):
    assert sanitize_module_name(name) == module


@pytest.mark.parametrize("url", ["example.com", "example.com:8080/a", "http://user@Example.com/a"])
def test_the_domain_is_the_bare_host(url):
    assert extract_domain(url) == "example.com"
