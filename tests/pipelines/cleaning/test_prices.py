from contextlib import suppress
from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal
from hypothesis import given
from hypothesis import strategies as st

from twscrape.pipelines.cleaning.prices import parse_int, parse_price
from twscrape.pipelines.cleaning.text import Unreadable


def outcome(parse, value, separator=None):
    try:
        return parse(value, separator)
    except Unreadable as error:
        return str(error)


READABLE = [
    ("$19.99", "19.99", "$"),
    ("€8,5", "8.5", "€"),
    ("12\xa0345,60\xa0Kč", "12345.60", "Kč"),
    ("2\u202f500 ₽", "2500", "₽"),
    ("R$ 3.999,90", "3999.90", "R$"),
    ("US$2,000", "2000", "US$"),
    ("Fr. 12’345.05", "12345.05", "Fr"),
    ("Rs.499/-", "499", "Rs"),
    ("Rs. 12,34,567", "1234567", "Rs"),
    ("S/.50", "50", "S/"),
    ("Rp15.000", "15000", "Rp"),
    ("9.876.543", "9876543", None),
    ("4321.567", "4321.567", None),
    ("3.14159", "3.14159", None),
    ("0,750 €", "0.750", "€"),
    ("BHD 2,500.750", "2500.750", "BHD"),
    ("2.499,-", "2499", None),
    ("kr 49,–", "49", "kr"),
    ("$.75", "0.75", "$"),
    ("Only $5.", "5", "$"),
    ("１，９８０円（税込）", "1980", "円"),
    ("\u200f١٬٢٥٠٫٥٠ ر.س", "1250.50", "ر.س"),
    ("3.5万元", "35000", "元"),
    ("2億円", "200000000", "円"),
    ("5만원", "50000", "원"),
    ("$2.5k", "2500", "$"),
    ("£1.25m", "1250000", "£"),
    ("1,2 Mio. €", "1200000", "€"),
    ("₹1.5 Lakh", "150000", "₹"),
    ("100 kr", "100", "kr"),
    ("100 K", "100000", None),
    ("$-3.25", "-3.25", "$"),
    ("−3,25 €", "-3.25", "€"),
    ("Total - $8", "8", "$"),
    ("$8 - in stock", "8", "$"),
    ("Now $8 (incl. 20% VAT)", "8", "$"),
    ("-12.5% €7,00", "7.00", "€"),
    ("Price (EUR): 2.500", "2500", "EUR"),
    ("5 tys. zł", "5000", "zł"),
    ("۱۲۵ هزار تومان", "125000", "تومان"),
    ("₹1.2 Cr", "12000000", "₹"),
    ("1 299:- kr", "1299", "kr"),
    ("$10 billed monthly", "10", "$"),
    ("£1,234 per month", "1234", "£"),
    ("Price 12", "12", None),
    ("Preis: 12", "12", None),
    ("12,50 KM", "12.50", None),
    ("12 eur", "12", "eur"),
    ("€12/m²", "12", "€"),
    ("€12 m²", "12", "€"),
    ("$" + "9" * 40 + ".01", "9" * 40 + ".01", "$"),
    (["$", "4.50"], "4.50", "$"),
    (b"\xc2\xa34", "4", "£"),
    (0.1, "0.1", None),
    (0, "0", None),
]
UNREADABLE = {
    "missing": ["", " \xa0", "\u200b"],
    "no_amount": ["Call us", "$", "30% off", "N/A"],
    "several_amounts": ["$5-$9", "5–9 €", "2 for $7", "12€50", "1万2000", "1e5", ["1", "234"]],
    "not_a_number": ["4,5,6", "1.23.4", "12,34.56", "10 20", "01.02.2024", "$19⁹⁹", "1½", "SKU123", float("nan")],
    "ambiguous": ["2,500", "2.500", "2.500 OMR", "JD 2,500", "5m", "$1.250 million", "($4.00)", "4.00-", "- $4"],
    "minor_unit": ["99p", "50¢", "75 cents", "99 Cent", "50 öre", "5角"],
    "unknown_magnitude": ["€ 1,25 miljoen", "2 Milliarden €", "$1.5 mil", "Rp 2 miliar", "₹45 L", "5 миллионов руб"],
    "not_money": ["Pack of 6", "Free for 30 days", "Out of stock (0)", "Call 555 123 456", "500g", "1.2W"],
    "wrong_type": [True, {"amount": 1}],
    "too_long": ["$1" + " x" * 1000],
}


@pytest.mark.parametrize(("value", "amount", "currency"), READABLE)
def test_readable(value, amount, currency):
    found, found_currency = parse_price(value)
    assert (type(found), str(found), found_currency) == (Decimal, amount, currency)


