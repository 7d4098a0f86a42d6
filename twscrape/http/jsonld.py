"""Reading the JSON-LD that a page carries in its scripts."""

import json
import logging
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from twscrape.base.text import hide_password
from twscrape.http.text import TextResponse

logger = logging.getLogger(__name__)

MAX_SCRIPT_LENGTH = 8_000_000

_OPENING = re.compile(r"^(?:[\s\ufeff]|<!--|<!\[CDATA\[|//|/\*|\*/)*")
# For the reversed text: a search for a pattern at the end would start again at every space.
_CLOSING_REVERSED = re.compile(r"^(?:[\s;]|>--|>\]\]|//|/\*|\*/)*")
_SCHEMA_ORG = re.compile(r"^(?:https?://(?:www\.)?schema\.org/|schema:)")


def json_ld(response: TextResponse, type: str | None = None) -> list[dict[str, Any]]:
    """The objects in the page's JSON-LD scripts, with arrays and ``@graph`` unpacked.

    Given a *type* such as ``"Product"``, the objects of that type at any depth, outermost first.
    A script that cannot be read is logged and skipped.
    """
    objects = [found for document in _documents(response) for found in _unpacked(document)]
    if type is None:
        return objects
    wanted = _SCHEMA_ORG.sub("", type)
    return [found for found in _with_nested(objects) if wanted in _types(found)]


def _documents(response: TextResponse) -> Iterator[object]:
    scripts = response.xpath("//*[local-name() = 'script'][@type]")
    scripts_of_data = (script for script in scripts if _is_json_ld(script.attrib["type"]))
    for position, script in enumerate(scripts_of_data, 1):
        try:
            yield _parsed(script.xpath("string()").get(""))
        except (ValueError, RecursionError) as error:
            logger.warning("Skipped JSON-LD script %d of %s: %s", position, hide_password(response.url), error)


def _is_json_ld(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower() == "application/ld+json"


def _parsed(text: str) -> object:
    if len(text) > MAX_SCRIPT_LENGTH:
        raise ValueError(f"it is longer than {MAX_SCRIPT_LENGTH:,} characters")
    text = _OPENING.sub("", text, count=1)
    text = _CLOSING_REVERSED.sub("", text[::-1], count=1)[::-1]
    # Not strict, because descriptions often hold raw line breaks.
    return json.loads(text, strict=False) if text else None


def _unpacked(document: object) -> Iterator[dict[str, Any]]:
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting.extend(reversed(value))
        elif isinstance(value, dict):
            waiting.append(value.pop("@graph", None))
            if value.keys() - {"@context", "@id"}:
                yield value


def _with_nested(objects: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    waiting: deque[object] = deque(objects)
    while waiting:
        value = waiting.popleft()
        if isinstance(value, list):
            waiting.extendleft(reversed(value))
        elif isinstance(value, dict):
            yield value
            waiting.extend(child for name, child in value.items() if name != "@context")


def _types(found: dict[str, Any]) -> list[str]:
    declared = found.get("@type")
    names = declared if isinstance(declared, list) else [declared]
    return [_SCHEMA_ORG.sub("", name) for name in names if isinstance(name, str)]
