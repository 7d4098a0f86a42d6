"""XML."""

import codecs
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import IO, Any
from xml.parsers import expat
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl

from twscrape.base.items import fields_of
from twscrape.base.legacy import overrides
from twscrape.feeds.exporters.base import is_collection
from twscrape.feeds.exporters.records import Existing, RecordExporter, TextStream, leading_space

MAX_DEPTH = 200  # libxml2 reads no deeper than 256.

_ILLEGAL_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DECLARED_ENCODING = re.compile(r"<\?xml[^>]*encoding=[\"']([\w.-]+)")
_NO_ATTRIBUTES = AttributesImpl({})


class XmlItemExporter(RecordExporter):
    _errors = "xmlcharrefreplace"

    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        self.item_element = kwargs.pop("item_element", "item")
        self.root_element = kwargs.pop("root_element", "items")
        super().__init__(**kwargs)
        self.file = file
        self.encoding = self._codec
        self.stream = TextStream(self._write_text)
        # "utf-8-sig" is Python's own name, which no XML reader knows.
        self.xg = XMLGenerator(self.stream, "utf-8" if self._mark == codecs.BOM_UTF8 else self.encoding)

    def start_exporting(self) -> None:
        self.xg.startDocument()
        self.xg.startElement(self.root_element, _NO_ATTRIBUTES)
        self._beautify_newline(new_item=True)

    def finish_exporting(self) -> None:
        self.xg.endElement(self.root_element)

    def _beautify_newline(self, new_item: bool = False) -> None:
        if self.indent is not None and (new_item or self.indent > 0):
            self.xg.characters("\n")

    def _beautify_indent(self, depth: int = 1) -> None:
        if self.indent:
            self.xg.characters(" " * self.indent * depth)

    def _capture(self, item: object) -> bytes:
        pieces: list[str] = []
        self.stream.target = pieces.append
        try:
            self._render(item)
        finally:
            self.stream.target = self._write_text
        text = "".join(pieces)
        if illegal := _ILLEGAL_CHARACTER.search(text):
            raise ValueError(f"XML cannot hold the character {illegal[0]!r}")
        return self._encode(text)

    def _render(self, item: object) -> None:
        self._beautify_indent(depth=1)
        self.xg.startElement(self.item_element, _NO_ATTRIBUTES)
        self._export_children(self._get_serialized_fields(item, default_value=""), depth=1)
        self.xg.endElement(self.item_element)
        self._beautify_newline(new_item=True)

    def _export_xml_field(self, name: str, serialized_value: object, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep, or within itself")
        self._beautify_indent(depth=depth)
        self.xg.startElement(_checked_name(name, self._codec, self._may_declare_prefixes), _NO_ATTRIBUTES)
        if isinstance(serialized_value, (str, int, float)):
            self.xg.characters(str(serialized_value))
        elif (fields := fields_of(serialized_value)) is not None:
            self._export_children(fields.items(), depth)
        elif is_collection(serialized_value):
            self._export_children([("value", member) for member in serialized_value], depth)
        else:
            self.xg.characters(str(serialized_value))
        self.xg.endElement(name)
        self._beautify_newline()

    @cached_property
    def _may_declare_prefixes(self) -> bool:
        """Readers refuse a name such as "g:price" unless its prefix is declared, which only a subclass can do."""
        return overrides(self, XmlItemExporter, "start_exporting")

    def _export_children(self, children: Iterable[tuple[str, object]], depth: int) -> None:
        self._beautify_newline()
        for name, value in children:
            self._export_xml_field(name, value, depth=depth + 1)
        self._beautify_indent(depth=depth)

    def _footer(self) -> bytes:
        return self._encode(f"</{self.root_element}>")

    def _inspect(self, content: IO[bytes]) -> Existing | None:
        head, tail, size = self._ends(content)
        if leading_space(head) == len(head):
            return None
        root = re.search(rf"<{re.escape(self.root_element)}(?:\s[^>]*?)?(/?)>(?:\r?\n)?", head)
        if root and root[1] and not head[root.end() :].strip():
            return None
        text = self._without_space(tail)
        if not root or not text.endswith(self._footer()):
            raise ValueError(f"it is not one whole <{self.root_element}> document in {self._codec}")
        self._check_declaration(head)
        end = size - len(tail) + len(text) - len(self._footer())
        return Existing(self._offset_after(head[: root.end()]), end, {})

    def _check_declaration(self, head: str) -> None:
        declared = match[1] if (match := _DECLARED_ENCODING.search(head)) else "utf-8"
        if codecs.lookup(declared).name != codecs.lookup(self._codec).name.removesuffix("-sig"):
            raise ValueError(f"its encoding is {declared} and the feed's is {self._codec}")


@lru_cache(maxsize=4096)
def _checked_name(name: str, encoding: str, allow_prefix: bool) -> str:
    found: list[str] = []
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = lambda element, _: found.append(element)
    try:
        name.encode(encoding)
        unprefixed = name.replace(":", "_", 1) if allow_prefix and all(name.split(":")) else name
        parser.Parse(f"<{unprefixed}/>", True)
    except (expat.ExpatError, UnicodeError, AttributeError):
        unprefixed = ""
    if found != [unprefixed]:
        raise ValueError(f"{name!r:.80} cannot be the name of an XML element")
    return name
