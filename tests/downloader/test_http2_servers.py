"""HTTP/2 against nginx and nghttpd, directly and through tinyproxy and microsocks."""

from collections import Counter
from types import SimpleNamespace

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import gatherResults

from tests.downloader.conftest import PAGES
from tests.downloader.servers import running
from tests.downloader.wire import until
from tests.support import PlainSpider, crawl, free_port
from twscrape.downloader.handlers.http2 import H2DownloadHandler
from twscrape.http import Request

NGINX = """
daemon off;
master_process off;
pid {root}/pid;
events {{}}
http {{
    log_format seen '$request_uri $server_protocol $connection $http_proxy_authorization';
    access_log {root}/log seen;
    client_body_temp_path {root}; proxy_temp_path {root}; fastcgi_temp_path {root};
    uwsgi_temp_path {root}; scgi_temp_path {root};
    ssl_certificate {root}/site.pem;
    ssl_certificate_key {root}/site.pem;
    root {root};
    default_type text/html;
    gzip_static on;
    server {{ listen 127.0.0.1:{old} ssl; }}
    server {{ listen 127.0.0.1:{plain} ssl http2; }}
    server {{ listen 127.0.0.1:{curt} ssl http2; keepalive_requests 3; http2_max_concurrent_streams 5; }}
}}
"""


@pytest.fixture(scope="module")
def nginx(served):
    ports = {name: free_port() for name in ("old", "plain", "curt")}
    (served / "nginx.conf").write_text(NGINX.format(root=served, **ports))
    with running(ports["curt"], "nginx", "-e", "stderr", "-c", served / "nginx.conf"):
        yield ports


@pytest.fixture
def settings(authority):
    return {"DOWNLOAD_CA_CERTIFICATES": authority.path, "DOWNLOAD_HANDLERS": {"https": H2DownloadHandler}}


@pytest.fixture
def crawl_nginx(nginx, served, settings):
    """Fetches every page and a missing one, with no retries. Gives what the crawl and nginx's log say."""

    async def run(server, proxy=None, **more):
        class Pages(PlainSpider):
            async def start(self):
                for number in range(PAGES + 1):
                    yield Request(f"https://localhost:{nginx[server]}/{number}", meta={"proxy": proxy})

            def parse(self, response):
                yield {"number": int(response.css("h1::text").get()), "protocol": response.protocol}

        log = served / "log"
        log.write_text("")
        crawler, items = await crawl(Pages, settings | {"RETRY_ENABLED": False} | more)
        assert sorted(item["number"] for item in items) == list(range(PAGES))
        await until(lambda: log.read_text().count("\n") > PAGES)
        paths, protocols, connections, credentials = zip(*map(str.split, log.read_text().splitlines()), strict=True)
        assert (Counter(paths), set(credentials)) == ({f"/{number}": 1 for number in range(PAGES + 1)}, {"-"})
        protocols = {*protocols, *(item["protocol"] for item in items)}
        return SimpleNamespace(crawler=crawler, protocols=protocols, connections=len(set(connections)))

    return run


@pytest.mark.parametrize("proxy", [None, "http", "socks5"])
@ensureDeferred
async def test_a_crawl_takes_one_connection(crawl_nginx, tinyproxy, microsocks, proxy):
    address = tinyproxy if proxy == "http" else microsocks
    seen = await crawl_nginx("plain", proxy and f"{proxy}://me:secret@{address}")
    assert (seen.protocols, seen.connections) == ({"HTTP/2.0", "h2"}, 1)


@ensureDeferred
async def test_a_server_without_http2_gets_http1_and_the_accounts_are_the_same(crawl_nginx, microsocks):
    def accounts(crawler):
        stats = crawler.stats.get_stats()
        counts = {key: stats[key] for key in stats if key.startswith(("downloader/", "httpcompression/", "item_"))}
        return counts, crawler.ledger.as_dict()

    old, new = [await crawl_nginx(server, f"socks5h://me:secret@{microsocks}") for server in ("old", "plain")]
    assert old.protocols == {"HTTP/1.1"}
    assert accounts(old.crawler) == accounts(new.crawler)
    assert accounts(new.crawler)[0]["downloader/response_status_count/404"] == 1


@ensureDeferred
async def test_a_server_that_ends_each_connection_after_three_requests_costs_no_page(crawl_nginx):
    seen = await crawl_nginx("curt", CONCURRENT_REQUESTS=30, CONCURRENT_REQUESTS_PER_DOMAIN=30)
    assert (seen.protocols, seen.connections) == ({"HTTP/2.0", "h2"}, 21)


@ensureDeferred
async def test_large_bodies_travel_both_ways_at_once(nghttpd, served, bare_downloader, settings):
    downloader, large = bare_downloader(**settings), (served / "large").read_bytes()
    uploads = [large[number : number + 300_000] for number in range(3)]
    requests = [Request(f"{nghttpd}/large") for _ in range(2)]
    requests += [Request(nghttpd, method="POST", body=body) for body in uploads]
    responses = await gatherResults([downloader.fetch(request) for request in requests])
    assert [response.body for response in responses] == [large, large, *uploads]
