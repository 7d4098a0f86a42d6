from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from twscrape.pipelines.database.errors import BadRow
from twscrape.pipelines.database.mysql.types import refuse_rounding, type_to_hold

DECIMALS = st.builds(lambda n, exponent: Decimal(f"{n}E{exponent}"), st.integers(-9999, 9999), st.integers(-33, 36))


@given(st.lists(DECIMALS, min_size=1, max_size=3), st.integers(0, 8))
def test_a_value_is_refused_exactly_when_it_would_be_rounded(values, scale):
    try:
        refuse_rounding(f"decimal(60,{scale})", values)
        refused = False
    except BadRow:
        refused = True
    assert refused == any(10**scale % value.as_integer_ratio()[1] for value in values)


@given(st.lists(DECIMALS, min_size=1, max_size=3), st.integers(2, 30))
def test_our_decimal_column_widens_just_enough(values, scale):
    needed = max(scale, *(-value.as_tuple().exponent for value in values))
    fits = needed <= 30 and all(value.adjusted() < 35 for value in values)
    assert type_to_hold(f"decimal(65,{scale})", values) == (f"decimal(65,{needed})" if fits else "longtext")
