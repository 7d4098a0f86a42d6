import copy
import pickle
import shlex
import weakref
import xmlrpc.client

import pytest

from tests.support.versions import needs_ipv6_urls
from twscrape.base.logformatter import referer_str
from twscrape.compat.utils.request import request_from_dict, request_to_curl
from twscrape.http import NO_CALLBACK, FormRequest, JsonRequest, Request, XmlRpcRequest
from twscrape.http.fingerprint import RequestFingerprinter, fingerprint
from twscrape.http.request import origin_of, target_of

URL = "http://a.test/"


class Shop:
    def parse(self, response):
        return response

    def __hidden(self, response):
        return response

    alias = lambda self, response: response  # noqa: E731


@pytest.mark.parametrize(
    ("url", "origin", "target"),
    [
        ("http://A.test", ("http", "a.test", 80, "a.test", None), "/"),
        pytest.param(
            "https://u:p@[::1]:8443/a;b?c#d",
            ("https", "::1", 8443, "[::1]:8443", "u:p"),
            "/a;b?c",
            marks=needs_ipv6_urls,
        ),
        ("file:///tmp/a b", ("file", "", None, "", None), "/tmp/a%20b"),
    ],
)
def test_origin_and_target(url, origin, target):
    request = Request(url)
    assert (origin_of(request), target_of(request)) == (origin, target)


def test_the_origin_follows_a_url_changed_in_place():
    request = Request(URL)
    assert origin_of(request) is origin_of(Request(URL + "other"))
    request._set_url("http://b.test/ x")
    assert (origin_of(request).host, target_of(request)) == ("b.test", "/%20x")
    request._url = "http://c.test/"
    assert origin_of(request).host == "c.test"


def test_a_line_break_does_not_survive_in_a_url():
    assert target_of(Request(URL + "a\r\nX: y")) == "/aX:%20y"


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda request: pickle.loads(pickle.dumps(request))])
def test_new_attributes_and_subclass_state_survive_pickling(clone):
    request = JsonRequest(URL, data={"a": 1}, meta={"m": 1})
    request.note = "mine"
    other = clone(request)
    assert (other.note, other.to_dict(), origin_of(other)) == ("mine", request.to_dict(), origin_of(request))
    assert weakref.ref(other)() is other


def test_a_copy_has_containers_of_its_own():
    request = Request(URL, headers={"a": "1"}, meta={"m": 1}, flags=["f"], cb_kwargs={"k": 1})
    before = copy.deepcopy(request.to_dict())
    other = request.copy()
    other.headers.appendlist("a", "2")
    other.meta.clear()
    other.flags.clear()
    other.cb_kwargs.clear()
    assert request.to_dict() == before


def test_replace_changes_data_and_class():
    request = JsonRequest(URL, data={"a": 1})
    assert request.replace(data=[2]).body == b"[2]"
    assert type(request.replace(cls=Request)) is Request


@pytest.mark.parametrize("name", ["parse", "_Shop__hidden", "alias"])
def test_callbacks_travel_by_name(name):
    first, second = Shop(), Shop()
    data = FormRequest(URL, callback=getattr(first, name), errback=first.parse).to_dict(spider=first)
    request = request_from_dict(data, spider=second)
    assert (data["callback"], type(request)) == (name, FormRequest)
    assert (request.callback, request.errback) == (getattr(second, name), second.parse)


@pytest.mark.parametrize("callback", [lambda response: None, NO_CALLBACK, Request(URL).copy])
def test_a_callback_from_elsewhere_cannot_travel(callback):
    with pytest.raises(ValueError, match="is not an instance method in"):
        Request(URL, callback).to_dict(spider=Shop())


def test_a_dict_that_names_no_method_or_no_request_class_is_refused():
    with pytest.raises(ValueError, match="Method 'gone' not found"):
        request_from_dict({"url": URL, "callback": "gone"}, spider=Shop())
    with pytest.raises(TypeError, match="not a Request class"):
        request_from_dict({"url": URL, "_class": "builtins.dict"})


def test_a_curl_command_survives_the_shell_and_reads_back():
    request = Request(URL + "?a=1&b=2", method="PUT", body="it's $x", headers={"A": ["1", "2"]}, cookies={"c": "d"})
    command = request_to_curl(request)
    assert {request.url, "it's $x"} < set(shlex.split(command))
    assert Request.from_curl(command).to_dict() == request.to_dict()


def test_a_browser_s_curl_command_with_continued_lines_and_repeated_data():
    request = Request.from_curl("curl 'http://a.test/' \\\n  -d a=1 \\\n  --data-raw $'b=2'", False, priority=1)
    assert (request.method, request.body, request.priority) == ("POST", b"a=1&b=2", 1)


def test_passwords_are_not_shown():
    request = Request("http://u:secret@a.test/", headers={"Referer": "http://u:secret@b.test/"})
    assert (repr(request), referer_str(request)) == ("<GET http://u:***@a.test/>", "http://u:***@b.test/")


def test_a_fingerprint_is_kept_but_not_copied():
    request = Request(URL)
    first = RequestFingerprinter.from_crawler(None).fingerprint(request)
    assert fingerprint(request) is first
    assert fingerprint(request.replace(method="POST")) != first


def test_an_xml_rpc_call_declares_its_encoding():
    request = XmlRpcRequest(URL, params=("é",), methodname="m", encoding="iso-8859-1")
    assert xmlrpc.client.loads(request.body) == (("é",), "m")
