"""scrapy-splash moves a request's ``cache_args`` into ``spider.state``, which workers do not share."""

from typing import Any

from twscrape.http import Request
from twscrape.http.stored import common_fields


def put_back_cached_args(request: Request, spider: Any) -> None:
    """The request then carries them itself, and the plugin sends them like any other argument."""
    _, meta, _, _ = common_fields(request)
    options = meta.get("splash") if meta else None
    if isinstance(options, dict) and options.get("_replaced_args"):
        cached, args = spider.state["_splash_local_values"], options["args"]
        args.update({name: cached[args[name]] for name in options["_replaced_args"]})
        options["_replaced_args"] = []
