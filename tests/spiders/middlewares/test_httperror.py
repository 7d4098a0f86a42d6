import pytest

from tests.spiders.pages import page
from tests.support import make_crawler
from twscrape.exceptions import ConfigurationError
from twscrape.spiders.middlewares import HttpError, HttpErrorMiddleware


def allowed(settings=None, meta=None, **attributes):
    crawler = make_crawler(settings=settings)
    vars(crawler.spider).update(attributes)
    middleware = HttpErrorMiddleware.from_crawler(crawler)
    statuses = [200, 299, 300, 404, 500]
    for status in statuses.copy():
        try:
            middleware.process_spider_input(page(status=status, meta=meta))
        except HttpError as error:
            statuses.remove(error.response.status)
    return statuses


def test_only_success_passes_by_default():
    assert allowed() == allowed(meta={"handle_httpstatus_all": False}) == [200, 299]


@pytest.mark.parametrize("codes", [[404], ["404"], 404, "404", "404, 410", "[404,410]", range(400, 405)])
def test_allowed_codes_may_be_written_any_way(codes):
    assert allowed({"HTTPERROR_ALLOWED_CODES": codes}) == [200, 299, 404]


def test_allowed_codes_must_be_numbers():
    with pytest.raises(ConfigurationError, match=r"HTTPERROR_ALLOWED_CODES.*4xx"):
        allowed({"HTTPERROR_ALLOWED_CODES": "4xx"})


def test_meta_wins_over_the_spider_which_wins_over_the_codes():
    assert allowed({"HTTPERROR_ALLOWED_CODES": [404]}, handle_httpstatus_list=[500]) == [200, 299, 500]
    assert allowed({"HTTPERROR_ALLOW_ALL": True}, {"handle_httpstatus_list": [300]}) == [200, 299, 300]
    assert len(allowed({"HTTPERROR_ALLOW_ALL": True})) == len(allowed(meta={"handle_httpstatus_all": True})) == 5


def test_only_its_own_error_is_absorbed_and_counted():
    crawler = make_crawler()
    middleware, response = HttpErrorMiddleware.from_crawler(crawler), page(status=404)
    assert middleware.process_spider_exception(response, ValueError()) is None
    assert middleware.process_spider_exception(response, HttpError(response)) == ()
    assert crawler.stats.get_stats() == {
        "httperror/response_ignored_count": 1,
        "httperror/response_ignored_status_count/404": 1,
    }
