"""Ends a crawl with ``HTML_PARSER = "compare"`` by listing the queries that html5 would answer differently."""

import logging
from typing import TYPE_CHECKING, cast

from twscrape.base.protocols import Crawler, Spider
from twscrape.base.shared_settings import ours
from twscrape.exceptions import NotConfigured
from twscrape.extensions.wiring import Extension

if TYPE_CHECKING:
    from twscrape.http.trees.comparison import TreeComparison  # It loads turbohtml.

logger = logging.getLogger("twscrape.selector")


class ParserReport(Extension):
    _receivers = ("spider_closed",)

    def __init__(self, crawler: Crawler) -> None:
        if ours(crawler.settings)["HTML_PARSER"] != "compare":
            raise NotConfigured
        super().__init__(crawler)

    def spider_closed(self, spider: Spider) -> None:
        comparison = cast("TreeComparison", self.crawler.html_parser)
        self.crawler.stats.set_value("html_parser/answers", comparison.answers)
        self.crawler.stats.set_value("html_parser/different_answers", comparison.different_answers)
        # A warning either way, so that a project which hides INFO still gets the verdict that it asked for.
        logger.warning("%s", _report(comparison), extra={"spider": spider})


def _report(comparison: "TreeComparison") -> str:
    if not comparison.answers:
        return "No query was made on a downloaded HTML page, so the parsers were not compared"
    if not comparison.different_answers:
        return f'HTML_PARSER = "html5" would give the same {comparison.answers:,} answers on these pages'
    lines = [f'HTML_PARSER = "html5" would change {comparison.different_answers:,} of {comparison.answers:,} answers:']
    for (place, query), difference in comparison.differences.items():
        lines.append(f"  {place}: {query}")
        lines.append(f"    {difference.times:,} changed, first on {difference.url}")
        lines += [f"    lxml:  {difference.lxml}", f"    html5: {difference.html5}"]
    if unlisted := comparison.different_answers - sum(each.times for each in comparison.differences.values()):
        lines.append(f"  and {unlisted:,} more, to queries that are not listed")
    return "\n".join(lines)
