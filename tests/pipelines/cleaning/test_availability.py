import pytest
from hypothesis import given
from hypothesis import strategies as st

from twscrape.pipelines.cleaning.availability import AvailabilityReader
from twscrape.pipelines.cleaning.text import Unreadable

CASES = {
    True: [
        *("In stock", "\n  In stock (22 available)\n", "10 in stock", "1,000 in stock", "Only 3 left!", "IN-STOCK"),
        *("https://schema.org/InStock", "Availability: 4", "Available", "Yes", "No. 5 is in stock", "7", 3, True),
        *("Only 2 left in stock - order soon", "Only 2 left in stock (more on the way).", "In stock, no returns"),
        *("In stock and will ship today", "In stock (not sold in stores)", "In stock - 12", "Stock: 1,000"),
        *("https://schema.org/LimitedAvailability", "Only one left", "2 of 5 available", "All sizes in stock"),
        *("Available at the market", "In stock next day delivery"),
        *("12 pcs. in stock", "In stock: Y", "Sold out: false", "Out of stock: no", "In stock: ✓", "Back in stock"),
        *(
            "The oak shelf is in stock",
            "Oak shelf In stock",
            "In stock Add to basket",
            "£8.50 In stock",
            "4 lamps left",
        ),
        *("Size M: in stock", "In stock. Photo not available", "In stock, 0% finance", "More than 10 available"),
        *("In stock: ships today", "Available now", "Available to buy", "In stock at Leeds", "Stock: 10+", "Qty. 4"),
        *("5 in stock (can be backordered)", "2 available, 0 sold", "Number in stock: 4"),
        *("In stock - ships in 2 weeks", "Low stock: 2 left", "Last one left", "Hurry, only 2 items left in stock!"),
    ],
    False: [
        *("Not in stock", "0 in stock", "Unavailable", "Out of stock", "SOLD OUT", "In stock (0 available)"),
        *("In stock: 0", "Stock: 0 units", "0 items left", "Not currently available", "No longer available"),
        *("This isn’t available", "Currently unavailable.", "http://schema.org/OutOfStock", "out_of_stock"),
        *("Sold out until May", "No stock available", "None in stock", "NotAvailable", "no", "0", 0, False),
        "Currently unavailable. We don't know when or if this item will be back in stock.",
        *("Out of stock - notify me when available", "Not yet available", "Available: no", "In stock: false"),
        *("In stock 0", "In stock - 0", "0 of 5 available", "0/5 available", "Available: 0 of 10", "-3 in stock"),
        *("There are 0 items currently in stock", "In stock: 0 (more soon)", "Un-available", "NotInStock"),
        *("Out of stock. Free delivery available", "Out of stock - back in stock 12 May", "Due to demand sold out"),
        *("Available in 2 weeks", "In stock in 3-4 weeks", "Available in a few months", "0 ea. available", "Qty: 0"),
        *("Available: N", "In stock - No", "In stock: ✗", "Sold out: yes", "Out of stock (0)", "Out of stock: 0 left"),
        *("Sold out. Get a back in stock alert", "Out of stock. Similar items in stock", "Availability: Out of stock"),
        *("Sorry, this item is temporarily out of stock", "Not available in your country", "Out of stock Notify me"),
        *("This product has been discontinued", "Available: Sold out", "In stock: 0.00", "Stock = 0"),
    ],
    None: [
        *("", "Ask us", "Pre-order", "Back in stock soon", "Email me when available", "Available from 3 May"),
        *("Almost sold out", "In stock online, sold out in store", "Availability", "In stock?", "Not sold out"),
        *("Available for pre-order", "In stock on 3 May", "Available in 2 days", float("nan"), {}),
        *("Back in stock next week", "Back in stock: 12 May", "Available January 5", "Available 12/05/2027"),
        *("Due in stock Monday", "Was in stock", "May be available", "Pre-order available", "Available on request"),
        *("Sale ends: 2 days left", "3 colours available", "We do not currently have this item in stock"),
        *("In stock: unknown", "Available: TBA", "Available:", "In stock: -", "In stock alerts", "Price not available"),
        *(
            "Reviews unavailable",
            "Gift cards available",
            "Other sizes available",
            "Available colours",
            "0 mtr. in stock",
        ),
        *("Hide out of stock items", "Show in stock only", "Related products in stock", "Not all sizes in stock"),
        *("Available at other stores", "Available in spring", "Available - from 3 May", "Available 2031", "✗ In stock"),
        *("Availability: 2 weeks", "Minimum quantity 5", "12 reviews available", "Sold out: 40", "Out of stock: 0"),
        *("In stock online, sold out everywhere else", "Available (pre-order)", "Description: not available"),
        *("Not available for collection", "Back In Stock Notification", "Some sizes sold out", "Klarna available"),
        *("Available in early 2031", "Back in stock in a fortnight", "Out of stock alert"),
    ],
}


READER = AvailabilityReader()


