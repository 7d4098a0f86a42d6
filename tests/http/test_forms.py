import pytest

from twscrape.http import FormRequest, HtmlResponse


@pytest.mark.parametrize(
    ("attribute", "options", "method"),
    [('method=""', {}, "GET"), ("", {}, "GET"), ("method=Post", {}, "POST"), ("", {"method": None}, "POST")],
)
def test_the_method_of_a_form(attribute, options, method):
    page = HtmlResponse("http://a/", body=f"<form {attribute}><input name=q value=1></form>".encode())
    assert FormRequest.from_response(page, **options).method == method
