"""What the words around a number say that it is."""

import re

from twscrape.pipelines.cleaning import currencies
from twscrape.pipelines.cleaning.text import Unreadable

_PRICE_LABEL = re.compile(
    r"price|preis|prix|precio|prezz|preço|prijs|pris\b|hinta|fiyat|τιμή|цена|ціна|стоимость|价|價|価"
    r"|料金|金額|金额|가격"
    r"|سعر|قیمت|מחיר|ราคา|\b(?:costs?|(?:sub)?total[e]?|amount|fee|rrp|msrp|mrp|uvp|pvp|cen[ae]|pre[tț]|ár|giá|harga"
    r"|summe|betrag|gesamt|montant|tarif|importe|valor|totaal|итого|shipping|delivery|postage|versand|tax|vat)\b"
    r"|\b(?:from|now|only|just|was|sale|offer|special|list|bid|start(?:s|ing) at|each|ab|nur|jetzt"
    r"|statt|dès|desde|vanaf|od|от|partir de|off)\W*\Z",
    re.IGNORECASE,
)
#: What follows a price, and neither scales it nor makes it a measure.
PRICE_TERM = re.compile(
    r"(?:each|ea|per|pro|par|por|only|in[ck]l?|ex[ck]?l?|(?:in|ex)cluding|plus|zzgl|vat|tax|gst|iva|btw|mwst|ttc|ht"
    r"|net|stk|netto|brutto|gross|pp|pm|pw|pa|pcm|mo|yr|obo|ono|vb|за|a (?:day|night|week|month|year))\b|税|含税|起",
    re.IGNORECASE,
)
_CALL = re.compile(r"\b(?:call|tel|phone)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
_UNIT = re.compile(r"\s*([^\W\d_]+|[★☆⭐°\"'′″])")

_SAVING_BEFORE = re.compile(
    r"(?:\b(?:sav(?:e[sd]?|ings?)|discount|rebate|coupon|voucher|cash ?back|(?:reduced|down) by"
    r"|sparen?|sparst|spar[ae]?r?"
    r"|ersparnis|rabatt?|[ée]conomi\w+|remise|réduction|ahorr\w+|descuento|risparmi\w*|sconto|desconto|poupe"
    r"|earn|bespaar\w*|korting|oszczędz\w+|ušetř\w+|sleva|säästä\w*|скидка|экономия|выгода|знижка)"
    r"(?: (?:of|de|di|du|sie|je|up|to|an?|extra|bis|zu|hasta|jusqu'à|total))*|省|减|減|优惠|値引き?|割引)[ :!-]*\Z",
    re.IGNORECASE,
)
_SAVING_AFTER = re.compile(
    r" ?(?:(?:off|discount|savings?|saved|rebate|coupon|voucher|cash ?back|less"
    r"|cheaper|rabatt|sparen|gespart"
    r"|back$|credit$|günstiger|korting|taniej"
    r"|de (?:remise|réduction|descuento|desconto)|di sconto|offerts)\b(?! price|-)"
    r"|引き?|オフ|割引|优惠券|할인)",
    re.IGNORECASE,
)
_THRESHOLD = re.compile(
    r"(?:\b(?:over|above|under|below|up to|(?:more|less) than|spend|min(?:imum|\.)? (?:order|spend)"
    r"|orders of|über|bis zu)"
    r"|\b(?:free (?:shipping|delivery)|versandkostenfrei|kostenlos\w*|gratis|grátis|gratuit\w*|offerte|darmow\w+)"
    r"[^.]{0,30} (?:from|ab|dès|de|desde|da|vanaf|od)|满|滿)[ :]*\Z",
    re.IGNORECASE,
)


def check_is_money(before: str, after: str) -> None:
    """With no currency beside it, a number is money only if it stands alone, or the words around it say so."""
    words_before, unit = _WORD.findall(before), _UNIT.match(after)
    is_labelled = words_before and (_ends_in_price_label(before) or currencies.OTHER_SIGN.fullmatch(words_before[-1]))
    if (words_before and not is_labelled) or before.rstrip().endswith(("#", "★", "⭐")):
        raise Unreadable("not_money")
    if unit and not (PRICE_TERM.match(after.lstrip()) or currencies.OTHER_SIGN.fullmatch(unit[1])):
        raise Unreadable("not_money")


def _ends_in_price_label(before: str) -> bool:
    """As "Price per kg:" does, but not "Total weight"."""
    if _CALL.search(before):
        return False
    rests = (re.sub(r"^\w*\W*", "", before[label.end() :]) for label in _PRICE_LABEL.finditer(before))
    return any(not rest or PRICE_TERM.match(rest) or re.match(r"(?:is|due|paid|de|unitaire)\b", rest) for rest in rests)


def check_is_price(before: str, after: str) -> None:
    past_currency = after[sign.end() :] if (sign := currencies.CURRENCY_AFTER.match(after)) else after
    is_saving = _SAVING_BEFORE.search(before) and "%" not in before  # In "20% discount: $8", the percentage is.
    if is_saving or _SAVING_AFTER.match(past_currency) or _THRESHOLD.search(before):
        raise Unreadable("not_a_price")
