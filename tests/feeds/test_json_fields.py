"""The shortcut for dicts writes what the standard library's encoder writes."""

from hypothesis import given, settings
from hypothesis import strategies as st

from twscrape.feeds.exporters.json import ScrapyJSONEncoder
from twscrape.feeds.exporters.json_fields import FieldEncoder

NAMES = st.sampled_from(["a", "b", "%s", "100%", 'é"', "", 1, True, 1.0, None, (1,)])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.dates() | st.binary()
VALUES = SCALARS | st.tuples(SCALARS) | st.dictionaries(NAMES, SCALARS, max_size=2)
OPTIONS = [
    {},
    {"ensure_ascii": False, "allow_nan": False},
    {"separators": ("%,", "%:"), "skipkeys": True},
    {"sort_keys": True},
]


def outcome(encode, item):
    try:
        return encode(item)
    except (TypeError, ValueError) as error:
        return type(error)


@settings(max_examples=200)
@given(st.sampled_from(OPTIONS), st.lists(st.dictionaries(NAMES, VALUES, max_size=3), max_size=4))
def test_it_equals_the_encoder(options, items):
    encoder = ScrapyJSONEncoder(**options)
    shortcut = FieldEncoder(encoder, "\n")
    for item in items * 2:
        assert outcome(shortcut.encode, item) == outcome(lambda each: encoder.encode(each) + "\n", item)


def test_items_with_ever_new_names_are_written_too():
    shortcut = FieldEncoder(ScrapyJSONEncoder(), "")
    assert [shortcut.encode({f"n{n}": n}) for n in range(200)] == [f'{{"n{n}": {n}}}' for n in range(200)]
