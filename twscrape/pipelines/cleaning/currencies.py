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
        3: "k thousand tsd tys tis тыс тис хил χιλ हज़ार हजार 千 천 rb ribu nghìn ngàn هزار ألف",
        4: "万 萬 만",
        5: "lakh lakhs lac lacs लाख",
        6: "m mm mn mln million millions millionen mio млн 百万 百萬 백만 juta jt triệu ล้าน مليون میلیون",
        7: "cr crore crores करोड़ 千万 千萬 천만",
        8: "亿 億 억",
        9: "b bn billion mrd mld млрд tỷ",
        12: "tn trn trillion трлн 万亿 兆 조",
    }.items()
    for word in words.split()
}
#: Also metres, bytes, credits and more, so these count only in a sum of money.
DOUBTFUL_MAGNITUDES = frozenset({"m", "mm", "b", "cr"})
#: From languages in which a comma never groups thousands.
DECIMAL_COMMA_MAGNITUDES = frozenset("tsd tys tis тыс тис хил χιλ mio millionen млн mrd mld млрд трлн".split())
#: Words that scale a number by an amount that is not known here, or that depends on the language: "mil" is 1,000
#: or 1,000,000.
UNKNOWN_MAGNITUDE = re.compile(
    r"\s*(?:(?:[mb]ill?|trill?|tri|mila|mille|milj|mii|mie|bin|bio|bln|bilj|mia|mds?|mlrd|mkr|tkr|mnkr|trln|tril"
    r"|hundreds?|thousands|dozens?|grand|tausend|duizend|tusen|tusind|ezer|tuhat|tuhatta|tuh|hilj|tuis|tỉ|εκ|δισ)\b"
    r"|(?:mil|bil|tril)l?(?:[ijyh][oóõãaáuiíją]|on|ard)|t[uū]kst|тысяч|тисяч|мил+[иј]+[оа]|міль|мілья|трил+[иь]|хиля|хиљ"
    r"|tysi|tis[íuo]|т\.\s?р|χιλι[αά]δ|εκατομ|δισεκ|τρισ|אלף|אלפי|מיליו|מיליא|טריל|آلاف|الف|ملي|ملاي|میلی|تر[يی]ل"
    r"|تر[يی]?ليون|هزارم|билион|milers|de mi[il]|(?:bi|mlr|mljrd|trilj|tr|mr|мил|бил|(?-i:N?T))\b(?!-)"
    r"|ہزار|لاکھ|کروڑ|अरब|खरब|क॰|अ॰|ख॰|พัน|หมื่น|แสน|十)",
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
#: Other goods may be too, unless they are let, or sold by area.
PER_MEASURE = re.compile(
    r"(?:/ ?|\b(?:per|pro|par|por|je) )"
    r"(?! |m²|mq|sq|qm|mo|me[sn]|mth|maand|[yj]|a[nñ]|w[eko]|sem|da|dí|tag|n[iaou]|p[ea]rs|pax|p\b)\w"
    r"|\b(?:each|ea|lb|oz|a pound)\b",
    re.IGNORECASE,
)
#: Signs that show a number to be money, but are too local or too loosely spelt to report.
OTHER_SIGN = re.compile(
    rf"KM|(?i:{_any_of({*_WORDS, *_COMMON_CODES} - {'Ft', 'R'})}|bs|gs|sr|qr|dh|da|le|lek[eë]?|birr|naira|lira|сўм|ман)"
)
MAGNITUDE = re.compile(
    rf"\s*({_any_of(w for w in MAGNITUDES if w >= '⺀')}"
    rf"|(?i:{_any_of(MAGNITUDES)})(?!{_LETTER}|[²³]))"
)
