"""A spider that follows links by rules."""

from __future__ import annotations

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from twisted.python.failure import Failure
from typing_extensions import Self

from twscrape.base.coroutines import as_async_iterator
from twscrape.base.items import arg_to_iter
from twscrape.base.legacy import can_call, overrides
from twscrape.base.mixins import unless_mixed_in
from twscrape.base.protocols import Crawler
from twscrape.http import HtmlResponse, Link, Request, Response
from twscrape.http.linkextractors import LinkExtractor
from twscrape.http.request import Callback
from twscrape.spiders.outputs import awaited_outputs, is_asynchronous
from twscrape.spiders.spider import Outputs, Spider


class Rule:
    """Which links to follow and what to do with their pages. A string names a spider's method."""

    def __init__(
        self,
        link_extractor: LinkExtractor | None = None,
        callback: Callback | str | None = None,
        cb_kwargs: dict[str, Any] | None = None,
        follow: bool | None = None,
        process_links: Callback | str | None = None,
        process_request: Callback | str | None = None,
        errback: Callback | str | None = None,
    ) -> None:
        self.link_extractor = link_extractor or LinkExtractor()
        self.callback: Any = callback
        self.errback: Any = errback
        self.cb_kwargs = cb_kwargs or {}
        self.follow = not callback if follow is None else follow
        self.process_links: Any = process_links or _same_links
        self.process_request: Any = process_request or _same_request

    def _compile(self, spider: Spider) -> None:
        self.callback = _method(spider, self.callback)
        self.errback = _method(spider, self.errback)
        self.process_links = _method(spider, self.process_links) or _same_links
        self.process_request = _taking_response(_method(spider, self.process_request) or _same_request)


class CrawlSpider(Spider):
    """Follows the links that its ``rules`` match. The first rule to match a link takes it."""

    rules: Sequence[Rule] = ()
    _follow_links = True

    def __init__(self, *a: Any, **kw: Any) -> None:
        super().__init__(*a, **kw)
        self._compile_rules()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: object, **kwargs: object) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider._follow_links = crawler.settings.getbool("CRAWLSPIDER_FOLLOW_LINKS")
        return spider

    def parse_start_url(self, response: Response, **kwargs: object) -> Any:
        return []

    def process_results(self, response: Response, results: Any) -> Any:
        return results

    @unless_mixed_in
    def parse(self, response: Response, **kwargs: object) -> Any:
        """Apply the rules, as for a start page. Older spiders send a login's response here."""
        return self.parse_with_rules(response, self.parse_start_url, kwargs)

    def parse_with_rules(
        self, response: Response, callback: Callback | None, cb_kwargs: Mapping[str, object], follow: bool = True
    ) -> _LazyOutputs:
        """The callback's outputs, then the requests to follow, for ``for`` or ``async for``."""
        return _LazyOutputs(partial(self.__outputs, response, callback, cb_kwargs, follow))

    def _parse_response(
        self, response: Response, callback: Callback | None, cb_kwargs: Mapping[str, object], follow: bool = True
    ) -> _LazyOutputs:
        return self.parse_with_rules(response, callback, cb_kwargs, follow)

    def _parse(self, response: Response, **kwargs: object) -> object:
        # Only a lazy call finds meta["depth"], which a start page gets as its output is first read.
        is_default = not overrides(type(self), CrawlSpider, "parse_start_url")
        can_call_now = is_default or inspect.isgeneratorfunction(self.parse_start_url)
        handle = self.__handler() if can_call_now else self._parse_response
        return handle(response, self.parse_start_url, kwargs, True)

    def _callback(self, response: Response, **cb_kwargs: object) -> object:
        rule = self._rules[response.meta["rule"]]
        return self.__handler()(response, rule.callback, {**rule.cb_kwargs, **cb_kwargs}, rule.follow)

    def _errback(self, failure: Failure) -> object:
        rule = self._rules[failure.request.meta["rule"]]  # type: ignore[attr-defined]
        return self._handle_failure(failure, rule.errback)

    def _handle_failure(self, failure: Failure, errback: Callback | None) -> object:
        # Every rule's request has this errback, which is not the user's taking the failure.
        failure.is_discarded = errback is None  # type: ignore[attr-defined]
        result = errback(failure) if errback else None
        return result if is_asynchronous(result) else arg_to_iter(result or ())

    def __handler(self) -> Callback:
        is_overridden = overrides(type(self), CrawlSpider, "_parse_response", "parse_with_rules")
        return self._parse_response if is_overridden else self.__outputs

    def __outputs(
        self, response: Response, callback: Callback | None, cb_kwargs: Mapping[str, object], follow: bool
    ) -> Outputs:
        """A plain generator, unless the callback has to be waited for."""
        if callback is None:
            return self.__followed(response, follow)
        result = callback(response, **cb_kwargs)
        if is_asynchronous(result):
            must_collect = overrides(type(self), CrawlSpider, "process_results")
            return awaited_outputs(result, partial(self.__ready_outputs, response, follow=follow), must_collect)
        return self.__ready_outputs(response, result, follow)

    def __ready_outputs(self, response: Response, result: object, follow: bool) -> Iterator[object]:
        yield from arg_to_iter(self.process_results(response, result or ()))
        yield from self.__followed(response, follow)

    def __followed(self, response: Response, follow: bool) -> Iterator[object]:
        if follow and self._follow_links:
            yield from self._requests_to_follow(response) or ()

    def _requests_to_follow(self, response: Response) -> Iterable[Request | None]:
        if not isinstance(response, HtmlResponse):
            return
        taken: set[Link] = set()
        for index, rule in enumerate(self._rules):
            links = rule.link_extractor.extract_links(response)
            for link in rule.process_links([link for link in links if not taken or link not in taken]):
                taken.add(link)
                yield rule.process_request(self._build_request(index, link), response)

    def _build_request(self, rule_index: int, link: Link) -> Request:
        meta = {"rule": rule_index, "link_text": link.text}
        return Request(link.url, callback=self._callback, errback=self._errback, meta=meta)

    def _compile_rules(self) -> None:
        self._rules = [copy.copy(rule) for rule in self.rules]
        for rule in self._rules:
            rule._compile(self)


class _LazyOutputs:
    """Overrides were written both for a plain generator and for an asynchronous one."""

    def __init__(self, produce: Callable[[], Any]) -> None:
        self._produce = produce

    def __iter__(self) -> Iterator[object]:
        yield from self._produce()

    async def __aiter__(self) -> AsyncIterator[object]:
        async for output in as_async_iterator(self._produce()):
            yield output


def _method(spider: Spider, wanted: Callback | str | None) -> Callback | None:
    if not isinstance(wanted, str):
        return wanted
    if wanted and not hasattr(spider, wanted):
        spider.logger.warning("A rule names the method %r, which this spider does not have", wanted)
    return getattr(spider, wanted, None)


def _taking_response(process_request: Callback) -> Callback:
    """The oldest ``process_request`` hooks take the request alone."""
    if can_call(process_request, None, None):
        return process_request
    return lambda request, response: process_request(request)


def _same_links(links: list[Link]) -> list[Link]:
    return links


def _same_request(request: Request, response: Response) -> Request:
    return request
