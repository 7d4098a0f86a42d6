"""The signs and words that stand beside an amount."""

# ruff: noqa: SIM905

import re
from collections.abc import Iterable

#: After one of these, three digits may be a fraction as well as a group of thousands.
THREE_DECIMALS = frozenset(
    "BHD IQD JOD KWD LYD OMR TND BD DT JD KD LD RO د.ك د.ب د.ت د.ا د.أ د.ع ر.ع ل.د دينار dinar dinars BTC ETH ₿".split()
)
_COMMON_CODES = "AUD BRL CAD CHF CNY CZK DKK EUR GBP HUF INR JPY NOK PLN RMB RUB SEK USD".split()
_CODES = """
    AED AFN ALL AMD ANG AOA ARS AWG AZN BAM BBD BDT BGN BIF BMD BND BOB BSD BTN BWP BYN BZD CDF
    CLP COP CRC CUP CVE DJF DOP DZD EGP ERN ETB FJD FKP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK
    HTG IDR ILS IRR ISK JMD KES KGS KHR KMF KPW KRW KYD KZT LAK LBP LKR LRD LSL MAD MDL MGA MKD
    MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NPR NZD PAB PEN PGK PHP PKR PYG QAR RON
    RSD RWF SAR SBD SCR SDG SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TOP TRY TTD TWD TZS
    UAH UGX UYU UZS VES VND VUV WST XAF XCD XOF XPF YER ZAR ZMW ZWG
""".split()
_WORDS = """
    zł Kč kr Kr Ft lei Lei лв руб р грн дин din kn Fr SFr Rs Rp RM R TL Tk KSh Ksh Dhs S/ đ
    euro euros Euro Euros dollar dollars pounds yen yuan rupees рублей د.إ ر.س ر.ق ج.م ریال ريال
    zl Kc kroner kronor reais pesos rupee francs soles рубля рубль сом сум тг тенге ден تومان جنيه درهم
""".split()
_UNSPACED = "元 円 圓 원 บาท".split()  # Their scripts put no space between words.
_SYMBOL = "[$£¤¥֏؋৳฿៛\u20a0-\u20c1]"
_LETTER = "[A-Za-zÀ-ÖØ-öø-ž\u0400-\u04ff\u0620-\u064a]"

#: Word -> power of ten.
MAGNITUDES = {
    word: power
    for power, words in {
        2: "百",
        3: "k thousand tsd tys tis тыс тис 千 천 rb ribu nghìn ngàn هزار ألف",
        4: "万 萬 만",
        5: "lakh lakhs lac lacs",
        6: "m mm mn mln million millions millionen mio млн 百万 百萬 백만 juta jt triệu ล้าน مليون میلیون",
        7: "cr crore crores 千万 千萬 천만",
        8: "亿 億 억",
        9: "b bn billion mrd mld млрд tỷ",
        12: "trillion 万亿 兆 조",
    }.items()
    for word in words.split()
}
#: Also metres, bytes, credits and more, so these count only in a sum of money.
DOUBTFUL_MAGNITUDES = frozenset({"m", "mm", "b", "cr"})
#: Words that scale a number by an amount that depends on the language: "mil" is 1,000 or 1,000,000.
UNKNOWN_MAGNITUDE = re.compile(
    r"\s*(?:(?:mil|mila|mille|bin|mkr|tkr|hundreds?|thousands|tausend|duizend|tusen|ezer)\b"
    r"|(?:mil|bil|tril)l?(?:[ijyh][oóõãaá]|on)|тысяч|тисяч|мил+и[оа]|міль|tysi|tisí|т\.\s?р)",
    re.IGNORECASE,
)


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


_NAMES = [*THREE_DECIMALS, *_CODES, *_COMMON_CODES, *map(str.lower, _COMMON_CODES), *_WORDS]
_CURRENCY = (
    rf"(?<!{_LETTER})[A-Z]{{1,3}}[$£¥]|{_SYMBOL}|{_any_of(_UNSPACED)}"
    rf"|(?<!{_LETTER})(?:{_any_of(_NAMES)})(?!{_LETTER})"
)
CURRENCY_BEFORE = re.compile(rf"({_CURRENCY})\.?\s*(-\s*|\+)?\Z")
CURRENCY_AFTER = re.compile(rf"\.?\s*({_CURRENCY})")
CURRENCY_ANYWHERE = re.compile(rf"({_SYMBOL}|\b(?:{_any_of(_COMMON_CODES)})\b)")
MINOR_UNIT = re.compile(
    rf"\s*(?:[¢角分]|(?i:p|c|cts?|cents?|centimes?|centavos?|pence|öre|øre|groszy|paise|fils|коп)(?![./]?{_LETTER}))"
)
#: Fuel and power are priced to a third decimal place in any currency.
PER_FUEL_UNIT = re.compile(r"(?:/|\b(?:per|pro|par|por|a|al|le) ) ?(?:l|lt|ltr|lit[er]\w*|gal\w*|kwh)\b", re.I)
MAGNITUDE = re.compile(
    rf"\s*({_any_of(w for w in MAGNITUDES if w >= '⺀')}"
    rf"|(?i:{_any_of(MAGNITUDES)})(?!{_LETTER}|[²³]))"
)
