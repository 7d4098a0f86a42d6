import ast
import re
from fnmatch import fnmatchcase

import pytest

import twscrape
from tests.docs.pages import PAGES, prose_of, quoted, rows
from tests.support import ROOT
from twscrape.base.defaults import unused
from twscrape.base.loading import load_object
from twscrape.base.settings import iter_default_settings

PAGE = "docs/settings.md"
DEFAULTS = dict(iter_default_settings())
UNUSED = {name for name in vars(unused) if name.isupper()}
ROWS = [(name, default) for names, default, _ in rows(PAGE, "Setting", "Default") for name in quoted(names)]


def describes(cell, value):
    if cell == "built in":
        return isinstance(value, (dict, list)) and len(repr(value)) > 100
    (text,) = quoted(cell)
    if text.isidentifier() and text not in ("None", "True", "False"):
        return isinstance(value, str) and value.endswith(f".{text}")
    shown = ast.literal_eval(text.replace("{version}", twscrape.__version__))
    return shown == value and isinstance(shown, bool) == isinstance(value, bool)


def test_each_setting_has_one_row():
    assert sorted(name for name, _ in ROWS) == sorted(set(DEFAULTS) - UNUSED)


def test_each_row_gives_the_default():
    assert {name: DEFAULTS[name] for name, cell in ROWS if not describes(cell, DEFAULTS[name])} == {}


def test_the_unused_list_covers_those_settings_and_no_others():
    patterns = quoted(prose_of(PAGE).partition("## Accepted but unused")[2])
    matches = [{name for name in DEFAULTS if fnmatchcase(name, pattern)} for pattern in patterns]
    assert all(matches)
    assert set().union(*matches) == UNUSED


def test_defaults_quoted_in_other_tables_agree():
    quotations = [
        (name.strip("`"), default.strip("`"))
        for page in PAGES
        for name, default, *_ in rows(page, "Setting", "Default")
        if page != PAGE and re.fullmatch(r"[\d.,]+|`\S+`|True|False", default)
    ]
    assert quotations
    for name, default in quotations:
        assert default.replace(",", "") == str(DEFAULTS[name]).removesuffix(".0"), name


def test_the_downloader_middlewares_are_listed_with_their_numbers():
    listed = rows("docs/downloader-middleware.md", "Number", "Class")
    numbers = {f"twscrape.downloader.middlewares.{quoted(name)[0]}": int(number) for number, name, *_ in listed}
    assert numbers == DEFAULTS["DOWNLOADER_MIDDLEWARES_BASE"]


def test_every_class_that_a_default_names_exists():
    text = repr([value for name, value in DEFAULTS.items() if name not in UNUSED])
    paths = re.findall(r"'(twscrape\.[\w.]+)'", text)
    assert len(paths) > 50
    assert [path for path in paths if not isinstance(load_object(path), type)] == []


def names_read(source):
    """Upper-case strings that are looked up in, or passed along with, something called settings."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Subscript):
            holders, keys = [node.value], [node.slice]
        elif isinstance(node, ast.Call):
            holders, keys = [getattr(node.func, "value", node.func), *node.args], node.args[:2]
        else:
            continue
        if any(getattr(holder, "id", getattr(holder, "attr", "")).endswith("settings") for holder in holders):
            texts = [key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
            yield from (text for text in texts[:1] if text.isupper())


@pytest.mark.parametrize("code", ["settings['A_B']", "self.settings.getint('A_B', 'C')", "load(c.settings, 'A_B')"])
def test_each_way_of_reading_a_setting_is_noticed(code):
    assert list(names_read(code)) == ["A_B"]


def test_every_setting_that_is_read_has_a_default():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "twscrape").rglob("*.py"))
    read = {name for source in sources if "settings" in source for name in names_read(source)}
    assert len(read) > 100
    assert {name.removeprefix("TWSCRAPE_") for name in read} - set(DEFAULTS) == set()
