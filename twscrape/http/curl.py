"""Reading curl commands, such as a browser's "Copy as cURL" gives."""

import argparse
import shlex
import warnings
from functools import cache
from typing import Any, NoReturn

from w3lib.http import basic_auth_header

from twscrape.http.urls import add_http_if_no_scheme


class _CurlParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"There was an error parsing the curl command: {message}")


@cache
def _parser() -> _CurlParser:
    parser = _CurlParser(add_help=False)
    parser.add_argument("url")
    parser.add_argument("-X", "--request", dest="method")
    parser.add_argument("-u", "--user")
    parser.add_argument("-H", "--header", action="append", default=[])
    parser.add_argument("-b", "--cookie", action="append", default=[])
    parser.add_argument("-d", "--data", "--data-raw", "--data-binary", action="append", default=[])
    harmless = "--compressed -s --silent -v --verbose -# --progress-bar"
    parser.add_argument(*harmless.split(), action="store_true")
    return parser


def curl_to_request_kwargs(curl_command: str, ignore_unknown_options: bool = True) -> dict[str, Any]:
    """The Request arguments that *curl_command* stands for."""
    options = _parse(curl_command, ignore_unknown_options)
    headers, cookies = _headers_and_cookies(options)
    # The shell's $'...' quoting leaves its dollar sign behind.
    body = "&".join(part.removeprefix("$") for part in options.data)
    arguments = {
        "method": (options.method or ("POST" if body else "GET")).upper(),
        "url": add_http_if_no_scheme(options.url),
        "headers": headers,
        "cookies": cookies,
        "body": body,
    }
    return {name: value for name, value in arguments.items() if value}


def _parse(command: str, ignore_unknown_options: bool) -> argparse.Namespace:
    words = shlex.split(command.replace("\\\n", ""))
    if words[:1] != ["curl"]:
        raise ValueError('A curl command must start with "curl"')
    options, unknown = _parser().parse_known_args(words[1:])
    if unknown:
        message = f"Unrecognized options: {', '.join(unknown)}"
        if not ignore_unknown_options:
            raise ValueError(message)
        warnings.warn(message, stacklevel=4)
    return options


def _headers_and_cookies(options: argparse.Namespace) -> tuple[list[tuple[str, str | bytes]], dict[str, str]]:
    headers: list[tuple[str, str | bytes]] = []
    cookie_lines = []
    for line in options.header:
        name, _, value = (part.strip() for part in line.partition(":"))
        if name.lower() == "cookie":
            cookie_lines.append(value)
        else:
            headers.append((name, value))
    if options.user:
        user, _, password = options.user.partition(":")
        headers.append(("Authorization", basic_auth_header(user, password)))
    pairs = (pair.partition("=") for pair in ";".join(cookie_lines + options.cookie).split(";"))
    return headers, {name.strip(): value.strip().strip('"') for name, sign, value in pairs if sign}
