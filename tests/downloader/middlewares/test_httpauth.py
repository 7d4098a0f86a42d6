import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, redirect, sent
from tests.support import make_crawler
from twscrape import Request
from twscrape.downloader.middlewares.httpauth import HttpAuthMiddleware
from twscrape.exceptions import ConfigurationError

BASIC = "Basic dTpw"


@pytest.mark.parametrize(("domain", "elsewhere"), [({}, None), ({"http_auth_domain": None}, BASIC)])
@ensureDeferred
async def test_without_a_domain_only_the_first_host_gets_credentials(site, other, domain, elsewhere):
    site.pages["/"] = redirect(other.url())
    await fetch("data:,x", site.url(), other.url("/b"), site.url("/c"), http_user="u", http_pass="p", **domain)
    assert (sent(site, "Authorization"), sent(other, "Authorization")) == ([BASIC] * 2, [elsewhere] * 2)


@pytest.mark.parametrize(("host", "header"), [("a.com", b"Basic dTpw"), ("www.a.com", b"Basic dTpw"), ("ba.com", None)])
def test_the_domain_covers_its_subdomains(host, header):
    settings = {"HTTPAUTH_USER": "u", "HTTPAUTH_PASS": "p", "HTTPAUTH_DOMAIN": "a.com"}
    request = Request(f"http://{host}/")
    HttpAuthMiddleware.from_crawler(make_crawler(settings=settings)).process_request(request)
    assert request.headers.get("Authorization") == header


def test_the_settings_must_name_a_domain():
    with pytest.raises(ConfigurationError, match="HTTPAUTH_DOMAIN must be set"):
        HttpAuthMiddleware.from_crawler(make_crawler(settings={"HTTPAUTH_USER": "u"}))


@pytest.mark.parametrize(("password", "header"), [("é", b"Basic dTrp"), ("密", b"Basic dTrlr4Y=")])
def test_passwords_beyond_ascii(password, header):
    request = Request("http://a/", meta={"http_user": "u", "http_pass": password})
    HttpAuthMiddleware().process_request(request)
    assert request.headers["Authorization"] == header
