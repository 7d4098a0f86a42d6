"""A row of each type that a table or a rejects file keeps. The samples hold what it gave, so it may only grow."""

from datetime import date, datetime
from decimal import Decimal

import twscrape


def row(sku, **changes):
    return {
        "sku": sku,
        "title": "Ünï ✓",
        "price": Decimal("7.50"),
        "stock": 3,
        "weight": 0.25,
        "published": date(2024, 2, 29),
        "seen": datetime(2024, 1, 2, 3, 4, 5, 6),
        "cover": b"\x00\xff",
        "tags": ["a", {"b": 1}],
    } | changes


class Rows(twscrape.Spider):
    name = "rows"
    custom_settings = {"ITEM_PIPELINES": {"twscrape.pipelines.DatabasePipeline": 1}, "ITEM_KEY": "sku"}
    is_later = False

    async def start(self):
        if self.is_later:
            yield row("b", price=Decimal("1234.567"), colour="red")
            yield row("B")
        else:
            yield row("a")
            yield row("b")
