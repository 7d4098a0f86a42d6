"""Prepares XML as people write it for lxml, so that no entity or ampersand takes text with it."""

import re
from collections.abc import Sequence
from html.entities import html5
from io import BytesIO

from lxml import etree

from twscrape.spiders.source import Source

_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*>")
_OWN_ENTITY = re.compile(r"""<!ENTITY\s+([^\s%<]+)\s+["']""")
_PARAMETER_ENTITY = re.compile(r"<!ENTITY\s*%")
_BY_NUMBER = {"amp": "&#38;", "apos": "&#39;", "gt": "&#62;", "lt": "&#60;", "quot": "&#34;"}
_ODD_AMPERSAND = re.compile(r"&(?!(?:amp|apos|gt|lt|quot|#[0-9]+|#x[0-9a-fA-F]+);)")
_VERBATIM_OR_AMPERSAND = re.compile(
    r"""(<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<!ENTITY\s+[^\s<]+\s+(?:"[^"]*"|'[^']*'))"""
    r"|&(?!#[0-9]+;|#x[0-9a-fA-F]+;)(?:([^\W\d][\w.-]*);)?",
    re.DOTALL,
)


class XmlInput:
    """The document's own entities and those of HTML are expanded. External ones are never read.

    If ``is_forgiving``, parsing goes on after broken markup.
    """

    def __init__(self, source: Source, text: str, is_forgiving: bool) -> None:
        self._source = source
        self._is_forgiving = is_forgiving
        # Some versions of lxml would read an external parameter entity along with the internal ones.
        self._own = set() if _PARAMETER_ENTITY.search(text) else set(_OWN_ENTITY.findall(text))
        self._has_unknown_entity = False
        if declaration := _DECLARATION.match(text):
            # Its encoding has been applied. Its line ends stay, for the numbers in messages.
            text = "\n" * declaration[0].count("\n") + text[declaration.end() :]
        # After any damage libxml2 drops even &amp;, but references by number last.
        if is_forgiving or _ODD_AMPERSAND.search(text):
            text = _VERBATIM_OR_AMPERSAND.sub(self._mended, text)
        self._xml = text.encode()

    def events(self, kinds: Sequence[str], tag: str | None = None, keep_comments: bool = True) -> etree.iterparse:
        return etree.iterparse(
            BytesIO(self._xml),
            kinds,
            tag=tag,
            encoding="utf-8",
            recover=self._is_forgiving,
            remove_comments=not keep_comments,
            resolve_entities="internal" if self._own else False,
            # In an older libxml2 this also lifts the bound on what entities expand to.
            huge_tree=not self._own,
        )

    def report_damage(self, events: etree.iterparse, noun: str) -> None:
        """Counts one record, since there is no telling how many it took."""
        if damage := events.error_log.filter_from_fatals():
            message = f"The {noun} is damaged at line {damage[0].line}, so entries may be missing: {damage[0].message}"
            self._source.skip("damaged XML", None, message)

    def _mended(self, found: re.Match[str]) -> str:
        verbatim, name = found.groups()
        if name in _BY_NUMBER:
            return _BY_NUMBER[name]
        if verbatim or name in self._own:
            return found[0]
        if characters := html5.get(f"{name};"):
            return "".join(f"&#{ord(character)};" for character in characters)
        if name and not self._has_unknown_entity:
            self._has_unknown_entity = True
            line = found.string.count("\n", 0, found.start()) + 1
            message = f"the entity &{name}; is unknown or external. Each such entity is kept as text"
            self._source.doubt("an unknown entity", line, message)
        return "&#38;" + found[0][1:]


def local_name(element: etree.Element) -> str:
    return str(element.tag).rpartition("}")[2]
