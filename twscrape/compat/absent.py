"""Stand-ins for parts of Scrapy that twscrape lacks and that a crawl can do without.

Each says so once, in the words of its ``lack``, if it is switched on.
"""

from zope.interface import Interface

from twscrape.exceptions import NotConfigured

update_telnet_vars = object()


class _LeftOut:
    lack: str

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotConfigured(self.lack)


class TelnetConsole(_LeftOut):
    lack = "twscrape does not support the telnet console"


class StackTraceDump(_LeftOut):
    lack = "twscrape does not support dumping stacks on a signal; the standard faulthandler module does that"


class Debugger(_LeftOut):
    lack = "twscrape does not support opening the debugger on a signal; --pdb opens it on an error"


class AjaxCrawlMiddleware(_LeftOut):
    lack = "twscrape does not support the retired AJAX crawling scheme"


class ChunkedTransferMiddleware(_LeftOut):
    lack = "twscrape's HTTP client decodes chunked bodies itself"


class ISpiderLoader(Interface):
    """For ``@implementer``. twscrape does not verify it."""


class IFeedStorage(Interface):
    """For ``@implementer``. twscrape does not verify it."""
