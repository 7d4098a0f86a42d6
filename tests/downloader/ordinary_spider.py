"""Makes one request after another, and yields all that can be seen of each. Runs on twscrape and on Scrapy."""

import scrapy
from scrapy import signals
from scrapy.exceptions import NotSupported, StopDownload


class Ordinary(scrapy.Spider):
    name = "ordinary"
    custom_settings = {
        "USER_AGENT": "test",
        "COMPRESSION_ENABLED": False,
        "RETRY_ENABLED": False,
        "DOWNLOAD_VERIFY_CERTIFICATES": False,
        "TELNETCONSOLE_ENABLED": False,
    }

    def requests(self):
        def request(path, meta=None, **options):
            return scrapy.Request(path if ":" in path else self.plain + path, meta=meta, **options)

        yield from map(request, ["html?a=é b#c", "json", "chunked", "interim", "old", "short", "nothing"])
        yield from map(request, [self.secure + "html", self.secure + "chunked", self.secure + "short"])
        yield from map(request, ["data:text/html,<p>", "data:image/png;base64,AAE=", f"file://{__file__}", "no://a"])
        yield request(self.plain.replace("127.0.0.1", "127.0.0.2"))
        yield request("bodiless", method="HEAD")
        yield request("html", method="POST")
        yield request("html", method="PUT", body="é", headers={"Host": "a.test", "B": ["1", "2"], "C": "d\r\nE: f"})
        yield request("short", {"download_fail_on_dataloss": False})
        yield request("html", {"download_maxsize": 4})
        yield request("chunked", {"download_maxsize": 4})
        yield request("silent", {"download_timeout": 0.2})
        yield request("html", {"stop": True})
        yield request("html", {"stop": False})
        proxy = {"proxy": self.plain.replace("//", "//me:secret@").rstrip("/")}
        yield request("http://a.test/html", proxy)
        yield request("https://a.test/html", proxy)

    async def start(self):
        self.crawler.signals.connect(self.reached, signals.request_reached_downloader)
        self.crawler.signals.connect(self.headers_received, signals.headers_received)
        self.crawler.signals.connect(self.bytes_received, signals.bytes_received)
        self.crawler.signals.connect(self.downloaded, signals.response_downloaded)
        for request in self.requests():
            self.events = []
            try:
                outcome = described(await self.crawler.engine.download_async(request))
            except StopDownload as stop:
                outcome = ["stopped", described(stop.response)]
            except NotSupported as error:
                outcome = str(error)
            except Exception as error:
                outcome = type(error).__name__
            yield {"url": request.url, "outcome": outcome, "events": self.events, "meta": sorted(request.meta)}

    def reached(self, request):
        self.events.append(f"reached {request.meta['download_slot']}")

    def headers_received(self, body_length):
        self.events.append(f"headers {body_length}")

    def bytes_received(self, data, request):
        self.events.append(f"bytes {data}")
        if "stop" in request.meta:
            raise StopDownload(fail=request.meta["stop"])

    def downloaded(self, response):
        self.events.append(f"downloaded {response.status}")


def described(response):
    # Scrapy knows the peer only of responses that have a body.
    peer = [str(response.ip_address), response.certificate and response.certificate.digest().decode()]
    kind, headers = type(response).__name__, dict(response.headers.to_unicode_dict())
    return [
        kind,
        response.url,
        response.status,
        headers,
        repr(response.body),
        response.flags,
        response.protocol,
        peer if response.body else None,
    ]
