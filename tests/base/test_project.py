import re

import pytest

from twscrape.base.project import ENVVAR, init_env
from twscrape.exceptions import ConfigurationError


@pytest.fixture
def module_in(tmp_path, monkeypatch):
    environment = {"HOME": str(tmp_path)}
    monkeypatch.setattr("os.environ", environment)
    monkeypatch.chdir(tmp_path)

    def read(text, encoding="utf-8"):
        (tmp_path / "scrapy.cfg").write_bytes(text.encode(encoding))
        init_env(set_syspath=False)
        return environment.get(ENVVAR)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "# Für alle\r\n[settings]\r\ndefault = mill.settings\r\n",
        "[ SETTINGS ]\rDefault: mill.settings",
        "[settings]\ndefault = 'mill.settings'  # the live one",
        '[settings]\ndefault = "mill.settings" ; the live one',
    ],
)
def test_scrapy_cfg_is_read_as_people_write_it(text, encoding, module_in, caplog):
    assert module_in(text, encoding) == "mill.settings"
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("default = mill.settings", "line: 1"),
        ("[settings]\ndefault = a\ndefault = b", "already exists"),
        ("[settings]\ndefault = mill/settings.py", "must name a module"),
        ("[settings]\ndefault = 5%", "'%' must be followed"),
    ],
)
def test_a_mistake_is_named_with_its_file(text, cause, module_in, tmp_path):
    with pytest.raises(ConfigurationError, match=f"(?s){re.escape(str(tmp_path))}.scrapy.cfg.*{cause}"):
        module_in(text)


@pytest.mark.parametrize(
    ("text", "warnings"),
    [
        ("[setting]\ndefault = mill.settings", 1),
        ("[settings]\ndefualt = mill.conf", 1),
        ("[deploy]\nproject = mill", 0),
    ],
)
def test_settings_that_go_unused_get_a_warning(text, warnings, module_in, caplog):
    assert module_in(text) is None
    assert caplog.text.count("scrapy.cfg gives no default under [settings]") == warnings
