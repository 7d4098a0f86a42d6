"""Spiders for XML and CSV feeds."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction, unwrap
from typing import Any

from twscrape.base.items import arg_to_iter
from twscrape.base.legacy import overrides
from twscrape.base.mixins import unless_mixed_in
from twscrape.exceptions import NotSupported
from twscrape.http import HtmlResponse, Response, Selector
from twscrape.spiders.iterators import csviter, explain_no_records, logger, xml_document, xmliter_lxml
from twscrape.spiders.outputs import awaited_outputs, is_asynchronous
from twscrape.spiders.source import Source
from twscrape.spiders.spider import Outputs, Spider


class _FeedSpider(Spider):
    def adapt_response(self, response: Response) -> Response:
        """Override to repair a response before it is parsed."""
        return response

    def process_results(self, response: Response, results: Iterable[Any]) -> Iterable[object]:
        """Override to change what was made of one record."""
        return results

    @unless_mixed_in
    def parse(self, response: Response, **kwargs: object) -> Any:
        """Older spiders name this as the callback for a further feed."""
        return self._parse(response, **kwargs)

    def _parse_each(self, response: Response, records: Iterable[object], parse: Callable[..., object]) -> Outputs:
        """A plain generator, which is what overrides of the callers expect, unless ``parse`` is ``async def``."""
        results = (parse(response, record) for record in records)
        finish = partial(self.__processed, response)
        if iscoroutinefunction(unwrap(parse)) or isasyncgenfunction(unwrap(parse)):
            return self.__awaited(results, finish)
        return (output for result in results for output in finish(result))

    async def __awaited(
        self, results: Iterable[object], finish: Callable[[object], Iterable[object]]
    ) -> AsyncIterator[object]:
        must_collect = overrides(type(self), _FeedSpider, "process_results")
        for result in results:
            async for output in awaited_outputs(result, finish, must_collect):
                yield output

    def __processed(self, response: Response, result: object) -> Iterable[object]:
        if is_asynchronous(result):
            raise TypeError(f"{type(self).__name__} got {result!r} for a record: a method that waits must be async def")
        return arg_to_iter(self.process_results(response, arg_to_iter(result)))


class XMLFeedSpider(_FeedSpider):
    """Calls ``parse_node`` for each ``itertag`` element.

    ``iterator`` is "iternodes", which streams, or "xml" or "html", which forgive broken markup.
    """

    iterator = "iternodes"
    itertag = "item"
    namespaces: Sequence[tuple[str, str]] = ()

    def parse_node(self, response: Response, selector: Selector) -> Any:
        if not hasattr(self, "parse_item"):
            raise NotImplementedError(f"{type(self).__name__}.parse_node is not defined")
        return self.parse_item(response, selector)

    def parse_nodes(self, response: Response, nodes: Iterable[Selector]) -> Outputs:
        return self._parse_each(response, nodes, self.parse_node)

    def _parse(self, response: Response, **kwargs: object) -> object:
        response = self.adapt_response(response)
        nodes = self._iternodes(response) if self.iterator == "iternodes" else self.__select_nodes(response)
        return self.parse_nodes(response, nodes)

    def _iternodes(self, response: Response) -> Iterator[Selector]:
        prefix = self.itertag.rpartition(":")[0]
        namespace = dict(self.namespaces).get(prefix) if prefix else None
        for node in xmliter_lxml(Source.of_feed(response, logger, spider=self), self.itertag, namespace, prefix):
            self._register_namespaces(node)
            yield node

    def __select_nodes(self, response: Response) -> Iterable[Selector]:
        if self.iterator not in ("xml", "html"):
            raise NotSupported(f"Unsupported node iterator {self.iterator!r}: use iternodes, xml or html")
        source = Source.of_feed(response, logger, spider=self)
        if self.iterator == "xml":
            document = xml_document(source)
        else:
            document = (
                Selector(response, type="html")
                if isinstance(response, HtmlResponse)
                else Selector(text=source.text(), type="html")
            )
        self._register_namespaces(document)
        nodes = document.xpath(f"//{self.itertag}")
        if not nodes and self.iterator == "xml":
            explain_no_records(source, document.root, self.itertag)
        return nodes

    def _register_namespaces(self, selector: Selector) -> None:
        for prefix, uri in self.namespaces:
            selector.register_namespace(prefix, uri)


class CSVFeedSpider(_FeedSpider):
    """Calls ``parse_row`` with a dict for each row."""

    delimiter: str | None = None
    quotechar: str | None = None
    headers: Sequence[str] | None = None

    def parse_row(self, response: Response, row: dict[str, str]) -> Any:
        raise NotImplementedError(f"{type(self).__name__}.parse_row is not defined")

    def parse_rows(self, response: Response) -> Outputs:
        rows = csviter(
            Source.of_feed(response, logger, spider=self), self.delimiter, self.headers, quotechar=self.quotechar
        )
        return self._parse_each(response, rows, self.parse_row)

    def _parse(self, response: Response, **kwargs: object) -> object:
        return self.parse_rows(self.adapt_response(response))
