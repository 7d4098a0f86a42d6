import copy
import pickle

import pytest

from twscrape.http import Headers


def test_names_match_in_any_case_and_the_last_value_wins():
    headers = Headers([("x-a", "1"), (b"X-A", 2), ("empty", None)])
    assert dict(headers) == {b"X-A": [b"1", b"2"], b"Empty": []}
    assert (headers["X-a"], headers.get("empty"), headers.get("absent", "d")) == (b"2", None, b"d")
    assert headers.values() == [b"2", None]
    assert headers.pop("x-A") == [b"1", b"2"]
    del headers["EMPTY"]
    assert "empty" not in headers


def test_update_replaces_append_adds_and_setdefault_keeps():
    headers = Headers({"a": "1", "b": "1"})
    headers.update({"A": "2"})
    headers.appendlist("B", "2")
    assert headers.setdefault("a", "3") == [b"2"]
    assert headers.setlistdefault("c", ["é"]) == ["é".encode()]
    assert headers.to_string() == "A: 2\r\nB: 1\r\nB: 2\r\nC: é".encode()
    assert headers.to_unicode_dict()["b"] == "1,2"


@pytest.mark.parametrize("clone", [Headers.copy, copy.copy, copy.deepcopy, lambda h: pickle.loads(pickle.dumps(h))])
def test_a_copy_shares_no_list_and_keeps_the_encoding(clone):
    headers = Headers({"a": ["1", "2"]}, encoding="latin-1")
    other = clone(headers)
    other.getlist("a").append(b"3")
    other["b"] = "é"
    assert headers == {b"A": [b"1", b"2"]}
    assert other == {b"A": [b"1", b"2", b"3"], b"B": [b"\xe9"]}


def test_a_subclass_may_keep_the_case_of_names():
    class Exact(Headers):
        def normkey(self, key):
            return self._tobytes(key)

    assert list(Exact({"x-API": "1"}).copy()) == [b"x-API"]


def test_a_value_of_another_type_is_refused():
    with pytest.raises(TypeError, match=r"Unsupported value type.*float"):
        Headers({"a": 1.5})
