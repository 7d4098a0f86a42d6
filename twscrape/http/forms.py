"""Requests that submit form data, optionally filled in from a page's form."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlencode, urlsplit

from lxml.html import FormElement, HtmlElement, SelectElement
from parsel import css2xpath
from typing_extensions import Self
from w3lib.encoding import resolve_encoding
from w3lib.html import strip_html5_whitespace

from twscrape.base.text import to_bytes
from twscrape.http.pages import get_base_url
from twscrape.http.request import Request
from twscrape.http.selector import Selector, read_node
from twscrape.http.shortcuts import query_encoding, safe_url
from twscrape.http.text import TextResponse
from twscrape.http.trees.document import Node, Tree
from twscrape.http.trees.lxml_tree import LXML, LxmlTree
from twscrape.http.urls import join_url

FormData = Mapping[Any, Any] | Iterable[tuple[Any, Any]]
_Field = tuple[Any, Any]


class FormRequest(Request):
    """A request that sends *formdata* in its body, or in its query if the method is not POST."""

    __slots__ = ()

    valid_form_methods = ["GET", "POST"]

    def __init__(self, *args: Any, formdata: FormData | None = None, **kwargs: Any) -> None:
        if formdata and kwargs.get("method") is None:
            kwargs["method"] = "POST"
        super().__init__(*args, **kwargs)
        if not formdata:
            return
        query = _encode(formdata, self.encoding)
        if self.method == "POST":
            self.headers.setdefault(b"Content-Type", b"application/x-www-form-urlencoded")
            self._set_body(query)
        else:
            self._set_url(urlsplit(self.url)._replace(query=query).geturl())

    @classmethod
    def from_response(
        cls,
        response: TextResponse,
        formname: str | None = None,
        formid: str | None = None,
        formnumber: int = 0,
        formdata: FormData | None = None,
        clickdata: Mapping[str, Any] | None = None,
        dont_click: bool = False,
        formxpath: str | None = None,
        formcss: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Submit a form of *response*. *formdata* overrides its fields; None leaves one out."""
        xpath = formxpath if formcss is None else css2xpath(formcss)
        # Not response.selector: that may be XML, or edited by the spider.
        page = Selector(response, type="html")
        form = read_node(page, partial(_read_form, response, formname, formid, xpath, formnumber), "the form").element
        fields = _fill_in(form, formdata, None if dont_click else _clicked(form, clickdata))
        url = _submission_url(form, get_base_url(response), kwargs.pop("url", None))
        method = kwargs.pop("method", form.method)
        method = "POST" if method is None else method.upper()
        if "encoding" not in kwargs:
            encoding = kwargs["encoding"] = _submission_encoding(form, response.encoding)
            fields = [(_spelt_in(encoding, name), _spelt_in(encoding, value)) for name, value in fields]
            if encoding != response.encoding:  # The action's own query is a link on the page.
                url = safe_url(url, response.encoding)
        method = method if method in cls.valid_form_methods else "GET"
        return cls(url=url, method=method, formdata=fields, **kwargs)


def _pairs(formdata: FormData) -> Iterable[_Field]:
    return formdata.items() if isinstance(formdata, Mapping) else formdata


def _encode(formdata: FormData, encoding: str) -> str:
    fields = []
    for name, value in _pairs(formdata):
        several = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
        values = value if several else [value]
        fields += [(to_bytes(name, encoding), to_bytes(one, encoding)) for one in values]
    return urlencode(fields)


@dataclass
class _Form:
    """Two trees agree on a form if they would send the same."""

    contents: list[object]
    element: FormElement = field(compare=False, repr=False)


def _read_form(
    response: TextResponse, name: str | None, id_: str | None, xpath: str | None, number: int, tree: Tree, root: Node
) -> _Form:
    find = partial(_find_form, response, name, id_, xpath, number)
    form = find(root) if isinstance(tree, LxmlTree) else _with_its_fields(find, tree.copy([root])[1][root], response)
    controls = [(each.get("name"), each.get("value")) for each in form.iter("input", "button") if _submits(each)]
    return _Form([form.get("action"), form.method, *_own_fields(form), *controls], form)


