"""One spider makes ordinary requests on twscrape and on Scrapy. Both ends must see the same."""

import json
import sys
from pathlib import Path

from pytest_twisted import ensureDeferred
from twisted.internet.threads import deferToThread

from tests.downloader.answers import CHUNKED, HELLO, OK, SIZED
from tests.downloader.wire import silence, then_close
from tests.support import oracle_python, run_oracle, run_twscrape

SPIDER = Path(__file__).with_name("ordinary_spider.py")

ANSWERS = {
    b"html": OK + b"Content-Type: text/html\r\nConnection: keep-alive\r\nKeep-Alive: max=9\r\nA: 1\r\na: 2\r\n" + SIZED,
    b"json": b"HTTP/1.1 404 No\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}",
    b"chunked": CHUNKED + b"5;a\r\nhello\r\n0\r\nB: c\r\n\r\n",
    b"interim": b"HTTP/1.1 100 Continue\r\n\r\n" + HELLO,
    b"bodiless": OK + b"Content-Length: 5\r\n\r\n",
    b"old": then_close(b"HTTP/1.0 200 OK\r\n\r\n<html>"),
    b"short": then_close(OK + b"Content-Length: 9\r\n\r\nhello"),
    b"nothing": then_close(b""),
    b"silent": silence,
    b"a.test:443": b"HTTP/1.1 403 Forbidden\r\n\r\n",
}


def answer(connection, request):
    reply = ANSWERS[request.split()[1].rpartition(b"/")[2].partition(b"?")[0]]
    reply(connection, request) if callable(reply) else connection.write(reply)


@ensureDeferred
async def test_ordinary_downloads_agree_with_scrapy(serve, site_identity, tmp_path):
    oracle_python("2.17.0")
    plain, secure = serve(answer), serve(answer, tls=site_identity)
    arguments = ["runspider", SPIDER, "-o", "-:jsonl", "-a", f"plain={plain.url()}", "-a", f"secure={secure.url()}"]

    async def observed(run, *version):
        result = await deferToThread(run, *version, *arguments, cwd=tmp_path)
        print(result.stderr, file=sys.stderr)
        # The order of headers is free.
        sent = [sorted(request.split(b"\r\n")) for request in plain.requests + secure.requests]
        plain.requests.clear()
        secure.requests.clear()
        return [json.loads(line) for line in result.stdout.splitlines()], sent

    (ours, we_sent), (theirs, they_sent) = await observed(run_twscrape), await observed(run_oracle, "2.17.0")
    assert len(theirs) == 26
    assert ours == theirs
    assert we_sent == they_sent
