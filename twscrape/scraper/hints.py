"""One clear hint, once a crawl, for each of the classic mistakes."""

import logging
import warnings
from types import CodeType

from twscrape.base.hooks import returns_a_value
from twscrape.base.legacy import is_built_in
from twscrape.scraper.middleware_hooks import MiddlewareHooks

logger = logging.getLogger("twscrape.hints")


class Hints:
    """Remembers which hints it has given."""

    def __init__(self, warn_on_return: bool = True) -> None:
        self._warn_on_return = warn_on_return
        self._seen: set[object] = set()

    def check_generator(self, code: CodeType, spider: object) -> None:
        if self._is_new(id(code)) and self._warn_on_return and returns_a_value(code):
            warnings.warn_explicit(
                f'The "{type(spider).__name__}.{code.co_name}" method is a generator and includes a "return" '
                "statement with a value different than None. That value is thrown away: yield it instead.",
                UserWarning,
                code.co_filename,
                code.co_firstlineno,
            )

    def yielded_collection(self, kind: type) -> None:
        self._give(
            f"The spider yielded a whole {kind.__name__}, which is taken for one item, so no request in it is sent. "
            "Use `yield from`, or loop over it and yield each member."
        )

    def pipeline_returned_none(self, pipeline: str) -> None:
        self._give(
            f"{pipeline}.process_item returned None, so the pipelines and feeds after it get None. "
            "End it with `return item`, or raise DropItem to discard the item."
        )

    def pipeline_raised(self, pipeline: str, error: BaseException) -> None:
        if type(error) is ValueError:
            self._give(
                f"{pipeline} raised ValueError, which counts as an error. If it meant to filter the item out, "
                "raise DropItem instead."
            )

    def download_failed(self, layers: list[MiddlewareHooks]) -> None:
        for name in [type(layer.middleware) for layer in layers if layer.exception]:
            if not is_built_in(name):
                self._give(
                    f"Download failures never reach {name.__name__}.process_spider_exception. To handle them, give "
                    "the request an errback, or use a downloader middleware's process_exception."
                )

    def _give(self, hint: str) -> None:
        if self._is_new(hint):
            logger.warning("%s", hint)

    def _is_new(self, key: object) -> bool:
        if key in self._seen:
            return False
        self._seen.add(key)
        return True
