import pytest

from twscrape.http import FormRequest, HtmlResponse


@pytest.mark.parametrize(
    ("attribute", "options", "method"),
    [('method=""', {}, "GET"), ("", {}, "GET"), ("method=Post", {}, "POST"), ("", {"method": None}, "POST")],
)
def test_the_method_of_a_form(attribute, options, method):
    page = HtmlResponse("http://a/", body=f"<form {attribute}><input name=q value=1></form>".encode())
    assert FormRequest.from_response(page, **options).method == method


@pytest.mark.parametrize(
    ("page_encoding", "attribute", "options", "sent"),
    [
        ("latin-1", 'accept-charset="UTF-8"', {}, b"ok=%E2%9C%93&town=K%C3%B6ln"),
        ("latin-1", 'accept-charset="unknown, utf-8 latin-1"', {}, b"ok=%E2%9C%93&town=K%C3%B6ln"),
        ("utf-8", 'accept-charset="ISO-8859-1"', {}, b"ok=%26%2310003%3B&town=K%F6ln"),
        ("utf-8", 'accept-charset="ISO-8859-1"', {"encoding": "utf-8"}, b"ok=%E2%9C%93&town=K%C3%B6ln"),
        ("latin-1", 'accept-charset="unknown"', {}, b"ok=%26%2310003%3B&town=K%F6ln"),
        ("utf-16", "", {}, b"ok=%E2%9C%93&town=K%C3%B6ln"),
    ],
)
def test_a_form_is_sent_in_the_encoding_that_it_asks_for(page_encoding, attribute, options, sent):
    form = f'<form method=post {attribute}><input name=ok value="&#10003;"></form>'
    page = HtmlResponse("http://a/", body=form, encoding=page_encoding)
    assert FormRequest.from_response(page, formdata={"town": "Köln"}, **options).body == sent


def test_the_query_of_the_action_stays_in_the_encoding_of_the_page():
    page = HtmlResponse("http://a/", body='<form method=post action="?é" accept-charset=utf-8>', encoding="latin-1")
    assert FormRequest.from_response(page).url == "http://a/?%E9"