def _with_its_fields(
    find: Callable[[HtmlElement], FormElement], root: HtmlElement, response: TextResponse
) -> FormElement:
    """A browser empties a form that stands between a table's rows, and yet sends its fields. lxml leaves them in."""
    emptied = [form for form in root.iter("form") if not len(form)]
    if not emptied:
        return find(root)
    as_written = LXML.parse(response).root
    try:
        form = find(root)
    except ValueError:
        return find(as_written)
    if form not in emptied:
        return form
    ours, theirs = ([each for each in top.iter("form") if each.items() == form.items()] for top in (root, as_written))
    return theirs[ours.index(form)] if len(ours) == len(theirs) else form


def _find_form(
    response: TextResponse, name: str | None, id_: str | None, xpath: str | None, number: int, root: HtmlElement
) -> FormElement:
    """The form picked by the first of *name*, *id_*, *xpath* and *number* that applies."""
    forms = root.xpath("//form")
    if not forms:
        raise ValueError(f"No <form> element found in {response}")
    for attribute, wanted in (("name", name), ("id", id_)):
        for form in forms:
            if wanted is not None and form.get(attribute) == wanted:
                return form
    if xpath is not None:
        return _form_around(root, xpath)
    try:
        return forms[number]
    except IndexError:
        raise IndexError(f"Form number {number} not found in {response}") from None


def _form_around(root: HtmlElement, xpath: str) -> FormElement:
    for node in root.xpath(xpath)[:1]:
        for form in node.xpath("ancestor-or-self::form[1]"):
            return form
    raise ValueError(f"No <form> element found with {xpath}")


def _submission_url(form: FormElement, base: str, url: str | None) -> str:
    return join_url(base, strip_html5_whitespace(form.get("action", "")) if url is None else url)


def _submission_encoding(form: FormElement, page_encoding: str) -> str:
    labels = form.get("accept-charset", "").replace(",", " ").split()
    return query_encoding(next(filter(None, map(resolve_encoding, labels)), page_encoding))


def _spelt_in(encoding: str, value: Any) -> Any:
    """A browser sends a character that the encoding lacks as a reference, such as ``&#10003;``."""
    if isinstance(value, (list, tuple)):
        return [_spelt_in(encoding, each) for each in value]
    if isinstance(value, str) and not value.isascii():
        return value.encode(encoding, "xmlcharrefreplace").decode(encoding)
    return value


def _fill_in(form: FormElement, formdata: FormData | None, button: _Field | None) -> list[_Field]:
    try:
        given = list(_pairs(formdata or ()))
        overridden = dict(given)
    except (TypeError, ValueError):
        raise ValueError("formdata should be a dict or iterable of tuples") from None
    fields = [*_own_fields(form), *([button] if button else [])]
    kept = [(name, value) for name, value in fields if name and name not in overridden]
    return kept + [(name, value) for name, value in given if value is not None]


def _own_fields(form: FormElement) -> Iterator[_Field]:
    for control in form.iter("input", "select", "textarea"):
        kind = control.get("type", "").lower() if control.tag == "input" else control.tag
        if kind == "select":
            yield from ((control.name, value) for value in _selected(control))
        elif kind in ("checkbox", "radio"):
            if "checked" in control.attrib:
                yield control.name, control.value or ""
        elif kind not in ("submit", "image", "reset"):
            yield control.name, control.value or ""


def _selected(select: SelectElement) -> list[str]:
    if select.multiple:
        return list(select.value)
    return select.value_options[:1] if select.value is None else [select.value]


def _clicked(form: FormElement, clickdata: Mapping[str, Any] | None) -> _Field | None:
    buttons = [control for control in form.iter("input", "button") if _submits(control)]
    if not buttons:
        return None
    button = buttons[0] if clickdata is None else _described_control(form, clickdata)
    return button.get("name"), button.get("value") or ""


def _submits(control: HtmlElement) -> bool:
    if control.tag == "button":
        return bool(control.get("type", "submit").lower() == "submit")
    return control.get("type", "").lower() in ("submit", "image")


def _described_control(form: FormElement, clickdata: Mapping[str, Any]) -> HtmlElement:
    number, inputs = clickdata.get("nr"), list(form.inputs)
    if number is not None and -len(inputs) <= number < len(inputs):
        return inputs[number]
    matches = [
        element
        for element in form.iterdescendants("*")
        if all(element.get(name) == str(value) for name, value in clickdata.items())
    ]
    if not matches:
        raise ValueError(f"No clickable element matching clickdata: {clickdata!r}")
    if len(matches) > 1:
        raise ValueError(f"Multiple elements found ({matches!r}) matching the criteria in clickdata: {clickdata!r}")
    return matches[0]
