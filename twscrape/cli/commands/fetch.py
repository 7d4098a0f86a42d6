import sys
from argparse import ArgumentParser, Namespace

from twscrape.cli.command import ScrapyCommand
from twscrape.cli.fetcher import Fetcher, add_fetch_options, request_for
from twscrape.cli.parser import positionals
from twscrape.cli.running import spider_for
from twscrape.http import Headers, Response


class Command(ScrapyCommand):
    _syntax = "[options] <url>"
    _short_desc = "Download a URL as a spider would, and print the body"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add_fetch_options(parser)
        parser.add_argument("--headers", action="store_true", help="print the headers instead of the body")

    def run(self, args: list[str], opts: Namespace) -> None:
        (url,) = positionals(args, "URL")
        request = request_for(url, redirect=not opts.no_redirect)
        with Fetcher(self.crawler_process, spider_for(self.crawler_process, opts.spider, request)) as fetcher:
            self._print_response(fetcher.fetch(request), opts)

    def _print_response(self, response: Response, opts: Namespace) -> None:
        if opts.headers and response.request is not None:
            self._print_headers(response.request.headers, b">")
            self._print_bytes(b">")
            self._print_headers(response.headers, b"<")
        else:
            self._print_bytes(response.body)

    def _print_headers(self, headers: Headers, prefix: bytes) -> None:
        for name, values in headers.items():
            for value in values:
                self._print_bytes(b"%s %s: %s" % (prefix, name, value))

    def _print_bytes(self, bytes_: bytes) -> None:
        sys.stdout.buffer.write(bytes_ + b"\n")
