import pytest
from pytest_twisted import ensureDeferred
from twisted.cred import checkers, portal
from twisted.internet import reactor
from twisted.internet.defer import inlineCallbacks, succeed
from twisted.protocols import ftp

from tests.support import run_twscrape
from twscrape import signals
from twscrape.base.settings import Settings
from twscrape.downloader.handlers.http11 import HTTP11DownloadHandler
from twscrape.exceptions import DownloadCancelledError, InvalidOutput, NotConfigured, NotSupported
from twscrape.http import HtmlResponse, Request, Response, TextResponse


@pytest.mark.parametrize(
    ("url", "cls", "content"),
    [
        ("data:,a%20b", TextResponse, "a b"),
        ("data:text/html;charset=gbk,%ca%e9", HtmlResponse, "书"),
        ("data:image/png;base64,AAE=", Response, b"\0\1"),
    ],
)
@ensureDeferred
async def test_data_urls(bare_downloader, url, cls, content):
    response = await bare_downloader().fetch(Request(url))
    assert (type(response), response.body if cls is Response else response.text) == (cls, content)


@ensureDeferred
async def test_file_urls(bare_downloader, tmp_path):
    page, downloader = tmp_path / "é page.html", bare_downloader()
    with pytest.raises(FileNotFoundError):
        await downloader.fetch(Request(page.as_uri()))
    page.write_bytes(b"<p>hi")
    assert (await downloader.fetch(Request(page.as_uri()))).css("p::text").get() == "hi"


@ensureDeferred
async def test_ftp_urls(bare_downloader, tmp_path, monkeypatch):
    monkeypatch.setattr(ftp.FTP, "getDTPPort", lambda _, factory, **__: reactor.listenTCP(0, factory, 1, "127.0.0.1"))
    (tmp_path / "me").mkdir()
    (tmp_path / "me" / "a page.html").write_bytes(b"<p>hi")
    users = checkers.InMemoryUsernamePasswordDatabaseDontUse()
    users.addUser("me", "pw")
    logins = portal.Portal(ftp.FTPRealm(tmp_path, tmp_path), [users])
    listener = reactor.listenTCP(0, ftp.FTPFactory(logins), interface="127.0.0.1")
    downloader = bare_downloader(FTP_USER="me", FTP_PASSWORD="pw")

    def get(path="a page.html", login="", **meta):
        return downloader.fetch(Request(f"ftp://{login}127.0.0.1:{listener.getHost().port}/{path}", meta=meta))

    response = await get()
    assert (response.css("p::text").get(), response.headers["Size"]) == ("hi", b"5")
    assert [(await get("missing")).status, (await get(ftp_password="wrong")).status] == [404, 503]
    await get(login="me:pw@", ftp_password="wrong", ftp_local_filename=str(tmp_path / "copy"), ftp_passive=False)
    assert (tmp_path / "copy").read_bytes() == b"<p>hi"
    with pytest.raises(DownloadCancelledError):
        await get(download_maxsize=4)
    await listener.stopListening()


class Unwilling:
    def __init__(self):
        raise NotConfigured("no key")


@pytest.mark.parametrize(
    ("handlers", "cause"),
    [
        ({"data": None}, "no handler available"),
        ({"data": Unwilling}, "no key"),
        ({"data": "no.Such"}, "No module named"),
    ],
)
@ensureDeferred
async def test_an_unsupported_scheme_says_why(bare_downloader, handlers, cause):
    with pytest.raises(NotSupported, match=f"Unsupported URL scheme 'data': {cause}"):
        await bare_downloader(DOWNLOAD_HANDLERS=handlers).fetch(Request("data:,"))


@ensureDeferred
async def test_old_and_new_handlers_are_built_when_needed_and_all_closed(bare_downloader, caplog):
    events = []

    class Old:
        def __init__(self, settings):
            events.append(settings["NOTE"])

        def download_request(self, request, spider):
            return succeed(Response(spider.name))

        def close(self):
            raise OSError

    class New:
        lazy = False

        @classmethod
        def from_crawler(cls, crawler):
            events.append("new built")
            return cls()

        async def download_request(self, request):
            return request.meta.get("answer")

        async def close(self):
            events.append("new closed")

    downloader = bare_downloader(DOWNLOAD_HANDLERS={"old": Old, "new": New}, NOTE="old built")
    assert events == ["new built"]
    assert (await downloader.fetch(Request("old://a"))).url == "plain"
    assert (await downloader.handlers.download_request_async(Request("new://a", meta={"answer": 1}))) == 1
    with pytest.raises(InvalidOutput, match="must return a Response, got NoneType"):
        await downloader.fetch(Request("new://a"))
    await downloader.close()
    assert events == ["new built", "old built", "new closed"]
    assert "Error closing download handler Old" in caplog.text


class SettingsOnly(HTTP11DownloadHandler):
    def __init__(self, settings):
        super().__init__(settings)

    def download_request(self, request, spider):
        return super().download_request(request, spider).addCallback(lambda response: response.replace(status=299))


class SettingsAndCrawler(SettingsOnly):
    def __init__(self, settings, crawler=None):
        HTTP11DownloadHandler.__init__(self, settings=settings, crawler=crawler)

    @inlineCallbacks
    def close(self):
        yield super().close()


class CrawlerOnly(HTTP11DownloadHandler):
    def __init__(self, crawler):
        super().__init__(crawler=crawler)

    async def download_request(self, request):
        return (await super().download_request(request)).replace(status=299)

    async def close(self):
        await super().close()


class PassesAllOn(CrawlerOnly):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


class PassesTheRestOn(SettingsOnly):
    def __init__(self, settings, *args, **kwargs):
        HTTP11DownloadHandler.__init__(self, settings, *args, **kwargs)


class WantsSettingsFirst(SettingsOnly):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


@pytest.mark.parametrize(
    "cls", [SettingsOnly, SettingsAndCrawler, CrawlerOnly, PassesAllOn, PassesTheRestOn, WantsSettingsFirst]
)
@ensureDeferred
async def test_the_http_handler_serves_subclasses_of_every_age(serve, bare_downloader, cls):
    downloader, received = bare_downloader(DOWNLOAD_HANDLERS={"http": cls}), []
    downloader.signals.connect(lambda data: received.append(data), signals.bytes_received)
    assert (await downloader.fetch(Request(serve().url()))).status == 299
    assert received == [b"hello"]


@ensureDeferred
async def test_the_http_handler_works_from_settings_alone(serve):
    handler = HTTP11DownloadHandler(Settings())
    assert (await handler.download_request(Request(serve().url()), None)).body == b"hello"
    await handler.close()


def test_the_http_handler_can_be_awaited_in_a_task_of_the_users_own(site, tmp_path):
    site.pages["/"] = "hello"
    (tmp_path / "spider.py").write_text(f"""
import asyncio, scrapy
from twscrape.downloader.handlers.http11 import HTTP11DownloadHandler

class Handler(HTTP11DownloadHandler):
    async def download_request(self, request):
        return await asyncio.ensure_future(super().download_request(request))

class Spider(scrapy.Spider):
    name, start_urls, custom_settings = "s", [{site.url()!r}], {{"DOWNLOAD_HANDLERS": {{"http": Handler}}}}
    def parse(self, response):
        yield {{"text": response.text}}
""")
    result = run_twscrape("runspider", "spider.py", "-o", "-:jsonl", cwd=tmp_path)
    assert '"hello"' in result.stdout, result.stderr
