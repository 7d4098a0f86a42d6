"""A feed's options: their defaults, their checks, and the classes that they name."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timezone
from difflib import get_close_matches
from pathlib import PurePath
from typing import IO, Any

from twscrape.base.hooks import accepted_names
from twscrape.base.items import arg_to_iter
from twscrape.base.legacy import is_built_in
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError
from twscrape.feeds.exporters import CsvItemExporter
from twscrape.feeds.postprocessing import Packing
from twscrape.feeds.uris import masked, scrubbed

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):(/?)")
_PARAMETER = re.compile(r"%%|%\((\w+)\)[-#0 +]*\d*(?:\.\d+)?[a-zA-Z]")
_OPTIONS = """
    format fields encoding indent item_classes item_filter item_export_kwargs overwrite store_empty batch_item_count
    uri_params postprocessing escape_formulas gzip_compresslevel gzip_mtime gzip_filename bz2_compresslevel
    lzma_format lzma_check lzma_preset lzma_filters
"""


class ItemFilter:
    """Accepts the items of the feed's ``item_classes``, or all if it names none."""

    def __init__(self, feed_options: dict[str, Any] | None) -> None:
        self.feed_options = feed_options
        self.item_classes = tuple(map(load_object, arg_to_iter((feed_options or {}).get("item_classes"))))

    def accepts(self, item: Any) -> bool:
        return not self.item_classes or isinstance(item, self.item_classes)


def feed_complete_default_values_from_settings(feed: Mapping[str, Any], settings: BaseSettings) -> dict[str, Any]:
    indent = settings["FEED_EXPORT_INDENT"]
    return {
        "batch_item_count": settings.getint("FEED_EXPORT_BATCH_ITEM_COUNT"),
        "encoding": settings["FEED_EXPORT_ENCODING"],
        "escape_formulas": settings.getbool("FEED_EXPORT_ESCAPE_FORMULAS"),
        "fields": _export_fields(settings) or None,
        "indent": None if indent is None else settings.getint("FEED_EXPORT_INDENT"),
        "item_export_kwargs": {},
        "store_empty": settings.getbool("FEED_STORE_EMPTY"),
        "uri_params": settings["FEED_URI_PARAMS"],
        **feed,
    }


def _export_fields(settings: BaseSettings) -> object:
    """Typed as "a, b", the second name would match no field."""
    fields = settings.getdictorlist("FEED_EXPORT_FIELDS")
    is_typed_list = isinstance(settings["FEED_EXPORT_FIELDS"], str) and isinstance(fields, list)
    return [name.strip() for name in fields] if is_typed_list else fields


def enabled_components(settings: BaseSettings, name: str) -> dict[str, object]:
    merged = settings.getdict(f"{name}_BASE") | settings.getdict(name)
    return {key: path for key, path in merged.items() if path is not None}


def configured_feeds(settings: BaseSettings) -> dict[str, object]:
    feeds = {settings["FEED_URI"]: {"format": settings["FEED_FORMAT"]}} if settings["FEED_URI"] else {}
    return {str(uri): options for uri, options in (feeds | settings.getdict("FEEDS")).items()}


