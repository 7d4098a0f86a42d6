"""Reading an amount from text, or refusing to.

The text must hold exactly one number, percentages apart, and a price must look like money. Which
mark is the decimal separator is settled by the number's own shape, then by the configured
separator, then by the currency. If two readings remain, none is chosen: a gap gets noticed, while
a price that is wrong by a factor of a thousand does not.
"""

import re
import unicodedata
from decimal import Decimal

from twscrape.pipelines.cleaning import currencies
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
_HAS_CENTS = re.compile(r"[.,](?:\d\d)?\Z")
_OTHER_WORD_BEFORE = re.compile(r"\b(?!(?:price|cost|total|from|now|only)\b)[^\W\d]+[ .(#]*\Z", re.IGNORECASE)
_OTHER_WORD_AFTER = re.compile(r"\s*(?!(?:each|per|only|incl?|excl?)\b)[^\W\d]", re.IGNORECASE)


def parse_price(value: object, decimal_separator: str | None = None) -> tuple[Decimal, str | None]:
    """Return the exact amount and the currency as it is written, or raise Unreadable."""
    if type(value) is str:
        if decimal_separator != "," and (usual := _USUAL_PRICE.fullmatch(value)):
            return Decimal(usual[2]), usual[1] or None
    elif isinstance(value, (int, float, Decimal)) and not isinstance(value, bool):
        return _finite(Decimal(str(value))), None
    return _read(as_text(value), decimal_separator, whole=False)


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


def _read(text: str, separator: str | None, *, whole: bool) -> tuple[Decimal, str | None]:
    before, number, after = _only_number(_normalized(text), keep_percentages=whole)
    if no_cents := _NO_CENTS.match(after):
        number, after = number + (no_cents[1] or ""), after[no_cents.end() :]
    prefix = currencies.CURRENCY_BEFORE.search(before)
    power, after = _magnitude(after, prefix[1] if prefix else None)
    beside = prefix or currencies.CURRENCY_AFTER.match(after)
    found = beside or currencies.CURRENCY_ANYWHERE.search(f"{before}|{after}")
    currency = found[1] if found else None
    _check_neighbours(before, after, has_prefix=prefix is not None)
    if not whole:
        _check_is_plain_money(before, prefix, after)
    if not (whole or beside or _HAS_CENTS.search(number)):
        _check_counts_nothing_else("" if currency else before, after)
    grouping = "," if power or (whole and not currency) else _grouping_marks(currency, after)
    digits = _scaled(*_split(number, separator, grouping), power)
    return Decimal(_sign(before, prefix, after) + digits), currency


def _grouping_marks(currency: str | None, after: str) -> str:
    may_have_three_places = currency in currencies.THREE_DECIMALS or currencies.PER_FUEL_UNIT.search(after)
    return "" if may_have_three_places or not currency else ".,"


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


def _magnitude(after: str, prefix: str | None) -> tuple[int, str]:
    is_rupees = prefix in ("₹", "Rs", "INR", "PKR")
    if not (match := currencies.MAGNITUDE.match(after)):
        if currencies.UNKNOWN_MAGNITUDE.match(after) or (is_rupees and after.split()[:1] == ["L"]):
            raise Unreadable("unknown_magnitude")
        return 0, after
    word, rest = match[1].lower(), after[match.end() :]
    is_money = is_rupees if word == "cr" else prefix or currencies.CURRENCY_AFTER.match(rest)
    if word in currencies.DOUBTFUL_MAGNITUDES and not is_money:
        raise Unreadable("ambiguous")
    return currencies.MAGNITUDES.get(word, 0), rest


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


def _check_counts_nothing_else(before: str, after: str) -> None:
    """With neither a currency nor cents, "Pack of 6" and "30 days" are no prices."""
    if _OTHER_WORD_BEFORE.search(before) or _OTHER_WORD_AFTER.match(after):
        raise Unreadable("not_money")


def _split(number: str, separator: str | None, grouping: str) -> tuple[str, str]:
    """Return the whole and the fractional digits. ``grouping`` has the marks that break a tie."""
    marks = "٫" if "٫" in number else separator or ".,"
    readings = {mark: found for mark in marks if (found := _reading(number, mark))}
    if len(set(readings.values())) > 1:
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
