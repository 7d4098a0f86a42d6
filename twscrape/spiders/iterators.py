"""Reads XML and CSV feeds one record at a time."""

import csv
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO, StringIO

from lxml import etree

from twscrape.base.text import to_unicode
from twscrape.http import Response, Selector, TextResponse

logger = logging.getLogger("twscrape.utils.iterators")

Feed = Response | str | bytes

_MAX_CELL_SIZE = 2**31 - 1


def xmliter_lxml(obj: Feed, nodename: str, namespace: str | None = None, prefix: str = "x") -> Iterator[Selector]:
    """A Selector for each element of that name, without building the whole tree.

    The name is as the document writes it, or the local name if ``namespace`` is given.
    Entities are never expanded or fetched.
    """
    tag = f"{{{namespace or '*'}}}{nodename.rpartition(':')[2]}"
    for _, element in _ends_of(tag, _content(obj)):
        if namespace or (element.prefix or "") == nodename.rpartition(":")[0]:
            node = Selector(text=etree.tostring(element, encoding="unicode", with_tail=False), type="xml")
            if namespace:
                node.register_namespace(prefix, namespace)
            _release(element, tag)
            yield node


def _ends_of(tag: str, content: str | bytes) -> etree.iterparse:
    xml, encoding = (content.encode(), "utf-8") if isinstance(content, str) else (content, None)
    return etree.iterparse(BytesIO(xml.lstrip()), tag=tag, encoding=encoding, resolve_entities=False, huge_tree=True)


def _release(element: etree.Element, tag: str) -> None:
    """Free a record and those before it, unless it is part of a larger one."""
    if next(element.iterancestors(tag), None) is None:
        element.clear()
        while element.getparent() is not None and element.getprevious() is not None:
            del element.getparent()[0]


def csviter(
    obj: Feed,
    delimiter: str | None = None,
    headers: Sequence[str] | None = None,
    encoding: str | None = None,
    quotechar: str | None = None,
) -> Iterator[dict[str, str]]:
    """A dict for each row, keyed by ``headers`` or else by the first row.

    Blank rows are skipped, and a row of another length is skipped with a warning.
    ``encoding`` applies to bytes and to responses that are not text.
    """
    text = to_unicode(_content(obj), encoding).removeprefix("\ufeff")
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter or ",", quotechar=quotechar or '"')
    rows = (row for row in iter(partial(_next_row, reader), None) if "".join(row).strip())
    names = headers or _checked_header(next(rows, []), delimiter)
    for row in rows:
        if len(row) == len(names):
            yield dict(zip(names, row, strict=True))
        else:
            logger.warning(
                "ignoring row %(csvlnum)d (length: %(csvrow)d, should be: %(csvheader)d)",
                {"csvlnum": reader.line_num, "csvrow": len(row), "csvheader": len(names)},
            )


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    # The process-wide limit, 128 KB, is less than a description or an inline image can take.
    limit = csv.field_size_limit(_MAX_CELL_SIZE)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(limit)


def _checked_header(names: list[str], delimiter: str | None) -> list[str]:
    if doubt := _doubt_about(names, delimiter):
        logger.warning("The first row, %r, is used as the header, but %s", names, doubt)
    return names


def _doubt_about(names: list[str], delimiter: str | None) -> str | None:
    if not delimiter and (marks := [mark for mark in ";\t|" if mark in "".join(names[:1])]):
        return f"{marks[0]!r} seems to separate its columns: set the delimiter"
    if "" in names[1:-1]:
        return "it leaves columns unnamed, as a title does: set the headers"
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        return f"it repeats {repeated[0]!r}, and only the last such column is kept: set the headers"
    if any(name != name.strip() for name in names):
        return "the spaces around its names become part of the keys"
    return None


def _content(obj: Feed) -> str | bytes:
    if isinstance(obj, Response):
        return obj.text if isinstance(obj, TextResponse) else obj.body
    if not isinstance(obj, (str, bytes)):
        raise TypeError(f"Object {obj!r} must be Response, str or bytes, not {type(obj).__name__}")
    return obj