class FeedSpec:
    """One entry of FEEDS, checked. Raises ConfigurationError."""

    def __init__(self, template: str, options: object, settings: BaseSettings) -> None:
        self.template = template
        self.name = masked(template)
        #: Each run has a name of its own, so there is no old file.
        self.is_dated = bool({"time", "batch_time"} & set(_PARAMETER.findall(template)))
        self.spares_old_file = True
        try:
            self._load(options, settings)
        except (ImportError, LookupError, NameError, TypeError, ValueError) as error:
            raise ConfigurationError(f"Feed {self.name}: {scrubbed(str(error), template)}") from error

    def _load(self, options: object, settings: BaseSettings) -> None:
        if not isinstance(options, Mapping):
            raise TypeError(f"its options must be a dict such as {{'format': 'jsonlines'}}, not {options!r}")
        self.options = options = feed_complete_default_values_from_settings(options, settings)
        self.format = options.setdefault("format", PurePath(self.template).suffix[1:])
        self.exporter_class = _component(settings, "FEED_EXPORTERS", "format", self.format)
        self.storage_class = _component(settings, "FEED_STORAGES", "storage scheme", _scheme(self.template, settings))
        self.filter = load_object(options.get("item_filter") or ItemFilter)(options)
        self.packing = Packing(options)
        self._edit_params = options["uri_params"] and load_object(options["uri_params"])
        self.batch_size = max(int(options["batch_item_count"] or 0), 0)
        self._check(options)

    def _check(self, options: dict[str, Any]) -> None:
        "".encode(options["encoding"] or "utf-8")
        if isinstance(options["fields"], str):
            raise TypeError(f"'fields' must be a list or a dict, not the text {options['fields']!r}")
        if self.batch_size and not {"batch_id", "batch_time"} & set(_PARAMETER.findall(self.template)):
            raise ValueError("%(batch_time)s or %(batch_id)d must be in the feed URI when batch_item_count is set")

    def unread_options(self) -> Iterator[str]:
        """A sentence for each option that nothing reads. A class of the user's may have options of its own."""
        readers = [self.storage_class, type(self.filter), *self.packing.plugins]
        if all(map(is_built_in, readers)):
            for name in sorted(map(str, self.options.keys() - _OPTIONS.split())):
                meant = get_close_matches(name, _OPTIONS.split(), n=1, cutoff=0.75)
                advice = f"Did you mean {meant[0]!r}?" if meant else "An exporter's options go in 'item_export_kwargs'."
                yield f"The option {name!r} of the feed {self.name} is unknown and has no effect. {advice}"

    @property
    def only_adds_lines(self) -> bool:
        is_plain = not (self.options.get("overwrite") or self.packing.plugins or self.batch_size)
        return is_plain and self.format in ("jsonlines", "jsonl", "jl")

    def uri_params(self, spider: Spider, batch_id: int) -> dict[str, object]:
        return uri_params(spider, batch_id, self._edit_params)

    def uri(self, params: dict[str, object]) -> str:
        """Any other percent sign, as in ``%20``, stays as it is."""
        try:
            return _PARAMETER.sub(lambda match: match[0] % params, self.template)
        except KeyError as error:
            raise ValueError(f"its URI names {error}, which is neither a URI parameter nor the spider's") from None

    def storage(self, uri: str, crawler: Crawler | None) -> Any:
        factory = getattr(self.storage_class, "from_crawler", self.storage_class)
        named = dict.fromkeys(accepted_names(factory, ["feed_options"]), self.options)
        return _build(self.storage_class, crawler, uri, **named)

    def exporter(self, file: IO[bytes], crawler: Crawler | None) -> Any:
        options = self.options
        common = {"fields_to_export": options["fields"], "encoding": options["encoding"], "indent": options["indent"]}
        exporter = _build(self.exporter_class, crawler, file, **common | dict(options["item_export_kwargs"]))
        if isinstance(exporter, CsvItemExporter) and not options["escape_formulas"]:
            exporter.escape_formulas = False
        return exporter


def uri_params(spider: Spider, batch_id: int, edit: Callable[..., Any] | None) -> dict[str, object]:
    now = datetime.now(timezone.utc)
    params = {name: getattr(spider, name, None) for name in dir(spider)}
    params["time"] = now.isoformat(timespec="seconds").replace(":", "-")
    params["batch_time"] = now.isoformat(timespec="microseconds").replace(":", "-")
    params["batch_id"] = batch_id
    return (edit(params, spider) if edit else None) or params


def _build(cls: type, crawler: Crawler | None, /, *args: object, **kwargs: object) -> Any:
    return cls(*args, **kwargs) if crawler is None else build_from_crawler(cls, crawler, *args, **kwargs)


def _scheme(uri: str, settings: BaseSettings) -> str:
    """A drive letter, or a colon in a file's name, makes no scheme."""
    match = _SCHEME.match(uri)
    known = settings.getdict("FEED_STORAGES_BASE") | settings.getdict("FEED_STORAGES")
    return match[1].lower() if match and (match[2] or match[1].lower() in known) else ""


def _component(settings: BaseSettings, setting: str, kind: str, key: str) -> Any:
    paths = enabled_components(settings, setting)
    if key not in paths:
        known = ", ".join(filter(None, paths))
        raise ValueError(f"Unknown feed {kind}: {key!r}. There are {known}; {setting} adds others")
    return load_object(paths[key])
