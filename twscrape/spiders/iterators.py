"""Reads XML and CSV feeds one record at a time."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from lxml import etree

from twscrape.http import Selector
from twscrape.spiders.csv_rows import (
    SAMPLE_SIZE,
    Row,
    RowReader,
    count_titles,
    doubt_about_header,
    seems_to_be_totals,
    seems_to_be_units,
)
from twscrape.spiders.source import Feed, Source
from twscrape.spiders.xml_input import XmlInput, local_name

logger = logging.getLogger("twscrape.utils.iterators")


def xmliter_lxml(obj: Feed, nodename: str, namespace: str | None = None, prefix: str = "x") -> Iterator[Selector]:
    """A Selector for each element of that name, without building the whole tree.

    The name is as the document writes it, or the local name if ``namespace`` is given.
    """
    source = Source.of_feed(obj, logger)
    tag = f"{{{namespace or '*'}}}{nodename.rpartition(':')[2]}"
    events = XmlInput(source, source.text(), is_forgiving=False).events(["end"], tag)
    has_records = False
    for element in _elements(events, source):
        if namespace or (element.prefix or "") == nodename.rpartition(":")[0]:
            node = Selector(text=etree.tostring(element, encoding="unicode", with_tail=False), type="xml")
            if namespace:
                node.register_namespace(prefix, namespace)
            _release(element, tag)
            has_records = True
            yield node
    if not has_records:
        explain_no_records(source, events.root, nodename)


def _elements(events: etree.iterparse, source: Source) -> Iterator[etree.Element]:
    try:
        for _, element in events:
            yield element
    except etree.XMLSyntaxError as error:
        error.msg = f"Cannot read the rest of {source.place(None)}: {error.msg}"
        raise


def _release(element: etree.Element, tag: str) -> None:
    """Free a record and those before it, unless it is part of a larger one."""
    if next(element.iterancestors(tag), None) is None:
        element.clear()
        while element.getparent() is not None and element.getprevious() is not None:
            del element.getparent()[0]


def explain_no_records(source: Source, root: etree.Element, nodename: str) -> None:
    """A feed may well be empty, so this speaks only of one whose records have nearly that name, or of no feed."""
    wanted = nodename.rpartition(":")[2].lower()
    near = next((element for element in root.iter("*") if local_name(element).lower() == wanted), None)
    if near is not None:
        message = f"no element is called {nodename!r}, but one is {near.tag!r}: set the itertag and namespaces"
        source.doubt("no records", near.sourceline, message)
    elif local_name(root).lower() == "html":
        source.doubt("no records", root.sourceline, f"this is a web page, with no element called {nodename!r}")
    elif local_name(root).lower() in ("error", "errors"):
        source.doubt("no records", root.sourceline, f"this is an error report, with no element called {nodename!r}")


def xml_document(source: Source) -> Selector:
    """The whole feed, with as much as can be made of broken markup."""
    xml = XmlInput(source, source.text(), is_forgiving=True)
    events = xml.events([])
    try:
        deque(events, maxlen=0)
    except etree.XMLSyntaxError as error:
        source.skip("damaged XML", error.lineno, f"this is not XML: {error.msg}")
    else:
        xml.report_damage(events, "feed")
    return Selector(root=etree.Element("empty") if events.root is None else events.root, type="xml")


def csviter(
    obj: Feed,
    delimiter: str | None = None,
    headers: Sequence[str] | None = None,
    encoding: str | None = None,
    quotechar: str | None = None,
) -> Iterator[dict[str, str]]:
    """A dict for each row, keyed by ``headers`` or else by the file's header.

    Blank rows are left out. A row of another length, or with an unclosed quote, is logged and counted as skipped.
    """
    source = Source.of_feed(obj, logger, encoding)
    rows = iter(RowReader(source, delimiter, quotechar))
    names, rows = (headers, rows) if headers else _take_header(rows, source)
    row = None
    for row in rows:
        # A file that was appended to another brings its byte order mark along.
        if not headers and row.cells[1:] == names[1:] and row.cells[0].lstrip("\ufeff").strip('"') == names[0]:
            source.doubt("a row that is no record", row.line, "this repeats the header, and is given as a row")
        if len(row.cells) == len(names):
            yield dict(zip(names, row.cells, strict=True))
        else:
            message = f"ignoring row {row.last_line} (length: {len(row.cells)}, should be: {len(names)})"
            source.skip("a row of another length", row.line, message)
    if row and len(row.cells) == len(names) > 1 and seems_to_be_totals(row):
        source.doubt("a row that is no record", row.line, "this seems to hold totals, and was given as a row")


def _take_header(rows: Iterator[Row], source: Source) -> tuple[Sequence[str], Iterator[Row]]:
    sample = list(islice(rows, SAMPLE_SIZE))
    if not sample:
        source.doubt("no records", None, "the file has no header and no rows")
        return (), rows
    if titles := count_titles(sample):
        above, sample = [row.cells for row in sample[:titles]], sample[titles:]
        message = f"this is used as the header, and what is above it is taken for a title and ignored: {above!r:.200}"
        source.doubt("a title above the header", sample[0].line, message)
    header = sample[0]
    if doubt := doubt_about_header(sample):
        source.doubt("an odd header", header.line, f"{header.cells!r:.200} is used as the header, but {doubt}")
    if sample[1:] and seems_to_be_units(sample[1], sample[2:]):
        source.doubt("a row that is no record", sample[1].line, "this seems to hold units, and is given as a row")
    return header.cells, chain(sample[1:], rows)
