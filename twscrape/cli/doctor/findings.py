from enum import Enum
from pathlib import Path
from typing import NamedTuple


class Severity(str, Enum):
    ERROR = "error"  # The project cannot run.
    WARNING = "warning"  # It runs, without something that it asks for.
    NOTE = "note"  # It runs, but not quite as on Scrapy 2.17.


class Place(NamedTuple):
    file: Path
    line: int


class Finding(NamedTuple):
    place: Place
    level: Severity
    message: str