@pytest.mark.parametrize(("value", "reason"), [(v, reason) for reason, values in UNREADABLE.items() for v in values])
def test_unreadable(value, reason):
    assert outcome(parse_price, value) == reason


@pytest.mark.parametrize("text", ["$3.499/gal", "1,799 €/l", "€1.799 per litre", "£5.00 CR"])
def test_fuel_and_credits_are_not_multiplied(text):
    assert outcome(parse_price, text) == "ambiguous"


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [("2.500", "2.500", "2500"), ("$3.499", "3.499", "3499"), ("KWD 2,500", "2500", "2.500"), ("7", "7", "7")],
)
def test_a_configured_separator_decides(text, with_point, with_comma):
    assert [str(parse_price(text, mark)[0]) for mark in ".,"] == [with_point, with_comma]


@pytest.mark.parametrize(("text", "separator"), [("$19,99", "."), ("$19.99", ","), ("0.125", ","), ("1.234,5", ".")])
def test_a_price_that_contradicts_the_separator_is_not_read(text, separator):
    assert outcome(parse_price, text, separator) == "not_a_number"


@given(
    st.integers(-(10**14), 10**14),
    st.sampled_from([",.", ".,", " ,", "\xa0,", "'.", " .", "_.", "_,"]),
    st.sampled_from(["€", "$", "CHF", "zł", "元"]),
    st.sampled_from(["{s}{c}{n}", "{c} {s}{n}", "{s}{n} {c}", "Price: {s}{n}{c} each"]),
    st.booleans(),
)
def test_any_amount_in_any_style_comes_back(cents, marks, currency, layout, has_cents):
    amount = Decimal(cents).scaleb(-2) if has_cents else Decimal(cents)
    number = f"{abs(amount):,}".translate(str.maketrans(",.", marks)).replace("_", "")
    text = layout.format(s="-" * (cents < 0), c=currency, n=number)
    assert parse_price(text) == parse_price(text, marks[1]) == (amount, currency)


@given(st.text("0123456789.,' -$€%k万٫²") | st.text(), st.sampled_from([None, ".", ","]))
def test_any_text_gives_a_finite_amount_or_a_reason(text, separator):
    with suppress(Unreadable):
        assert parse_price(text, separator)[0].is_finite()


@given(st.from_regex(r"\A[£$€]?[0-9]{1,15}\.[0-9]{2}\Z"), st.sampled_from([None, "."]))
def test_the_shortcut_equals_the_general_way(text, separator):
    assert repr(parse_price(text, separator)) == repr(parse_price([text], separator))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("In stock (22 available)", 22),
        ("1,204 reviews", 1204),
        ("1 204", 1204),
        ("1.2k likes", 1200),
        ("３", 3),
        ("-4", -4),
        ("(17)", 17),
        ("50%", 50),
        ("250 ct", 250),
        ("0", 0),
        (4.0, 4),
        ("4.5", "not_whole"),
        ("1.204", "ambiguous"),
        ("2 millones de vistas", "unknown_magnitude"),
        ("5 miles", 5),
        ("3 of 5", "several_amounts"),
        (True, "wrong_type"),
    ],
)
def test_int(value, expected):
    assert repr(outcome(parse_int, value)) == repr(expected)


def amount_or_none(parse, text):
    found = outcome(parse, text)
    return None if isinstance(found, str) else str(found[0] if parse is parse_price else found)


