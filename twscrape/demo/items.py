from twscrape import Field, Item


class Book(Item):
    isbn = Field()
    title = Field()
    author = Field()
    price = Field()
    currency = Field()
    in_stock = Field()
    url = Field()
