import pytest
from pytest_twisted import inlineCallbacks

from tests.support import crawl
from twscrape import Spider
from twscrape.http import HtmlResponse, TextResponse

RUSSIAN = "Синяя чашка с золотым ободком"


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        (RUSSIAN, "cp1251"),
        ("Ελληνικό κείμενο για δοκιμή", "cp1253"),
        ("日本語のページです", "cp932"),
        ("<p>£51.77</p>" * 20, "cp1252"),
        ("à 5 €", "cp1252"),
        ("thé", "cp1252"),
        ("thé", "utf-8"),
    ],
)
def test_an_undeclared_encoding_is_guessed(text, codec):
    response = HtmlResponse("http://a.test/", body=text.encode(codec))
    assert (response.encoding, response.text) == (codec, text)


def test_a_meta_tag_in_a_csv_file_declares_nothing():
    text = "<meta charset=koi8-r>,thé"
    assert TextResponse("http://a.test/", body=text.encode(), headers={"Content-Type": "text/csv"}).text == text


class Reading(Spider):
    name = "reading"

    def parse(self, response):
        yield {"text": response.text, "again": response.replace().text}


class Peeking:
    def process_response(self, request, response):
        assert response.text
        return response


@pytest.mark.parametrize("middlewares", [{}, {Peeking: 1}], ids=["in the callback", "in a middleware"])
@inlineCallbacks
def test_guesses_and_bad_bytes_are_counted_for_each_page_and_logged_once(middlewares, caplog, tmp_path):
    def address(body, charset=None):
        path = tmp_path / f"{body.hex()}.html"
        path.write_bytes(f"<meta charset={charset}>".encode() + body if charset else body)
        return path.as_uri()

    guessed = [address(f"{RUSSIAN} {number}".encode("cp1251")) for number in range(3)]
    damaged = [address(b"one\nth\xe9 %d \xff" % number, "utf-8") for number in range(2)]
    sound = [address(b"tea"), address("thé".encode()), address("\ufffd".encode(), "utf-8"), address(b"\xe9", "latin1")]
    settings = {"DOWNLOADER_MIDDLEWARES": middlewares}
    crawler, items = yield crawl(Reading, settings, start_urls=guessed + damaged + sound)
    assert len(items) == 9
    assert crawler.ledger.doubts == {"encoding guessed as cp1251": 3, "bytes that are not utf-8": 2}
    assert crawler.stats.get_value("ledger/doubts/encoding guessed as cp1251") == 3
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert len(warnings) == 2
    assert any(f"{url} declares no encoding" in warning for url in guessed for warning in warnings)
    assert any(f"{url}, line 2: the byte 0xE9" in warning for url in damaged for warning in warnings)
