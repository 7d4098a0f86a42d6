import json

import pytest

from twscrape.http import HtmlResponse, jsonld
from twscrape.http.jsonld import json_ld

LAMP = {"@type": "Product", "name": "Lampe à <b>pied</b> &amp; //", "offers": {"@type": "Offer", "price": 19.9}}
SHOP = {"@type": "Organization", "name": "Shop"}


def page(*scripts, media_type="application/ld+json"):
    body = "".join(f'<script type="{media_type}">{script}</script>' for script in scripts)
    return HtmlResponse("http://user:secret@shop.test/", body=f"<script>x = 1</script>{body}", encoding="utf-8")


@pytest.mark.parametrize(
    "wrapper",
    [
        "%s",
        "\n<!--\n%s\n-->\n",
        "<![CDATA[%s]]>",
        "//<![CDATA[\n%s\n//]]>",
        "/* <![CDATA[ */ %s /* ]]> */",
        "\ufeff%s;",
    ],
)
def test_wrappers_are_removed(wrapper):
    assert json_ld(page(wrapper % json.dumps(LAMP, ensure_ascii=False))) == [LAMP]


def test_scripts_arrays_and_graphs_give_one_list_in_the_pages_order():
    graph = {"@context": "https://schema.org", "@graph": [SHOP, [LAMP], {"@graph": SHOP}, None, "text"]}
    assert json_ld(page(json.dumps([LAMP, graph]), "", "7", json.dumps(LAMP))) == [LAMP, SHOP, LAMP, SHOP, LAMP]


def test_a_type_is_found_at_any_depth_and_in_any_spelling_outermost_first():
    related = {"@type": ["Thing", "https://schema.org/Product"]}
    response = page(json.dumps({"@type": {}, "mentions": [related]}), json.dumps(LAMP))
    assert json_ld(response, "Product") == json_ld(response, "http://schema.org/Product") == [LAMP, related]
    assert json_ld(response, "Offer") == [LAMP["offers"]]
    assert json_ld(response, "Recipe") == []


def test_a_loose_media_type_and_raw_line_breaks_are_read():
    response = page('{"name": "a\nb"}', media_type=" Application/LD+JSON; charset=utf-8")
    assert json_ld(response) == [{"name": "a\nb"}]


@pytest.mark.parametrize("broken", ['{"name": "a",}', '{"name": ', "[" * 200_000], ids=["comma", "cut", "deep"])
def test_a_broken_script_is_logged_and_the_others_are_read(broken, caplog):
    assert json_ld(page(json.dumps(SHOP), broken, json.dumps(LAMP))) == [SHOP, LAMP]
    assert "Skipped JSON-LD script 2 of http://user:***@shop.test/" in caplog.text


def test_a_script_past_the_limit_is_skipped(monkeypatch, caplog):
    monkeypatch.setattr(jsonld, "MAX_SCRIPT_LENGTH", 50)
    assert json_ld(page(json.dumps(LAMP), json.dumps(SHOP))) == [SHOP]
    assert "longer than 50 characters" in caplog.text
