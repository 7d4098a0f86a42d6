"""Tells ``EXPECT_WEBHOOK`` of a run that missed its expectations. Blocking."""

import json
import logging
import time
from http.client import HTTPException
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from w3lib.http import basic_auth_header

from twscrape.base.ledger import Ledger

logger = logging.getLogger("twscrape.quality")

VERSION = 1
_TIMEOUT = 10
_PAUSES = (0, 1, 2)
# Scraped text must not become a chat program's markup or mention.
_INERT = str.maketrans({"<": "‹", ">": "›", "@": "＠"})


def post_misses(url: str, spider: str, ledger: Ledger) -> None:
    """A failure is logged without the URL, which is often the secret itself."""
    text = "\n".join([f"{spider} missed its expectations:", *ledger.missed]).translate(_INERT)
    document = {"version": VERSION, "spider": spider, "text": text, "missed": ledger.missed, "ledger": ledger.as_dict()}
    parts, headers = urlsplit(url), {"Content-Type": "application/json"}
    if parts.username:
        headers["Authorization"] = basic_auth_header(unquote(parts.username), unquote(parts.password or "")).decode()
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            urlopen(Request(address, json.dumps(document).encode(), headers), timeout=_TIMEOUT).close()
        except (OSError, HTTPException, ValueError) as error:
            problem = str(error) if isinstance(error, OSError) else type(error).__name__
        else:
            return
    logger.error("Could not tell EXPECT_WEBHOOK at %s: %s", parts.hostname, problem)
