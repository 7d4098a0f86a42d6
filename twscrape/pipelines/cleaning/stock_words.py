"""How shops in each language speak of stock. Words are separated by spaces, and "_" joins those of a phrase."""

from typing import NamedTuple


class Language(NamedTuple):
    in_stock: str
    out_of_stock: str
    #: Says nothing until a count or a yes or no comes with it.
    labels: str
    #: May stand beside a phrase without changing its subject or its meaning.
    neutral: str
    negations: str
    #: The beginnings of words that put the goods in the future.
    later: str


ENGLISH = Language(
    in_stock="""in_stock instock available low_stock limited_stock few_left one_left limitedavailability
        limited_availability instoreonly onlineonly""",
    out_of_stock="""out_of_stock outofstock no_stock sold_out soldout none_left unavailable un_available notavailable
        notinstock discontinued""",
    labels="stock stock_level availability quantity qty left remaining",
    neutral="""this that the these a an it it's its they we we're we've you your our there is are has have been now
        currently current presently temporarily permanently still yet longer sorry unfortunately but and so only just
        hurry very all completely totally already back again yes of out in on at for to due high popular demand status
        online store stores shop warehouse local locally immediately readily more less than over about approx few many
        lots number ready uk us eu plenty several last limited low total new used selected requested
        size sizes colour color option
        variant model title book item items product products article listing goods unit units piece pieces pc pcs ea x
        copy copies ticket tickets seat seats room rooms pair pairs pack packs box boxes bottle bottles set sets
        one two three four five six seven eight nine ten inventory moment time right today http https www schema org""",
    negations="not no non none never nothing zero cannot isnt arent isn't aren't",
    later="pre_order preorder on_back_order on_backorder coming_soon stock_alert stock_notif",
)