AMONG_WORDS = {
    "letters that are no magnitude": {
        "£40 B&B": "40",
        "$18 M/XL": "18",
        "$12 K-Cup pods": "12",
        "€30 M & L": "30",
        "$18 M": None,
        "$18 M Blue": None,
        "$18M/L": None,
        "$7 B grade": None,
        "¥500 千葉県産": None,
        "$60 K Gold": None,
    },
    "magnitudes": {
        "£3.4trn": "3400000000000",
        "$1.5 M": "1500000",
        "$50 K": "50000",
        "$80k/yr": "80000",
        "3 M€": "3000000",
        "1,250 Mrd. €": "1250000000",
        "$2,500 million": "2500000000",
        "1,200万円": "12000000",
        "2,500 M€": None,
        "$3.1T": None,
        "$3.1 T": None,
        "1,25 Bio. €": None,
        "$4qn": None,
        "R$ 5 mi": None,
        "₹2 lakh crore": None,
        "$5 bill": None,
    },
    "words that touch a price": {
        "$4.99ea": "4.99",
        "$4.99each": "4.99",
        "£950pcm": "950",
        "$19.99USD": "19.99",
        "$19.99Sale": "19.99",
        "$9.5 per kg": "9.5",
        "¥9.9包邮": "9.9",
        "$19.99Add to cart": "19.99",
        "12,50 netto €": "12.50",
    },
    "three places": {
        "$1.375 a pound": "1.375",
        "$0.125 each": "0.125",
        "£1.375 per metre": "1.375",
        "$4.250 each": "4.250",
        "$2,400 per oz": "2400",
        "$1.375/ft": None,
        "1,375 €/kg": None,
        "£1.375": None,
        "$19.990": "19990",
        "$150.000 per night": "150000",
        "1.200 € / Monat": "1200",
        "3.400 €/m²": "3400",
        "1.250 €/Stück": "1250",
        "€1,200 per month": "1200",
    },
    "savings and thresholds": {
        **dict.fromkeys(["Get $10 back", "Earn $5"]),
        "£5 Gift voucher": "5",
        **dict.fromkeys(["You save: £4.50", "$15 off", "Save up to $30", "Sie sparen 5,00 €", "Économisez 10 €"]),
        **dict.fromkeys(["20 € Rabatt", "500円引き", "立减20元", "Free shipping over $35", "Under £20", "$5 coupon"]),
        **dict.fromkeys(["Versandkostenfrei ab 29 €", "You save $4 (20%)", "$4 off (20%)", "Скидка 300 ₽"]),
        "Save 20% $8": "8",
        "$8 (20% off)": "8",
        "$8 20% off": "8",
        "Discount price: $8": "8",
        "From $8": "8",
        "Was $12": "12",
        "Shipping: $4.99": "4.99",
        "$8 Free shipping": "8",
        "$8 Save 20%": "8",
        "ab 8 €": "8",
    },
    "no currency": {
        **dict.fromkeys(["Total weight 12.50", "Tax ID: 12345", "Call now 555 123", "Delivery in 3"]),
        "Price per kg: 4.20": "4.20",
        "Price (incl. VAT): 4.20": "4.20",
        "Verkaufspreis: 4,20": "4.20",
        **dict.fromkeys(["3.75 kg", "Rating: 4.80", "Version 2.10", "Ref: 12345", "4.80 ★", "#10.25", '15.60"']),
        **dict.fromkeys(["Phone: 020 555", "Gewicht: 1,25", "12.00 noon", "6.50 ft", "型号：1200"]),
        "Our price 12.50": "12.50",
        "Prix : 12,50": "12.50",
        "12.50 incl. VAT": "12.50",
        "12,50 TTC": "12.50",
        "价格：128": "128",
        "12,50 ZŁ": "12.50",
        "SR 12.50": "12.50",
        "Now 9.99": "9.99",
        "4,99 / kg": "4.99",
    },
}


@pytest.mark.parametrize("cases", AMONG_WORDS.values(), ids=AMONG_WORDS)
def test_prices_among_words(cases):
    assert {text: amount_or_none(parse_price, text) for text in cases} == cases


COUNTS = {
    **dict.fromkeys(["4K display", "18K watch", "5 ہزار"]),
    **dict.fromkeys(["8K monitor", "18k gold", "Resolution: 4K", "5K run", "2 dozen", "3 লাখ", "4 B&W"]),
    "4K": "4000",
    "12K followers": "12000",
    "Views: 3k": "3000",
    "2K+ bought": "2000",
    "7 хил.": "7000",
    "3 करोड़": "30000000",
    "5 шт.": "5",
    "16GB": "16",
    "1.2万人付款": "12000",
    "3 Tische": "3",
    "2 bins": "2",
}


def test_counts_among_words():
    assert {text: amount_or_none(parse_int, text) for text in COUNTS} == COUNTS


# Miles, tonnes, east, north, kilometres and short billions.
READ_AS_IN_ENGLISH = {"mi", "t", "t.", "E", "N", "kM", "bn", "Bn"}
LANGUAGES = """en de fr es it pt nl pl cs sk sl hr sr bg ru uk ro hu el tr sv da nb fi et lt lv ca
    he ar fa hi bn ta th vi id zh zh_Hant ja ko"""


@pytest.mark.parametrize("style", ["short", "long"])
def test_no_languages_word_for_thousands_or_millions_is_overlooked(style):
    numbers = [factor * 10**power for factor in (2, 5) for power in range(3, 13)]
    texts = {
        format_compact_decimal(n, format_type=style, locale=code): n for code in LANGUAGES.split() for n in numbers
    }
    misread = [text for text, number in texts.items() if amount_or_none(parse_int, text) not in (None, str(number))]
    assert {text.split()[-1] for text in misread} <= READ_AS_IN_ENGLISH
