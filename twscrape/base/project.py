"""Finds the project that the current folder belongs to, and its settings."""

import os
import sys
from configparser import ConfigParser, Error
from pathlib import Path

from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError, NotConfigured

ENVVAR = "SCRAPY_SETTINGS_MODULE"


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
    try:
        config.read(get_sources(use_closest), encoding="utf-8-sig")
    except (Error, UnicodeDecodeError) as error:
        raise ConfigurationError(f"Cannot read {closest_scrapy_cfg() or 'scrapy.cfg'}: {error}") from None
    return config


def init_env(project: str = "default", set_syspath: bool = True) -> None:
    """Points the environment and ``sys.path`` at the project that ``scrapy.cfg`` names."""
    if module := get_config().get("settings", project, fallback=None):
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
    folder = get_config().get("datadir", project, fallback=None)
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
