"""Writes ordinary items in every format and with every option. It runs on Scrapy too."""

import dataclasses
import datetime
import decimal
import io
import itertools
from pathlib import Path

import scrapy
from scrapy import exporters


class Book(scrapy.Item):
    title = scrapy.Field()
    price = scrapy.Field(serializer=lambda price: f"£{price}")
    about = scrapy.Field()


class Plain(scrapy.Item):
    title = scrapy.Field()
    about = scrapy.Field()


@dataclasses.dataclass
class Note:
    title: str
    about: object


class Titled:
    def __init__(self, feed_options):
        pass

    def accepts(self, item):
        return isinstance(item, dict) and "title" in item


class Semicolons(exporters.CsvItemExporter):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, delimiter=";", **kwargs)


class OwnRows(exporters.CsvItemExporter):
    def export_item(self, item):
        if self._headers_not_written:
            self._headers_not_written = False
            self._write_headers_and_set_fields_to_export(item)
        fields = self._get_serialized_fields(item, default_value="none", include_empty=True)
        self.csv_writer.writerow(list(self._build_row(value for _, value in fields)))


class Shouting(exporters.JsonLinesItemExporter):
    def serialize_field(self, field, name, value):
        return value.upper() if name == "title" else super().serialize_field(field, name, value)


class Wrapped(exporters.JsonItemExporter):
    def start_exporting(self):
        self.file.write(b'{"books": [')

    def finish_exporting(self):
        self.file.write(b"]}")


class Attributes(exporters.XmlItemExporter):
    def _export_xml_field(self, name, serialized_value, depth):
        self.xg.startElement("field", {"name": name})
        super()._export_xml_field("text", serialized_value, depth + 1)
        self.xg.endElement("field")


class Lines(exporters.BaseItemExporter):
    def __init__(self, file, **kwargs):
        super().__init__(dont_fail=True, **kwargs)
        self.file = file

    def export_item(self, item):
        self.file.write(repr([name for name, _ in self._get_serialized_fields(item)]).encode())


class Upper:
    def __init__(self, file, feed_options):
        self.file = file

    def write(self, data):
        return self.file.write(data.upper())

    def close(self):
        pass


def items():
    moment = datetime.datetime(2020, 1, 2, 3, 4, 5, 6)
    yield Book(about=["a", "b"], price=5, title='Café <&> "😀"\n\\ 北京')
    yield {"title": "", "price": decimal.Decimal("1.10"), "about": {"k": (1, None, -2.5), "e": {}, "s": {1}}}
    yield Plain(about=Plain(title="inner"), title="plain")
    yield Note("note", [moment, moment.date(), moment.time()])
    yield {"price": -3, "about": True}
    yield {"title": "-5", "about": None}


OPTIONS = {
    "default": {},
    "utf8": {"encoding": "utf-8"},
    "indent": {"indent": 3},
    "compact": {"indent": None},
    "fields": {"fields": ["about", "absent", "title"]},
    "renamed": {"fields": {"price": "Price", "title": "Title"}},
    "empty-fields": {"item_export_kwargs": {"export_empty_fields": True}},
    "classes": {"item_classes": [Book, Plain]},
    "filter": {"item_filter": Titled},
    "nothing": {"item_classes": [int]},
    "absent": {"item_classes": [int], "store_empty": False},
    "batch%(batch_id)02d": {"batch_item_count": 2, "fields": ["title"]},
    "gzip": {"postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"], "gzip_mtime": 0},
    "bz2": {"postprocessing": ["scrapy.extensions.postprocessing.Bz2Plugin"], "bz2_compresslevel": 1},
    "lzma": {"postprocessing": ["scrapy.extensions.postprocessing.LZMAPlugin"], "lzma_preset": 0},
    "plugin": {"postprocessing": [Upper]},
}
SUBCLASSES = {cls.__name__: cls for cls in (Semicolons, OwnRows, Shouting, Wrapped, Attributes, Lines)}
FEEDS = {
    f"out/{name}.{kind}": {"format": kind, **options}
    for (name, options), kind in itertools.product(OPTIONS.items(), ["json", "jl", "csv", "xml"])
}
FEEDS |= {f"out/{name}": {"format": name} for name in SUBCLASSES}
FEEDS |= {
    "out/%(name)s-%(shelf)s-%(extra)s.jl": {"format": "jl", "uri_params": lambda params, _: params | {"extra": 7}},
    "out/sorted.jl": {"format": "jl", "item_export_kwargs": {"sort_keys": True, "separators": (",", ":")}},
    "out/named.xml": {"format": "xml", "item_export_kwargs": {"root_element": "shop", "item_element": "book"}},
    "out/ascii.xml": {"format": "xml", "encoding": "ascii"},
    "out/utf16.xml": {"format": "xml", "encoding": "utf-16"},
    "out/excel.csv": {"format": "csv", "encoding": "utf-8-sig"},
    "out/utf16.csv": {"format": "csv", "encoding": "utf-16"},
    "out/lossy.csv": {"format": "csv", "encoding": "gbk", "item_export_kwargs": {"errors": "replace"}},
    "out/unix.csv": {"format": "csv", "item_export_kwargs": {"dialect": "unix", "join_multivalued": "|"}},
    "out/numbers.csv": {"format": "csv", "item_export_kwargs": {"quoting": 2}},
    "out/bare.csv": {"format": "csv", "fields": ["price"], "item_export_kwargs": {"include_headers_line": False}},
    "out/titles.pickle": {"format": "pickle", "fields": ["title"]},
}


class EveryWay(scrapy.Spider):
    name = "every"
    shelf = "top"
    custom_settings = {"FEEDS": FEEDS, "FEED_EXPORTERS": SUBCLASSES}

    async def start(self):
        for item in items():
            yield item

    def closed(self, reason):
        for name in "Json", "JsonLines", "Csv", "Xml", "Pprint":
            exporter = getattr(exporters, f"{name}ItemExporter")(file := io.BytesIO())
            exporter.fields_to_export = ["title", "price"]
            exporter.start_exporting()
            for item in items():
                exporter.export_item(item)
            exporter.finish_exporting()
            Path(f"out/direct-{name}").write_bytes(file.getvalue())
        python = exporters.PythonItemExporter()
        Path("out/direct-Python").write_text(ascii([python.export_item(item) for item in (*items(), {"b": [b"x"]})]))
