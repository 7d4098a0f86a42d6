"""The hosts that a spider's ``allowed_domains`` stands for."""

import logging
import re

from twscrape.base.stats import StatsCollector
from twscrape.http.request import Request, origin_of
from twscrape.http.urls import as_host

ANY_HOST = re.compile("")
_URL_OR_PORT = re.compile(r"/|^[^:]*:\d+$")


def allowed_hosts(spider: object, logger: logging.Logger) -> re.Pattern[str]:
    """Matches the allowed domains and their subdomains, in lower-case ASCII. Warns of entries that match nothing."""
    allowed = getattr(spider, "allowed_domains", None)
    if not allowed:
        return ANY_HOST
    domains = [allowed] if isinstance(allowed, str) else [domain for domain in allowed if domain]
    for domain in filter(_URL_OR_PORT.search, domains):
        logger.warning(
            "allowed_domains accepts only domains, without a scheme, port or path: %r matches no request.", domain
        )
    alternatives = "|".join(re.escape(as_host(domain)) for domain in domains)
    return re.compile(rf"^(.*\.)?({alternatives})$")


def report_offsite(
    request: Request, spider: object, seen: set[str], stats: StatsCollector, logger: logging.Logger
) -> None:
    """Counts a refused request, and logs the first for each host."""
    stats.inc_value("offsite/filtered")
    host = origin_of(request).host
    if host and host not in seen:
        seen.add(host)
        stats.inc_value("offsite/domains")
        details = {"domain": host, "request": request}
        logger.debug("Filtered offsite request to %(domain)r: %(request)s", details, extra={"spider": spider})