def verdict(reader, value):
    try:
        return reader(value)
    except Unreadable:
        return None


def read(value, *phrases):
    return verdict(AvailabilityReader(*phrases) if phrases else READER, value)


@pytest.mark.parametrize(("value", "expected"), [(v, verdict) for verdict, values in CASES.items() for v in values])
def test_english(value, expected):
    assert read(value) is expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *[("Auf Lager", True), ("Nicht auf Lager", False), ("现在有货", True), ("没有货", False)],
        *[("Pre-order now", True), ("Sold out", False), ("Available soon", False)],
        *[("В наличии", True), ("Нет в наличии", False), ("Niet op voorraad", False), ("暂无现货", False)],
    ],
)
def test_phrases_can_be_extended(value, expected):
    assert (
        read(
            value, ["auf lager", "有货", "pre-order", "в наличии", "op voorraad", "现货"], ["没有货", "available soon"]
        )
        is expected
    )


OTHER_LANGUAGES = {
    True: """Auf Lager|Nur noch 3 Stück auf Lager|Sofort lieferbar, Lieferzeit 1-3 Tage
        |Verfügbarkeit: vorrätig|Nur noch 2
        |Auf Lager (Versand in 24 h)|En stock|Plus que 2 en stock|Il ne reste plus que 3 exemplaires en stock|Disponible
        |En stock - livraison non disponible|Quedan 4 unidades|Hay existencias|Disponibilità immediata|Em estoque
        |Op voorraad|Nu op voorraad|Produkt dostępny|Skladem > 5 ks|Skladem 3 ks|Finns i lager|10+ på lager|Varastossa
        |Есть в наличии|В наличии: 5 шт.|Є в наявності|În stoc|Raktáron|ΑΜΕΣΑ ΔΙΑΘΕΣΙΜΟ|Stokta var|Auf Lager: ja
        |有货|现货，明天送达|库存：12件|仅剩3件|有貨|在庫あり|在庫あり。|残り3点|在庫：○
        |在庫: あり|残り2点 ご注文はお早めに""",
    False: """Nicht auf Lager|Derzeit nicht verfügbar.|Leider ausverkauft|0 Stk. auf Lager
        |Nicht mehr lieferbar|Bestand: 0
        |Auf Lager: nein|Ausverkauft - bald wieder auf Lager|Rupture de stock|EPUISE|Ce produit n'est plus disponible
        |Plus en stock|Actuellement indisponible|Agotado|No disponible|No hay stock|Sin stock|Non disponibile|Esaurito
        |Produto indisponível|Não disponível|Niet op voorraad|Tijdelijk uitverkocht|Brak w magazynie|Niedostępny
        |Není skladem|Slut i lager|Ej i lager|Ikke på lager|Udsolgt|Ei varastossa|Нет в наличии|Немає в наявності
        |Stoc epuizat|Nu este în stoc|Nincs raktáron|Μη διαθέσιμο|TÜKENDİ|Stokta yok|В наличии: нет|无货|暂时缺货|已售罄
        |没有货|暂无现货|库存：0|库存0件|该商品已下架|在庫なし|在庫切れ|売り切れました
        |在庫がありません|在庫：×|残り0点|完売
        |暂无库存|SOLD OUT 完売""",
    None: """Bald verfügbar|Lieferbar ab 12.05.|Lieferbar in 3 Wochen|Bild nicht verfügbar|Ähnliche Artikel auf Lager
        |Fast ausverkauft|Nicht ausverkauft|Verfügbar (ab 3. Mai)|Lieferbar, jetzt vorbestellen|Bientôt disponible
        |Disponible le 12/05|Disponible en 3 couleurs|Presque épuisé|Disponible sur commande|Imagen no disponible
        |Disponible en 2031|Avísame cuando esté disponible|Disponibile dal 3 maggio|Binnenkort op voorraad|Dostępność
        |Skladem u dodavatele|Скоро в наличии|Сообщить, когда будет в наличии|Auf Lager?|有货时通知我|是否有货|有没有货
        |即将售罄|预售 有货|到货通知|在庫ありの商品のみ表示|在庫確認|予約受付中|在庫：未定|完売間近""",
}


@pytest.mark.parametrize("expected", OTHER_LANGUAGES)
def test_other_languages(expected):
    texts = [text.strip() for text in OTHER_LANGUAGES[expected].split("|")]
    assert [text for text in texts if read(text) is not expected] == []


def test_a_users_phrase_overrides_a_built_in_one_and_needs_no_known_words_around_it():
    assert read("Lieferbar", [], ["lieferbar"]) is False
    assert read("Eichenregal auf Lager", ["auf lager"]) is True


@given(
    st.lists(st.sampled_from([*"0:-(?.无", "in stock", "sold out", "auf lager", "在庫", "not", "12", " "])) | st.text()
)
def test_any_text_gives_a_verdict_or_a_reason(parts):
    assert read("".join(parts)) in (True, False, None)
