"""Fills items from a response, field by field."""

from typing import Any

from twscrape.base.items import Item  # isort: skip (it has to load itemadapter before itemloaders does)

import itemloaders

from twscrape.http import Response, Selector


class ItemLoader(itemloaders.ItemLoader):
    """The loader of ``itemloaders``, which also takes a ``response`` and puts it in the context."""

    default_item_class: type = Item
    default_selector_class: type = Selector

    def __init__(
        self,
        item: object = None,
        selector: Selector | None = None,
        response: Response | None = None,
        parent: itemloaders.ItemLoader | None = None,
        **context: Any,
    ) -> None:
        if selector is None and hasattr(response, "text"):
            selector = self.default_selector_class(response)
        if response is None and parent is not None:  # Before 1.5, itemloaders passes no context to a nested loader.
            response = parent.context.get("response")
        super().__init__(item, selector, parent, response=response, **context)
