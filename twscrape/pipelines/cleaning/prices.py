"""Reading an amount from text, or refusing to.

The text must hold exactly one number, percentages apart, and a price must look like money. Which
mark is the decimal separator is settled by the number's own shape, then by the configured
separator, then by the currency. If two readings remain, none is chosen: a gap gets noticed, while
a price that is wrong by a factor of a thousand does not.
"""

import re
import unicodedata
from decimal import Decimal

from twscrape.pipelines.cleaning import currencies, labels
from twscrape.pipelines.cleaning.magnitudes import split_magnitude
from twscrape.pipelines.cleaning.text import Unreadable, as_text, short

_USUAL_PRICE = re.compile(r"\s*([£$€]?)([0-9]{1,15}\.[0-9]{2})\s*")
_MARKS = str.maketrans(dict.fromkeys("’‘ʼ`´٬", "'") | dict.fromkeys("−–—‒‐‑", "-") | {"٪": "%"})
# A leading mark belongs to the number in "$.99", but not in "Rs.99" or "now...99".
_NUMBER = re.compile(r"(?:(?<![\w.,/])[.,])?\d+(?:[.,'٫ ]\d+)*")
_PERCENTAGE = re.compile(r"-?(?<!\d)(?<!\d[.,])\d+(?:[.,]\d+)? ?%")
_GROUPED = re.compile(
    r"\d*|[1-9]\d{0,2}(\D)\d{3}(?:\1\d{3})*"
    r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores.
)
_NO_CENTS = re.compile(r"([.,])-+|:-")
_ENGLISH_RATE = re.compile(r" ?(?:USD )?(?:per|each|ea|lb|oz|a pound)\b", re.IGNORECASE)
_DOLLARS_AND_POUNDS = ("$", "US$", "USD", "£", "GBP")
_EUROS = ("€", "EUR")


def parse_price(
    value: object, decimal_separator: str | None = None, any_sum: bool = False
) -> tuple[Decimal, str | None]:
    """Return the exact amount and the currency as it is written. ``any_sum`` admits savings and thresholds."""
    if type(value) is str:
        if decimal_separator != "," and (usual := _USUAL_PRICE.fullmatch(value)):
            return Decimal(usual[2]), usual[1] or None
    elif isinstance(value, (int, float, Decimal)) and not isinstance(value, bool):
        return _finite(Decimal(str(value))), None
    return _read(as_text(value), decimal_separator, whole=False, any_sum=any_sum)


def parse_int(value: object, decimal_separator: str | None = None) -> int:
    if type(value) is int:
        return value
    if isinstance(value, (float, Decimal)):
        amount = _finite(Decimal(str(value)))
    else:
        amount, _ = _read(as_text(value), decimal_separator, whole=True)
    if amount != amount.to_integral_value():
        raise Unreadable("not_whole")
    return int(amount)


def _finite(amount: Decimal) -> Decimal:
    if not amount.is_finite():
        raise Unreadable("not_a_number")
    return amount


def _read(text: str, separator: str | None, *, whole: bool, any_sum: bool = True) -> tuple[Decimal, str | None]:
    before, number, after = _only_number(_normalized(text), keep_percentages=whole)
    if no_cents := _NO_CENTS.match(after):
        number, after = number + (no_cents[1] or ""), after[no_cents.end() :]
    prefix = currencies.CURRENCY_BEFORE.search(before)
    magnitude, after = split_magnitude(before, number, after, prefix[1] if prefix else None)
    beside = prefix or currencies.CURRENCY_AFTER.match(after)
    found = beside or currencies.CURRENCY_ANYWHERE.search(f"{before}|{after}")
    currency = found[1] if found else None
    _check_neighbours(before, after, has_prefix=prefix is not None)
    if not whole:
        _check_is_plain_money(before, prefix, after)
    if not (whole or beside):
        labels.check_is_money("" if currency else before, after)
    if not any_sum:
        labels.check_is_price(before[: prefix.start()] if prefix else before, after)
    if magnitude:
        grouping, decimal = _marks_with_magnitude(magnitude, is_currency_after=bool(beside and not prefix))
    else:
        grouping, decimal = (",", "") if whole and not currency else _marks(currency, prefix is not None, after)
    digits = _scaled(*_split(number, separator, grouping, decimal), currencies.MAGNITUDES.get(magnitude, 0))
    return Decimal(_sign(before, prefix, after) + digits), currency


