"""Reading whether something is in stock.

A phrase counts only where the words around it are known to leave it alone. So nobody has to list the
ways in which "available" can be about an image, another product or next month.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache

from twscrape.pipelines.cleaning.stock_words import ENGLISH, NO, OTHER_LANGUAGES, YES, Language
from twscrape.pipelines.cleaning.text import Unreadable, as_text, clean_text, folded, short

_LETTER = r"[^\W\d_]"
_SPACED_LETTER = r"[^\W\d_\u2e80-\U0003ffff]"


def _phrases(words: str) -> list[str]:
    return [word.replace("_", " ") for word in folded(words).split()]


def _any_of(phrases: Iterable[str]) -> str:
    """A pattern for the longest phrase that is not part of a word."""
    longest_first = sorted(set(phrases), key=len, reverse=True)
    spaced = "|".join(re.escape(phrase) for phrase in longest_first if max(phrase) < "\u2e80")
    unspaced = [re.escape(phrase) for phrase in longest_first if max(phrase) >= "\u2e80"]
    return "|".join([*unspaced, rf"(?<!{_SPACED_LETTER})(?:{spaced or '(?!)'})(?!{_SPACED_LETTER})"])


_ANSWERS = dict.fromkeys(_phrases(YES), True) | dict.fromkeys(_phrases(NO), False)
_ANSWER = "|".join(_ANSWERS)
# Other languages' words for "not" are here for the phrases that users add.
_NOT = (
    r"(?:\b(?:not|no|non|none|never|nothing|zero|cannot|isnt|arent|nicht|keine?|niet|geen|pas|sin|sem|nao|nie|neni"
    r"|nem|inte|ej|ikke|ei|не|нет|немає)|n't)"
)
_DATE = (
    r"(?:\d+(?:st|nd|rd|th)? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)"
    r"(?:r?uary|ch|il|e|y|ust|[oe]m?ber)?\b|(?:mon|tues|wednes|thurs|fri|satur|sun)day|\d+[/. ]\d+[/. ]\d|\d+/\d"
    r"|tomorrow|next (?:week|month|year)"
)
_FROM = r"(?:from|ab|a partir|des le|desde|dal|vanaf|od|fra|fran|с|з)(?: d[eu]l?| dem)? \d"
_NOT_GOODS = r"(?:sec|second|min|minute|h|hr|hour|day|week|month|year|colou?r|size|option|review|character|attempt)s?"
_UNIT = r"(?:pcs?|ea|qty|stk?|szt|uds?|un|unid|pz|ks|kpl|buc|db|шт|τεμ)"

_ABBREVIATION_DOT = re.compile(rf"(\d ?{_UNIT}|\bapprox|\bqty)\.")
_CLAUSE_END = re.compile(
    rf"(?:[,;.!|](?!\d)|[。、]| [-–—·•] )(?! ?(?:\d+$|(?:{_ANSWER})$|{_FROM}))"
    r"|(?<=[\u2e80-\u9fff]) (?=[\u2e80-\u9fff]{3})|(?<=[a-z]) (?=[\u2e80-\u9fff])"
)
_NEGATION = re.compile(rf"{_NOT}(?: \w+){{0,3}} $|[没沒无無不未]$")
_STATED_ANSWER = re.compile(rf" ?[:?(=,–—-]? ?({_ANSWER})\ufe0f?\)?$")
_HEDGE_BEFORE = re.compile(
    r"\b(?:when|if|once|soon|will|until|expected|almost|nearly|may|might|whether|similar|related|not all)\b"
)
_DOUBT_BEFORE = re.compile(
    rf"{_NOT} |[✗✘✕❌]|\b(?:due|usually|was|previously)\b"
    r"|\b(?:(?:pre|back) ?orders?|delivery|shipping|wrap|finance|financing|(?:\d|other|more) (?:colou?r|size)s) $"
)
_HEDGE_AFTER = re.compile(
    rf" ?[:(]? ?(?:again )?(?:soon|shortly|again|later|from|by|(?:in|on|within) \d|\w+ (?:pre|back) ?order|to order"
    rf"|(?:up)?on request|(?:(?:in|on) )?(?:{_DATE})|alert|notif|(?:19|20)\d\d$(?<![:(] \d{{4}})(?<!stock \d{{4}})"
    r"|(?:in|at|on|within|next)(?: (?!ship|deliver|dispatch)\w+){0,3} "
    r"(?:days|weeks?|fortnight|months?|years?|spring|summer|autumn|fall|winter|q\d|early|mid|late|20\d\d|future"
    r"|other|another|supplier|manufacturer)\b)| ?\?$"
)
_SERVICE = re.compile(r" for (?:gift|rent|hire|financ)")
_STARTS_LATER = re.compile(rf"\W*{_FROM}")
_COLLECTION = re.compile(r" for (?:collection|pick|click)")
_NOT_A_STATEMENT = re.compile(r" ?\?$| (?:alert|notification|(?:in|at) (?:some|other)\b)")
_LONG_WAIT = re.compile(r" (?:again )?in (?:\w+ ){1,3}(?:weeks?|months?)$")
_CONNECTIVE = re.compile(
    r"(?:and|but|so|at|in|on|for|to|with|until|till|due|by|because|as|now|today|here|online|only|right|currently|yet"
    r"|instore|locally|immediately|temporarily|anymore|any|again|left|remaining|available|ready|ships?|shipping|shipped"
    r"|dispatch\w*|deliver\w*|usually|free|fast|next|same|order|buy|add|hurry|please|sorry|notify|email|more|low|few"
    r"|limited|last|plenty|qty|quantity|stock|this|since|forever|instantly|\w+itely|permanently|(?:item|product)$)\b"
)
#: These are said of images, delivery and much else.
_VAGUE = re.compile(r"available|verfugbar|erhaltlich|disponi|beschikbaar|dost[eu]pn|tillganglig|tilg|доступ|elerheto")

_QUANTITY = rf"(-?\d+(?:[,.]\d{{3}})*(?:[.,]0+|[.,]\d+(?= ?{_LETTER}))?)\+?"
_COUNT_BEFORE = re.compile(rf"(?<![\d.,/£$€¥])(?<!{_SPACED_LETTER}){_QUANTITY}(?:(?:/| (?:out )?of )\d+)?([^\d:(]*)$")
_COUNT_AFTER = re.compile(
    rf" ?[:(=,–—-]?? ?(?:[>≥<] ?|(?:over|more than) )?{_QUANTITY}(?: (?:out )?of \d+)?"
    rf"(?: ?(?!{_NOT_GOODS}\b)({_LETTER}+))? ?(?:\)|\(.*)?$"
)
_ZERO = re.compile(r"(?<![\d.,:£$€¥])(?<![a-z£$€¥] )0(?![.,:]?\d| ?[%€£$]| \d| sold| review)|(?<=[a-z] )0$")


@dataclass
class _Phrase:
    #: None for a label, which needs a count or an answer.
    in_stock: bool | None
    #: Empty for a user's phrase, around which any word may stand.
    languages: tuple[Language, ...] = ()


@dataclass
class _Mention:
    """A phrase, with the rest of its clause."""

    before: str
    text: str
    after: str
    phrase: _Phrase
    #: Its capitals show that the words before it, or after it, are another sentence.
    opens_sentence: bool
    closes_sentence: bool

    @property
    def is_vague(self) -> bool:
        return self.phrase.in_stock is None or bool(_VAGUE.search(self.text))

    @property
    def is_english(self) -> bool:
        return ENGLISH in self.phrase.languages


class _Words:
    def __init__(self, languages: tuple[Language, ...]) -> None:
        known = " ".join(f"{each.in_stock} {each.out_of_stock} {each.labels} {each.neutral}" for each in languages)
        self.negations = set(_phrases(" ".join(each.negations for each in languages)))
        self._known = re.compile(_any_of([*_phrases(known), *self.negations]))
        self._later = _phrases(" ".join(each.later for each in languages))

    def are_known(self, text: str) -> bool:
        return not re.search(_LETTER, self._known.sub(" ", text))

    def negate(self, text: str) -> bool:
        return not self.negations.isdisjoint(self._known.findall(text))

    def postpone(self, text: str) -> bool:
        return any(start in text for start in self._later)


_words = cache(_Words)


class AvailabilityReader:
    def __init__(self, in_stock: Iterable[str] = (), out_of_stock: Iterable[str] = ()) -> None:
        self._phrases = _built_in_phrases()
        self._phrases |= {_normalized(phrase): _Phrase(True) for phrase in in_stock}
        self._phrases |= {_normalized(phrase): _Phrase(False) for phrase in out_of_stock}
        self._pattern = re.compile(_any_of(self._phrases))
        self._read_text = lru_cache(maxsize=1024)(self._read)  # A shop has few such texts.

    def __call__(self, value: object) -> bool:
        if type(value) is str:
            return self._read_text(value)
        if isinstance(value, (int, float, Decimal)) and Decimal(value).is_finite():
            return value > 0
        return self._read_text(as_text(value))

    def _read(self, written: str) -> bool:
        written = short(clean_text(written))
        text = _ABBREVIATION_DOT.sub(r"\1", _normalized(written))
        if text in _ANSWERS and text not in self._phrases:
            return _ANSWERS[text]
        if text.isdecimal():
            return int(text) > 0
        mentions = list(self._mentions(text, written))
        verdicts = {verdict for mention in mentions for verdict in _verdicts(mention, text)}
        if any(not mention.phrase.languages for mention in mentions):
            verdicts.discard(None)
        if verdicts not in ({True}, {False}):
            raise Unreadable("ambiguous" if len(verdicts) > 1 else "unknown_phrase")
        return True in verdicts

    def _mentions(self, text: str, written: str) -> Iterator[_Mention]:
        for clause in _CLAUSE_END.split(text):
            for match in self._pattern.finditer(clause):
                sentence = match[0].capitalize() if " " in match[0] else "\n"
                yield _Mention(
                    clause[: match.start()],
                    match[0],
                    clause[match.end() :],
                    self._phrases[match[0]],
                    opens_sentence=sentence in written,
                    closes_sentence=any(rest[1:2].isupper() for rest in written.split(sentence)[1:]),
                )


def _built_in_phrases() -> dict[str, _Phrase]:
    phrases: dict[str, _Phrase] = {}
    for language in (ENGLISH, *OTHER_LANGUAGES.values()):
        for in_stock, words in ((True, language.in_stock), (False, language.out_of_stock), (None, language.labels)):
            for text in _phrases(words):
                phrases.setdefault(text, _Phrase(in_stock)).languages += (language,)
    return phrases


def _verdicts(mention: _Mention, text: str) -> list[bool | None]:
    """What a mention says: nothing, a verdict, or None if it may contradict the others."""
    if _HEDGE_BEFORE.search(mention.before):
        return []
    if mention.is_vague and _SERVICE.match(mention.after):
        return []
    doubt: list[bool | None] = [] if mention.is_vague else [None]
    languages = mention.phrase.languages
    if languages and not _is_about_the_goods(mention):
        return [] if _words(languages).postpone(mention.before + mention.text + mention.after) else doubt
    verdict = _said_of_absence(mention) if mention.phrase.in_stock is False else _said_of_presence(mention)
    if verdict and mention.phrase.in_stock is not False:
        if languages and _words(languages).postpone(text):
            return []
        if _ZERO.search(text):
            return [None]
    return [] if verdict is None else [verdict]


def _said_of_absence(mention: _Mention) -> bool | None:
    """The verdict of a phrase such as "sold out". "Sold out until May" is plain enough."""
    if _is_negated(mention) or _NOT_A_STATEMENT.match(mention.after) or _COLLECTION.match(mention.after):
        return None
    if answer := _STATED_ANSWER.match(mention.after):
        return not _ANSWERS[answer[1]]
    if flag := re.fullmatch(r" ?[:=] ?(\d+)", mention.after):
        # After "out of stock", the number may be the stock.
        return {"0": None if "stock" in mention.text else True, "1": False}.get(flag[1])
    return None if re.search(r"(?<![\d.,])0 (?:\w+ )?$", mention.before) else False


def _said_of_presence(mention: _Mention) -> bool | None:
    """The verdict of a phrase such as "in stock", or of a label."""
    quantity = _quantity(mention)
    if quantity and _is_nothing(quantity):
        return False
    if _is_negated(mention):
        return None if mention.phrase.in_stock is None or _COLLECTION.match(mention.after) else False
    if answer := _STATED_ANSWER.match(mention.after):
        return _ANSWERS[answer[1]]
    if mention.phrase.in_stock and _LONG_WAIT.match(mention.after):
        return False
    if _is_put_off(mention):
        return None
    if quantity:
        return True
    is_unanswered = re.match(rf" ?[:=?](?! ?(?:\d|{_LETTER}))", mention.after)
    return None if is_unanswered else mention.phrase.in_stock


def _is_negated(mention: _Mention) -> bool:
    if mention.is_english or not mention.phrase.languages:
        return bool(_NEGATION.search(mention.before))
    return _words(mention.phrase.languages).negate(mention.before)


def _is_put_off(mention: _Mention) -> bool:
    if _STARTS_LATER.match(mention.after):
        return True
    if mention.is_english or not mention.phrase.languages:
        return bool(_DOUBT_BEFORE.search(mention.before) or _HEDGE_AFTER.match(mention.after))
    return False


def _quantity(mention: _Mention) -> str | None:
    after = _COUNT_AFTER.match(mention.after)
    if after and (mention.is_english or _is_unit(after[2] or "", mention)):
        return after[1]
    before = _COUNT_BEFORE.search(mention.before)
    return before[1] if before and not re.match(rf" ?{_NOT_GOODS}\b", before[2]) else None


def _is_unit(word: str, mention: _Mention) -> bool:
    return not mention.phrase.languages or _words(mention.phrase.languages).are_known(word)


def _is_nothing(quantity: str) -> bool:
    return quantity.startswith("-") or not any(map(int, re.findall(r"\d", quantity)))


def _is_about_the_goods(mention: _Mention) -> bool:
    words = _words(mention.phrase.languages)
    before = mention.before.rpartition("(")[2]
    if not mention.is_vague:
        before = before.rpartition(":")[2]
    if not mention.is_english:
        return words.are_known(before) and _ends_plainly(mention, words)
    if not mention.is_vague or mention.text in ("left", "remaining"):
        before = re.sub(r"(?<=\d )\w+ ", "", before)  # Whatever is counted: "3 lamps in stock".
    has_own_subject = not mention.is_vague and (mention.opens_sentence or re.search(r"\bis (?:\w+ )?$", before))
    return bool(has_own_subject or words.are_known(before)) and _continues_plainly(mention)


def _continues_plainly(mention: _Mention) -> bool:
    """In English, the next word must not make the phrase an adjective, as in "available sizes"."""
    rest = re.sub(r"^ ?[:=?]? ?", "", mention.after)
    return bool(
        not re.match(_LETTER, rest)
        or (mention.closes_sentence and not mention.after.startswith(":"))
        or _CONNECTIVE.match(rest)
        or _STATED_ANSWER.match(mention.after)
        or _HEDGE_AFTER.match(mention.after)
    )


def _ends_plainly(mention: _Mention, words: _Words) -> bool:
    if _STATED_ANSWER.match(mention.after):
        return True
    after = mention.after.partition("(")[0]
    has_date = re.search(r"\d[./ ]\d|\b(?:19|20)\d\d\W*$", after) and not _COUNT_AFTER.match(after)
    return words.are_known(after) and not words.negate(after) and not has_date


def _normalized(text: str) -> str:
    return re.sub(r"(?<=\w)(?:_|(?<![\u2e80-\u9fff])-)(?=\w)", " ", folded(clean_text(text)))
