"""Reading a rejects or saved-rows file that someone may have edited."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from twscrape.base.rejects import VERSION, restore_item
from twscrape.exceptions import ConfigurationError

MAX_FILE_SIZE = 2**30
_RECORD_START = re.compile(r"[^\s\ufeff]")  # Joined files have byte order marks in the middle.
_SHAPE = {"item": dict, "types": dict, "store": str, "table": str, "key": list, "columns": dict, "pipeline": str}
_SHAPE |= {"tracking": dict}
_TRACKING = {"run": str, "crawl": str, "spider": str, "started": str, "untracked": list}
_KEYS = ("version", "time", "reason", *_SHAPE)


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    """Yield records, with their items' types restored. One may span lines, as after ``jq``."""
    text, end = _read_text(path), 0
    decoder = json.JSONDecoder(parse_float=_number, object_pairs_hook=_object)
    while start := _RECORD_START.search(text, end):
        try:
            found, end = decoder.raw_decode(text, start.start())
            yield from map(_checked, found if isinstance(found, list) else [found])
        except json.JSONDecodeError as error:
            raise _refusal(path, f"line {error.lineno}, column {error.colno}: invalid JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start.start()) + 1
            raise _refusal(path, f"line {line}: {error}") from None


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_SIZE:
            raise _refusal(path, "over 1 GiB; split it between lines")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _refusal(path, f"line {line}: not UTF-8; save the file in that encoding") from None
    except OSError as error:
        raise _refusal(path, error.strerror) from None


def _refusal(path: Path, problem: str | None) -> ConfigurationError:
    return ConfigurationError(f"{path}: {problem}. Nothing was loaded.")


def _number(text: str) -> float | Decimal:
    """A number typed with more digits than a float has keeps them."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in pairs:
        if name in found and found[name] != value:
            raise ValueError(f"{name!r} is given twice, with different values")
        found[name] = value
    return found


def _checked(record: object) -> dict[str, Any]:
    if not isinstance(record, dict) or "version" not in record:
        raise ValueError('expected a record like {"version": 1, "item": {...}}')
    if record["version"] not in (VERSION, str(VERSION)):
        raise ValueError(f"the record has version {record['version']!r}, and this twscrape reads {VERSION}")
    if "item" not in record:
        raise ValueError('the record has no "item"')
    if unknown := [name for name in record if name not in _KEYS]:
        raise ValueError(f'unknown key {unknown[0]!r}. Fields go inside "item"; a record may have {", ".join(_KEYS)}')
    for name, kind in _SHAPE.items():
        if name in record and not isinstance(record[name], kind):
            raise ValueError(f'"{name}" must be a {kind.__name__}, not {record[name]!r:.80}')
    if "tracking" in record:
        if {name: type(value) for name, value in record["tracking"].items()} != _TRACKING:
            raise ValueError('"tracking" is for twscrape\'s own use: put it back as it was, or delete it')
        datetime.fromisoformat(record["tracking"]["started"])
    return record | {"item": restore_item(record["item"], record.get("types", {}))}
