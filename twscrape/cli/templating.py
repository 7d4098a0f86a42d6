"""Filling in the templates of ``startproject`` and ``genspider``."""

import re
from os import PathLike
from pathlib import Path
from string import Template

from twscrape.base.settings import BaseSettings


def templates_folder(settings: BaseSettings, kind: str) -> Path:
    return Path(settings["TEMPLATES_DIR"] or Path(__file__).with_name("templates"), kind)


def render_templatefile(path: str | PathLike[str], **kwargs: object) -> None:
    """Substitute the ``$names`` in a file, in place, and take ``.tmpl`` off its name."""
    source = Path(path)
    text = Template(source.read_text(encoding="utf-8-sig")).safe_substitute(kwargs)
    if source.suffix == ".tmpl":
        source = source.replace(source.with_suffix(""))
    source.write_text(text, encoding="utf-8")


def string_camelcase(string: str) -> str:
    """``"book-shop"`` gives ``"BookShop"``."""
    return re.sub(r"[^a-zA-Z\d]", "", string.title())
