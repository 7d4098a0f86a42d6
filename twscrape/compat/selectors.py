"""The selector classes of old, which fixed the kind of markup."""

from typing import Any

from twscrape.http import Selector


class HtmlXPathSelector(Selector):
    _markup = "html"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"type": self._markup, **kwargs})


class XmlXPathSelector(HtmlXPathSelector):
    _markup = "xml"
