"""Deciding whether the word after a number multiplies it."""

import re

from twscrape.pipelines.cleaning import currencies
from twscrape.pipelines.cleaning.labels import PRICE_TERM
from twscrape.pipelines.cleaning.text import Unreadable

_RUPEES = ("₹", "Rs", "INR", "PKR")
# B&W, M/L and K-Cup.
_CODE = re.compile(r"\s+[KMBkmb](?: ?& ?[A-Za-z]\b|/(?i:X*[SL]|[MWF])\b|-[A-Za-z])")
_RATE_OR_END = re.compile(r"\s*(?:\Z|[+),.;]|/ ?(?i:y|mo|an)|(?i:per|a) )")
_SHORT_WORD = re.compile(r"(\s*)([A-Za-zÀ-ž\u0400-\u04ff]{1,4})\b(\.?)")
_WORD = re.compile(r"[^\W\d_]")
_COUNTED = re.compile(
    r"\b(?:(?:view|like|follower|subscriber|review|rating|vote|comment|share|sale|order|download|install|member|user"
    r"|star|fan|post|play|read|visit|visitor|replie|answer|point|mile|item|unit|piece|pc|product|result|word|backer"
    r"|student|customer|employee|vue)s|following|watching|sold|bought|km|left|people|salary|about|over|approx|avis"
    r"|(?:follower|abonn|aufruf|bewert|verkauft|vend[iu]|vist|seguid|reseñ|recens)\w*)\b",
    re.IGNORECASE,
)
# Scripts whose words for thousands and millions are not listed: from Bengali to Sinhala, and others.
_UNLISTED_SCRIPT = re.compile(r"\s*[\u0530-\u058f\u0980-\u0dff\u0e80-\u10ff\u1200-\u139f\u1780-\u17ff]")


def split_magnitude(before: str, number: str, after: str, prefix: str | None) -> tuple[str, str]:
    """Return the word that scales the number, or "", and the text after it. ``prefix`` is a currency before it."""
    if _CODE.match(after):
        if not prefix:
            raise Unreadable("ambiguous")
        return "", after
    if not (match := currencies.MAGNITUDE.match(after)):
        if _may_scale(number, after, prefix):
            raise Unreadable("unknown_magnitude")
        return "", after
    word, rest = match[1].lower(), after[match.end() :]
    if currencies.MAGNITUDE.match(rest) or currencies.UNKNOWN_MAGNITUDE.match(rest):
        raise Unreadable("unknown_magnitude")
    if word == "cr":
        is_sure = prefix in _RUPEES
    elif word == "tn":  # Also tons, and a Swedish thousand.
        is_sure = prefix is not None
    elif currencies.CURRENCY_AFTER.match(rest):
        is_sure = True
    elif prefix:
        is_sure = _scales_money(number, word, rest, is_spaced=after[0].isspace())
    else:
        is_sure = _scales_count(before, number, word, rest)
    if not is_sure:
        raise Unreadable("ambiguous")
    return word, rest


def _scales_money(number: str, word: str, rest: str, *, is_spaced: bool) -> bool:
    """A letter that stands apart may be a size or a grade, as in "$25 M"."""
    if word >= "⺀":
        return not (is_spaced and _WORD.match(rest))
    if word != "k" and word not in currencies.DOUBTFUL_MAGNITUDES:
        return True
    if not is_spaced:
        return not _CODE.match(f" {word}{rest}")
    return _has_one_decimal(number) or (word == "k" and bool(_RATE_OR_END.match(rest)))


def _scales_count(before: str, number: str, word: str, rest: str) -> bool:
    """Among other words, "4K" and "18k" are names, unless those words are of things that get counted."""
    if word != "k":
        return word not in currencies.DOUBTFUL_MAGNITUDES
    around = f"{before} {rest}"
    may_be_name = number.isdecimal() and not 24 < int(number) < 1000  # Screens, carats and races; then kelvins.
    return bool(not may_be_name or rest.startswith("+") or not _WORD.search(around) or _COUNTED.search(around))


def _may_scale(number: str, after: str, prefix: str | None) -> bool:
    if currencies.UNKNOWN_MAGNITUDE.match(after) or (prefix in _RUPEES and after.split()[:1] == ["L"]):
        return True
    if prefix and after.split()[:1] == ["mi"]:  # Miles in a count, but millions of reais.
        return True
    if currencies.CURRENCY_AFTER.match(after) or PRICE_TERM.match(after.lstrip()):
        return False
    if not (short := _SHORT_WORD.match(after)):
        return bool(_UNLISTED_SCRIPT.match(after))
    space, word, dot = short.groups()
    if not prefix:  # Between a number and its currency, as in "1,25 Bio. €".
        return bool(currencies.CURRENCY_AFTER.match(after, short.end()))
    is_abbreviation = len(word) < 3 or bool(dot)
    if space:
        return is_abbreviation and _has_one_decimal(number) and word not in ("lb", "kg", "oz", "ft")
    return is_abbreviation or not word.istitle()  # "$5Sale" is two elements' text run together.


def _has_one_decimal(number: str) -> bool:
    """Prices have no decimals or two, so "1.2" is usually about to be scaled."""
    return number[-2:-1] in (".", ",")
