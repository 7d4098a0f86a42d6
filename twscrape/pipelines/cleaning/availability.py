"""Reading whether something is in stock."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from twscrape.pipelines.cleaning.text import Unreadable, as_text, clean_text, short

_IN_STOCK = (
    *("in stock", "instock", "available", "low stock", "limited stock", "few left", "one left"),
    *("limitedavailability", "limited availability", "instoreonly", "onlineonly"),
)
_OUT_OF_STOCK = (
    *("out of stock", "outofstock", "no stock", "sold out", "soldout", "none left"),
    *("unavailable", "un available", "notavailable", "notinstock", "discontinued"),
)
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}

# Other languages' words for "not" are here for the phrases that users add.
_NOT = (
    r"(?:\b(?:not|no|non|none|never|nothing|zero|cannot|isnt|arent|nicht|keine?|niet|geen|pas|sin|sem|não|nie|není"
    r"|nem|inte|ej|ikke|ei|не|нет|немає)|n't)"
)
_DATE = (
    r"(?:\d+(?:st|nd|rd|th)? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)"
    r"(?:r?uary|ch|il|e|y|ust|[oe]m?ber)?\b|(?:mon|tues|wednes|thurs|fri|satur|sun)day|\d+[/. ]\d+[/. ]\d|\d+/\d"
    r"|tomorrow|next (?:week|month|year)"
)
_NOT_GOODS = r"(?:second|minute|hour|day|week|month|colou?r|size|option)s?"
_QUANTITY = r"(-?\d[\d,.]*)\+?"

_CLAUSE_END = re.compile(r"[,;.!|](?!\d)| - (?!\d+$)")
_NEGATION = re.compile(rf"{_NOT}(?: \w+){{0,3}} $|[没沒无無不未]$")
_DENIAL = re.compile(r" ?[:?(] ?(?:no|false|none)\)?$")
_HEDGE_BEFORE = re.compile(r"\b(?:when|if|once|soon|will|until|expected|almost|nearly|may|might)\b")
_DOUBT_BEFORE = re.compile(
    rf"{_NOT} |\b(?:due|usually|was|previously)\b"
    r"|\b(?:(?:pre|back) ?orders?|delivery|shipping|wrap|finance|financing|(?:\d|other|more) (?:colou?r|size)s) $"
)
_HEDGE_AFTER = re.compile(
    rf":? (?:again )?(?:soon|shortly|again|later|from|by|(?:in|on|within) \d|\w+ (?:pre|back) ?order|to order"
    rf"|(?:up)?on request|(?:(?:in|on) )?(?:{_DATE}))| ?\?$"
)
_COUNT = re.compile(
    rf"(?<![\w.,/]){_QUANTITY}(?:(?:/| (?:out )?of )\d+)? (?!{_NOT_GOODS}\b)(?:\w+ )?(?:(?:is|are|currently) )*"
    r"(?:in stock|available|left|remaining)\b"
    rf"|\b(?:stock(?: level)?|available|availability|quantity|qty)(?: ?[:(=-] ?| ){_QUANTITY}"
    r"(?: ?\)| (?:out )?of \d+| \w+\)?| \(.*)?$"
)


class AvailabilityReader:
    def __init__(self, in_stock: Iterable[str] = (), out_of_stock: Iterable[str] = ()) -> None:
        self._phrases = dict.fromkeys(_IN_STOCK, True) | dict.fromkeys(_OUT_OF_STOCK, False)
        self._phrases |= {_folded(p): True for p in in_stock} | {_folded(p): False for p in out_of_stock}
        longest_first = sorted(self._phrases, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_whole_words, longest_first)))
        self._read_text = lru_cache(maxsize=1024)(self._read)  # A shop has few such texts.

    def __call__(self, value: object) -> bool:
        if type(value) is str:
            return self._read_text(value)
        if isinstance(value, (int, float, Decimal)) and Decimal(value).is_finite():
            return value > 0
        return self._read_text(as_text(value))

    def _read(self, text: str) -> bool:
        text = short(_folded(text))
        if text in _ANSWERS and text not in self._phrases:
            return _ANSWERS[text]
        if text.isdecimal():
            return int(text) > 0
        verdicts = {v for clause in _CLAUSE_END.split(text) for v in self._verdicts(clause)}
        if len(verdicts) != 1:
            raise Unreadable("ambiguous" if verdicts else "unknown_phrase")
        return verdicts.pop()

    def _verdicts(self, clause: str) -> Iterable[bool]:
        count = _COUNT.search(clause)
        if count and _is_nothing(count[1] or count[2]):
            yield False
            return
        said = list(self._pattern.finditer(clause))
        if count and not said:
            yield True
        for phrase in said:
            verdict = self._phrases[phrase[0]]
            if _NEGATION.search(clause, 0, phrase.start()) or _DENIAL.match(clause, phrase.end()):
                yield from [False] if verdict else []
            elif not _is_hedged(clause, phrase, verdict):
                yield verdict


def _is_nothing(quantity: str) -> bool:
    return quantity.startswith("-") or not any(map(int, re.findall(r"\d", quantity)))


def _is_hedged(clause: str, phrase: re.Match[str], in_stock: bool) -> bool:
    """Is it "almost sold out" or "in stock soon"? "Sold out until May" is plain enough."""
    before, after = clause[: phrase.start()], clause[phrase.end() :]
    return bool(
        _HEDGE_BEFORE.search(before) or (in_stock and (_DOUBT_BEFORE.search(before) or _HEDGE_AFTER.match(after)))
    )


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", clean_text(text)).casefold().replace("’", "'")
    return re.sub(r"(?<=\w)[-_](?=\w)", " ", text)


def _whole_words(phrase: str) -> str:
    is_unspaced_script = max(phrase) >= "\u2e80"
    return re.escape(phrase) if is_unspaced_script else rf"(?<!\w){re.escape(phrase)}(?!\w)"
