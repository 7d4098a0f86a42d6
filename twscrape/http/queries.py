"""Compiled XPath and CSS queries, kept from page to page."""

import re
from functools import lru_cache

from lxml import etree
from parsel.csstranslator import GenericTranslator, HTMLTranslator

# libxml2 tests attributes two to seven times faster when it steps onto them and back than inside a predicate.
# The step back is quadratic in the number of matches, so it is used only on pages of up to this many bytes.
SMALL_PAGE = 65536

_TRANSLATORS = {"html": HTMLTranslator(), "xml": GenericTranslator()}
_is_simple_css = re.compile(r"[\w .#>-]+(?:::text|::attr\([\w-]+\)|)", re.ASCII).fullmatch
_CLASS_TEST = re.compile(
    r"\[@class and (?:contains\(@class, '[\w-]+'\) and )?"
    r"contains\(concat\(' ', normalize-space\(@class\), ' '\), ' ([\w-]+) '\)\](?!\[)"
)
_CLASS_STEP = r"/@class[contains(., '\1')][contains(concat(' ', normalize-space(), ' '), ' \1 ')]/.."
_ID_TEST = re.compile(r"\[@id = ('[\w-]+')\](?!\[)")
_ID_STEP = r"/@id[. = \1]/.."


@lru_cache(maxsize=2048)
def compile_xpath(query: str) -> etree.XPath | None:
    """The compiled query, or None to leave it to parsel: it uses EXSLT, or it is invalid."""
    if not isinstance(query, str) or "re:" in query or "set:" in query:
        return None
    try:
        return etree.XPath(query, regexp=False, smart_strings=False)
    except etree.XPathError:
        return None


@lru_cache(maxsize=2048)
def compile_css(query: str, markup: str, small_page: bool) -> tuple[str, etree.XPath | None]:
    """parsel's XPath for *query*, and a compiled query that selects the same."""
    expression = quickest = _TRANSLATORS[markup].css_to_xpath(query)
    if small_page and _is_simple_css(query):
        quickest = _ID_TEST.sub(_ID_STEP, _CLASS_TEST.sub(_CLASS_STEP, expression))
    return expression, compile_xpath(quickest)