OTHER_LANGUAGES = {
    "de": Language(
        "auf_lager am_lager ab_lager lagernd vorrätig lieferbar verfügbar erhältlich sofort_versandfertig",
        "ausverkauft vergriffen",
        "bestand lagerbestand verfügbarkeit nur_noch",
        """dieser dieses der das artikel produkt ware ist sind derzeit zurzeit zur_zeit aktuell momentan leider sofort
        vorübergehend noch nur mehr als wenige wieder jetzt online im shop status lieferstatus stück stk st und""",
        "nicht kein keine",
        "vorbestell bald demnächst kürze benachrichtig voraussichtlich",
    ),
    "fr": Language(
        "en_stock disponible disponibles stock_limité",
        """rupture rupture_de_stock épuisé épuisée épuisés indisponible indisponibles hors_stock plus_de_stock
        pas_de_stock""",
        "stock disponibilité plus_que reste restant restants",
        """ce cet le article articles produit produits est n'est il ne en actuellement temporairement momentanément
        définitivement immédiatement pour moment encore seulement plus_de ligne magasin de_nouveau pièce pièces
        exemplaire exemplaires unités victime de son succès""",
        "non pas plus aucun",
        "précommand pré_command bientôt prochainement prévenez alerte sur_commande réappro",
    ),
    "es": Language(
        "en_stock disponible disponibles en_existencia en_existencias hay_existencias hay_stock últimas_unidades",
        "agotado agotada agotados agotadas sin_stock sin_existencias fuera_de_stock descatalogado",
        "stock existencias disponibilidad quedan queda",
        """este el producto artículo está hay actualmente temporalmente por momento ahora ya solo más de en línea online
        tienda unidad unidades uds ud""",
        "no",
        "preventa reserva próximamente pronto avísame avisarme bajo_pedido",
    ),
    "it": Language(
        "disponibile disponibili in_magazzino a_magazzino disponibilità_immediata pronta_consegna ultimi_pezzi",
        "esaurito esaurita esauriti esaurite indisponibile fuori_produzione",
        "disponibilità giacenza rimasti",
        """questo il prodotto articolo è attualmente momentaneamente temporaneamente al momento subito più solo ancora
        in online negozio scorte pezzo pezzi pz""",
        "non",
        "preordin prenota presto prossimamente avvisami ordinazione in_arrivo",
    ),
    "pt": Language(
        "em_stock em_estoque disponível disponíveis pronta_entrega",
        "esgotado esgotada esgotados indisponível sem_stock sem_estoque fora_de_estoque fora_de_stock",
        "stock estoque disponibilidade restam",
        "este o produto artigo está atualmente temporariamente no de momento já apenas mais online unidade unidades un",
        "não",
        "pré_venda breve avise encomenda",
    ),
    "nl": Language(
        "op_voorraad voorradig leverbaar beschikbaar uit_voorraad_leverbaar",
        "uitverkocht geen_voorraad",
        "voorraad beschikbaarheid",
        """dit het artikel product is tijdelijk momenteel helaas direct nu nog maar slechts meer
        weer ruim online stuk stuks""",
        "niet geen",
        "binnenkort verwacht reserve pre_order nabestel",
    ),
    "pl": Language(
        "dostępny dostępna dostępne w_magazynie na_magazynie na_stanie",
        "niedostępny niedostępna niedostępne wyprzedany wyprzedane brak_towaru",
        "dostępność stan_magazynowy",
        "ten produkt towar jest ma chwilowo obecnie tymczasowo już tylko od_ręki online szt sztuk sztuki",
        "nie brak",
        "przedsprzeda wkrótce powiadom zamówienie",
    ),
    "cs sk": Language(
        "skladem skladom na_skladě na_sklade dostupné",
        "vyprodáno vypredané nedostupné nedostupný",
        "dostupnost dostupnosť",
        "zboží tovar produkt je momentálně momentálne dočasně již více než poslední ks kus kusy kusů",
        "není nie",
        "předobjedn predobjedn brzy objednávku dodavatele",
    ),
    "sv": Language(
        "i_lager på_lager tillgänglig",
        "slutsåld slutsålt slut_i_lager slut_på_lager tillfälligt_slut",
        "lagerstatus lagersaldo",
        "varan produkten är finns tillfälligt just nu endast få kvar online st",
        "ej inte",
        "förbeställ förhandsbok snart bevaka",
    ),
    "da no": Language(
        "på_lager tilgængelig tilgjengelig",
        "udsolgt utsolgt tomt_på_lager",
        "lagerstatus",
        "varen produktet er midlertidigt midlertidig desværre dessverre kun få online stk",
        "ikke ej",
        "forudbestil forhåndsbestil snart forvent",
    ),
    "fi": Language(
        "varastossa saatavilla",
        "loppuunmyyty loppu loppu_varastosta",
        "saatavuus",
        "tuote tuotetta on ole tilapäisesti heti vain kpl",
        "ei",
        "ennakko tulossa pian",
    ),
    "ru uk": Language(
        "в_наличии на_складе в_наявності на_складі доступен доступно",
        "распродано распродан закончился отсутствует недоступен снят_с_производства розпродано закінчився відсутній",
        "наличие остаток осталось наявність залишилось",
        "товар товара товару есть є сейчас временно тимчасово более больше всего много мало шт штук штуки",
        "нет не немає нема",
        "предзаказ передзамов скоро ожида очіку под_заказ під_замовлення сообщить",
    ),
    "ro": Language(
        "în_stoc pe_stoc disponibil stoc_limitat",
        "epuizat indisponibil fără_stoc lipsă_stoc",
        "stoc disponibilitate",
        "produs produsul este e momentan mai doar buc bucăți",
        "nu",
        "precomand curând la_comandă furnizor",
    ),
    "hu": Language(
        "raktáron készleten elérhető kapható",
        "elfogyott készlethiány",
        "készlet elérhetőség",
        "a termék van jelenleg átmenetileg már db",
        "nem nincs",
        "előrendel hamarosan rendelésre",
    ),
    "el": Language(
        "διαθέσιμο σε_απόθεμα",
        "εξαντλήθηκε εξαντλημένο εκτός_αποθέματος",
        "διαθεσιμότητα απόθεμα",
        "το προϊόν είναι άμεσα προσωρινά τεμ τεμάχια",
        "μη δεν",
        "προπαραγγελ σύντομα κατόπιν",
    ),
    "tr": Language(
        "stokta stokta_var stoklarda",
        "tükendi stokta_yok stoklarda_yok stok_yok stokta_kalmadı",
        "stok stok_durumu",
        "bu ürün şu anda son mevcut adet",
        "",
        "ön_sipariş yakında haber_ver",
    ),
    "zh": Language(
        "有货 有貨 现货 現貨 有库存 有庫存 有现货 有現貨 库存充足 庫存充足 库存紧张",
        """无库存 無庫存 没有库存 无货 無貨 没货 沒貨 缺货 缺貨 断货 斷貨 售罄 售完 卖完 賣完 下架
        库存不足 庫存不足 补货中 補貨中""",
        "库存 庫存 仅剩 僅剩 剩余 剩餘",
        """该 該 此 本 商品 产品 產品 目前 当前 现在 現在 暂时 暫時 暂 暫 已经 已經 已 了 尚 状态
        狀態 数量 數量 供应 供應 件 个 個 台""",
        "没有 沒有 没 沒 无 無 不 未 非",
        "预售 預售 预订 預訂 预定 预购 預購 即将 即將 通知 提醒 预计 預計",
    ),
    "ja": Language(
        "在庫あり 在庫有り 在庫有 在庫があります 在庫あります 在庫わずか 在庫僅少 残りわずか 残り僅か",
        """在庫なし 在庫無し 在庫無 在庫切れ 在庫がありません 在庫はありません 在庫ありません
        売り切れ 売切れ 売切 品切れ 品切 完売
        欠品 販売終了 入荷待ち""",
        "在庫 在庫数 在庫状況 残り",
        """この こちらの 商品 は 現在 ただいま 只今 一時的に です でした ました しました
        いたしました 中 あと 点 個 台 冊""",
        "",
        "予約 取り寄せ 取寄 入荷予定 発売予定 入荷通知 お知らせ",
    ),
}

YES = "yes y true ja oui sí sim tak ano kyllä да так da igen ναι evet var 是 有 あり 有り ✓ ✔ ✅ ○ ◯ 〇 ◎"
NO = """no n false none nein non não nee nie ne nej nei ei нет ні немає brak nem όχι hayır yok 否 无
        無 なし 無し ✗ ✘ ✕ ❌ ×"""
