import threading

import pytest

from twscrape.base.loading import component_classes
from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError
from twscrape.spiders.middlewares.depth import DepthMiddleware


def test_a_weaker_value_never_replaces_a_stronger_one():
    settings = Settings({"A": 1}, "cmdline")
    settings.set("A", 2, "spider")
    settings.set("B", 3, "spider")
    assert (settings["A"], settings["B"], settings["C"], settings.getpriority("A")) == (1, 3, None, 40)


@pytest.mark.parametrize(
    ("getter", "text", "value"),
    [
        ("getbool", "False", False),
        ("getbool", "1", True),
        ("getint", "7", 7),
        ("getfloat", "5e6", 5e6),
        ("getlist", "a,b", ["a", "b"]),
        ("getlist", "", []),
        ("getdict", '{"a": 1}', {"a": 1}),
        ("getdictorlist", "a,b", ["a", "b"]),
        ("getdictorlist", '{"a": "b"}', {"a": "b"}),
    ],
)
def test_text_from_the_command_line_is_converted(getter, text, value):
    assert getattr(Settings({"X": text}), getter)("X") == value


@pytest.mark.parametrize("getter", ["getbool", "getint", "getfloat", "getdict"])
def test_a_bad_value_names_its_setting(getter):
    with pytest.raises(ConfigurationError, match=r"The setting X must be .*'many'"):
        getattr(Settings({"X": "many"}), getter)("X")


def test_a_copy_shares_no_container_and_copies_no_lock():
    settings = Settings({"LIST": [[1]], "LOCK": threading.Lock()})
    twin = settings.frozencopy()
    settings["LIST"][0].append(2)
    assert (twin["LIST"], twin["LOCK"]) == ([[1]], settings["LOCK"])
    with pytest.raises(TypeError, match="immutable"):
        twin.set("A", 1)


def test_a_component_is_switched_off_under_any_of_its_names():
    assert DepthMiddleware in component_classes(Settings(), "SPIDER_MIDDLEWARES")
    settings = Settings({"SPIDER_MIDDLEWARES": {DepthMiddleware: None, "absent.Thing": None}})
    assert len(component_classes(settings, "SPIDER_MIDDLEWARES")) == 4


@pytest.mark.parametrize(
    ("pipelines", "message"),
    [({"absent.Thing": 1}, "ITEM_PIPELINES names 'absent.Thing'"), ({dict: "1"}, "real number")],
)
def test_a_bad_component_is_named(pipelines, message):
    with pytest.raises(ConfigurationError, match=message):
        component_classes(Settings({"ITEM_PIPELINES": pipelines}), "ITEM_PIPELINES")


def test_a_table_or_json_of_the_wrong_shape_is_named():
    with pytest.raises(ConfigurationError, match="FEEDS"):
        Settings({"FEEDS": 5})
    with pytest.raises(ConfigurationError, match="FIELDS"):
        Settings({"FIELDS": "{name: Name}"}).getdictorlist("FIELDS")
