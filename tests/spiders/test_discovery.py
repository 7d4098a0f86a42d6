import sys

import pytest

from twscrape.base.settings import Settings
from twscrape.http import Request
from twscrape.spiders import DefaultSpider, get_spider_loader, spidercls_for_request

SHOP = """
from twscrape.spiders import DefaultSpider, Spider
class Base(Spider): pass
class Shop(Base):
    name = "shop"
    allowed_domains = ["shop.test", "shared.test"]
Alias = Shop
"""
NEWS = """
from twscrape.spiders import Spider
class News(Spider):
    name = "news"
    allowed_domains = ["shared.test"]
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    def build(warn_only=False, **modules):
        package = tmp_path / "found_spiders"
        package.mkdir()
        for name, source in {"__init__": "", **modules}.items():
            (package / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return get_spider_loader(Settings({"SPIDER_MODULES": [package.name], "SPIDER_LOADER_WARN_ONLY": warn_only}))

    yield build
    for name in [name for name in sys.modules if name.startswith("found_spiders")]:
        del sys.modules[name]


@pytest.mark.filterwarnings("error")
def test_only_named_classes_defined_in_the_package_are_found(load):
    loader = load(shop=SHOP, news=NEWS)
    assert sorted(loader.list()) == ["news", "shop"]
    assert loader.load("shop").__name__ == "Shop"
    with pytest.raises(KeyError, match="Spider not found: base"):
        loader.load("base")


@pytest.mark.parametrize(
    ("host", "name"), [("www.shop.test", "shop"), ("shared.test", "default"), ("x.test", "default")]
)
def test_a_request_gets_its_only_spider_or_the_default(load, host, name):
    assert spidercls_for_request(load(shop=SHOP, news=NEWS), Request(f"http://{host}/"), DefaultSpider).name == name


def test_spiders_that_share_a_name_are_reported(load):
    with pytest.warns(UserWarning, match=r"(?s)same name.*found_spiders\.a.*found_spiders\.b"):
        load(a=NEWS, b=NEWS)


def test_a_broken_module_stops_the_loader(load):
    with pytest.raises(ImportError, match="not_installed"):
        load(broken="import not_installed")


def test_a_broken_module_may_only_warn(load):
    with pytest.warns(RuntimeWarning, match="(?s)Could not load spiders.*SyntaxError"):
        assert load(warn_only=True, a=NEWS, broken="def").list() == ["news"]
