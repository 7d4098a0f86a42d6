"""Turns the -o, -O and -t options into a FEEDS setting."""

from pathlib import PurePath
from typing import Any

from twscrape.base.settings import BaseSettings
from twscrape.exceptions import UsageError
from twscrape.feeds.options import enabled_components

_COMPRESSORS = {
    ".gz": "twscrape.feeds.GzipPlugin",
    ".bz2": "twscrape.feeds.Bz2Plugin",
    ".xz": "twscrape.feeds.LZMAPlugin",
}


def feed_process_params_from_cli(
    settings: BaseSettings,
    output: list[str] | None,
    output_format: str | None = None,
    overwrite_output: list[str] | None = None,
) -> dict[Any, dict[str, Any]]:
    """The feeds that the options name, with those already in FEEDS. Raises UsageError."""
    if output and overwrite_output:
        raise UsageError("Please use only one of -o/--output and -O/--overwrite-output")
    targets = output or overwrite_output or []
    if output_format and len(targets) != 1:
        raise UsageError("-t/--output-format needs exactly one -o or -O; for several, write each as <URI>:<FORMAT>")
    formats = tuple(enabled_components(settings, "FEED_EXPORTERS"))
    feeds = dict(_feed(target, output_format, formats) for target in targets)
    if overwrite_output:
        feeds = {uri: options | {"overwrite": True} for uri, options in feeds.items()}
    configured = settings.getdict("FEEDS")
    return configured | {uri: dict(configured.get(uri, {})) | options for uri, options in feeds.items()}


def _feed(target: str, chosen_format: str | None, formats: tuple[str, ...]) -> tuple[str, dict[str, object]]:
    uri, colon, named = target.rpartition(":")
    if not colon or named not in formats:
        uri, named = target, ""
    options = _implied_by_name(PurePath(uri), formats)
    if chosen_format or named:
        options["format"] = chosen_format or named
    if options["format"] not in formats:
        raise UsageError(
            f"Unrecognized output format '{options['format']}'. Set a supported one ({', '.join(formats)}) "
            "after a colon at the end of the output URI (i.e. -o/-O <URI>:<FORMAT>) or as a file extension."
        )
    return "stdout:" if uri == "-" else uri, options


def _implied_by_name(path: PurePath, formats: tuple[str, ...]) -> dict[str, object]:
    extension = path.suffix[1:]
    if extension not in formats and path.suffix in _COMPRESSORS:
        return _implied_by_name(path.with_suffix(""), formats) | {"postprocessing": [_COMPRESSORS[path.suffix]]}
    return {"format": extension.lower() if extension.lower() in formats else extension}