def _marks(currency: str | None, is_prefix: bool, after: str) -> tuple[str, str]:
    """Before a last three digits: the marks that surely group thousands, and those that surely do not."""
    if not currency or currency in currencies.THREE_DECIMALS:
        return "", ""
    is_rate = currencies.PER_MEASURE.search(after)
    is_fuel = currencies.PER_FUEL_UNIT.search(after)
    if is_rate and currency in _DOLLARS_AND_POUNDS:  # Pesos share the sign, but not the English.
        return "" if is_fuel else ",", "." if is_prefix and _ENGLISH_RATE.match(after) else ""
    if is_fuel:
        return "", ""
    if is_rate and currency in _EUROS:
        return "" if is_prefix else ".", ""
    return "," if currency == "£" and is_prefix else ".,", ""


def _marks_with_magnitude(magnitude: str, *, is_currency_after: bool) -> tuple[str, str]:
    if magnitude in currencies.DECIMAL_COMMA_MAGNITUDES:
        return "", ","
    may_be_continental = magnitude in ("mln", "juta", "jt", "triệu", "tỷ") or (
        is_currency_after and magnitude.isascii()
    )
    return "" if may_be_continental else ",", ""


def _normalized(text: str) -> str:
    text = short(text.strip()).translate(_MARKS)
    return text if text.isascii() else "".join(map(_plain_character, text))


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(int(character))
    if category == "No":  # NFKC would turn the raised cents of 19⁹⁹ into 1999.
        return character
    return "" if category == "Cf" else unicodedata.normalize("NFKC", character)


def _only_number(text: str, *, keep_percentages: bool) -> tuple[str, str, str]:
    if not text:
        raise Unreadable("missing")
    if "%" in text and not keep_percentages:
        text = _PERCENTAGE.sub("%", text)
    numbers = list(_NUMBER.finditer(text))
    if len(numbers) != 1:
        raise Unreadable("several_amounts" if numbers else "no_amount")
    return text[: numbers[0].start()], numbers[0][0], text[numbers[0].end() :]


def _check_neighbours(before: str, after: str, *, has_prefix: bool) -> None:
    in_a_word = not has_prefix and before[-1:].isascii() and before[-1:].isalpha()
    if in_a_word or after.lstrip("., ")[:1].isnumeric():
        raise Unreadable("not_a_number")


def _check_is_plain_money(before: str, prefix: re.Match[str] | None, after: str) -> None:
    if not prefix and currencies.MINOR_UNIT.match(after):
        raise Unreadable("minor_unit")
    lead = before[: prefix.start()] if prefix else before
    if lead.strip() == "(" and after.endswith(")"):  # To an accountant, this is negative.
        raise Unreadable("ambiguous")


def _split(number: str, separator: str | None, grouping: str, decimal: str) -> tuple[str, str]:
    """Return the whole and the fractional digits. ``grouping`` and ``decimal`` have the marks that break a tie."""
    marks = "٫" if "٫" in number else separator or ".,"
    readings = {mark: found for mark in marks if (found := _reading(number, mark))}
    if len(set(readings.values())) > 1:
        if number[-4] in decimal:
            return readings[number[-4]]
        readings = {mark: found for mark, found in readings.items() if mark not in number}
        if number[-4] not in grouping:
            raise Unreadable("ambiguous")
    if not readings:
        raise Unreadable("not_a_number")
    return readings.popitem()[1]


def _reading(number: str, decimal_mark: str) -> tuple[str, str] | None:
    whole, _, fraction = number.partition(decimal_mark)
    if _GROUPED.fullmatch(whole) and (fraction.isdecimal() or not fraction):
        return re.sub(r"\D", "", whole), fraction
    return None


def _scaled(whole: str, fraction: str, power: int) -> str:
    """Move the point in the text: arithmetic would round to the context's precision."""
    fraction = fraction.ljust(power, "0")
    return f"{whole}{fraction[:power]}.{fraction[power:]}"


def _sign(before: str, prefix: re.Match[str] | None, after: str) -> str:
    if prefix and prefix[2] == "-":
        return "-"
    lead = before[: prefix.start()] if prefix else before
    is_minus = lead.endswith("-")
    # Dashes that may mean a negative, or be mere punctuation.
    if (
        (is_minus and lead[-2:-1].isalnum())
        or (not is_minus and lead.strip() == "-")
        or (prefix and "-" in (prefix[2] or ""))
        or after.startswith("-")
    ):
        raise Unreadable("ambiguous")
    return "-" if is_minus else ""
