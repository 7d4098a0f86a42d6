"""Finds the project that the current folder belongs to, and its settings."""

import logging
import os
import re
import sys
from configparser import ConfigParser, Error
from io import StringIO
from pathlib import Path

from w3lib.encoding import html_to_unicode

from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError, NotConfigured

logger = logging.getLogger("twscrape.utils.project")

ENVVAR = "SCRAPY_SETTINGS_MODULE"

_COMMENT = re.compile(r"\s[#;].*")
_QUOTES = "\"'“”‘’"
_MODULE = re.compile(r"[\w-]+(?:\.[\w-]+)*")


def closest_scrapy_cfg(path: str | os.PathLike[str] = ".", prevpath: object = None) -> str:
    """The nearest ``scrapy.cfg`` at or above ``path``, or an empty string."""
    start = Path(path).resolve()
    candidates = (folder / "scrapy.cfg" for folder in (start, *start.parents))
    return next((str(candidate) for candidate in candidates if candidate.is_file()), "")


def get_sources(use_closest: bool = True) -> list[str]:
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    sources = ["/etc/scrapy.cfg", os.path.join(config_home, "scrapy.cfg"), os.path.expanduser("~/.scrapy.cfg")]
    return [*sources, closest_scrapy_cfg()] if use_closest else sources


def get_config(use_closest: bool = True) -> ConfigParser:
    config = ConfigParser()
    for path in get_sources(use_closest):
        try:
            text = html_to_unicode(None, Path(path).read_bytes())[1]
            config.read_file(StringIO(text, newline=None), path)
        except OSError as error:
            if path and path == closest_scrapy_cfg():
                raise ConfigurationError(f"Cannot read {path}: {error.strerror}") from None
        except Error as error:
            raise ConfigurationError(f"Cannot read {path}: {error}") from None
    return config


def _option(config: ConfigParser, section: str, name: str) -> str | None:
    """Forgives the section's case, a comment after the value, and quotes around it."""
    sections = [each for each in config.sections() if each.strip().lower() == section and config.has_option(each, name)]
    try:
        value = config.get(sections[-1], name) if sections else None
    except Error as error:
        raise ConfigurationError(f"Cannot read {_cfg_name()}: {error}") from None
    return value and _COMMENT.sub("", value).strip().strip(_QUOTES)


def _cfg_name() -> str:
    return closest_scrapy_cfg() or "scrapy.cfg"


def _settings_module(project: str) -> str | None:
    config = get_config()
    module = _option(config, "settings", project)
    if module and not _MODULE.fullmatch(module):
        raise ConfigurationError(
            f"In {_cfg_name()}, {project} under [settings] must name a module, such as shop.settings, not {module!r}"
        )
    if not module and closest_scrapy_cfg() and _seems_to_name_settings(config):
        logger.warning("%s gives no %s under [settings], so no settings of a project are used", _cfg_name(), project)
    return module


def _seems_to_name_settings(config: ConfigParser) -> bool:
    """A file may also be there just to mark the project's folder, or to deploy it."""
    options = [(section, *option) for section in config.sections() for option in config.items(section, raw=True)]
    return any("settings" in value or (section == "settings" and name != "shell") for section, name, value in options)


def init_env(project: str = "default", set_syspath: bool = True) -> None:
    """Points the environment and ``sys.path`` at the project that ``scrapy.cfg`` names."""
    if module := _settings_module(project):
        os.environ[ENVVAR] = module
    root = os.path.dirname(closest_scrapy_cfg())
    if root and set_syspath and root not in sys.path:
        sys.path.append(root)


def inside_project() -> bool:
    return bool(os.environ.get(ENVVAR) or closest_scrapy_cfg())


def get_project_settings() -> Settings:
    if ENVVAR not in os.environ:
        init_env(os.environ.get("SCRAPY_PROJECT", "default"))
    settings = Settings()
    if module := os.environ.get(ENVVAR):
        settings.setmodule(module, "project")
    return settings


def project_data_dir(project: str = "default") -> str:
    folder = _option(get_config(), "datadir", project)
    if folder is None:
        if not closest_scrapy_cfg():
            raise NotConfigured("Unable to find scrapy.cfg file to infer project data dir")
        folder = os.path.join(os.path.dirname(closest_scrapy_cfg()), ".scrapy")
    os.makedirs(folder, exist_ok=True)
    return folder


def data_path(path: str | os.PathLike[str], createdir: bool = False) -> str:
    """A relative path placed under the project's ``.scrapy`` folder; an absolute one as it is."""
    placed = Path(path)
    if not placed.is_absolute():
        placed = Path(project_data_dir() if closest_scrapy_cfg() else ".scrapy") / placed
    if createdir:
        placed.mkdir(parents=True, exist_ok=True)
    return str(placed)
