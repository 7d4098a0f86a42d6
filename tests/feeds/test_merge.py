import bz2
import lzma
from pathlib import Path

import pytest

from tests.feeds.driving import FORMATS, content, export, numbered, options_for
from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError
from twscrape.feeds import Bz2Plugin, LZMAPlugin, merge_feed_parts

GROUPS = [numbered(0, 2), [], [{"late": "=é\n", "n": "x" * 1_100_000}], numbered(3, 4)]


def parts_of(name, groups, **options):
    for number, items in enumerate(groups):
        export(f"{number}-{name}", items, **options)
    return [f"{number}-{name}" for number in range(len(groups))]


@pytest.mark.parametrize("options", [{}, {"indent": 2, "encoding": "utf-16"}])
@pytest.mark.parametrize("name", [f"out.{kind}" for kind in FORMATS] + ["out.json.gz", "out.pickle"])
def test_merged_parts_equal_one_feed(name, options):
    parts, items = parts_of(name, GROUPS, **options), [item for group in GROUPS for item in group]
    for overwrite in False, False, True:
        merge_feed_parts(parts, name, options_for(name, overwrite=overwrite, **options), Settings())
        export(f"whole-{name}", items, overwrite=overwrite, **options)
        assert content(name) == content(f"whole-{name}")


def test_standard_output_gets_every_column(capfd):
    merge_feed_parts(parts_of("out.csv", [[{"a": 1}], [{"b": 2}]]), "stdout:", {"format": "csv"}, Settings())
    assert capfd.readouterr().out == "a,b\r\n1,\r\n,2\r\n"


def test_an_unfinished_part_changes_nothing():
    parts = parts_of("out.json", [numbered(0, 1)] * 2)
    Path(parts[1]).write_text("[{}")
    Path("out.json").write_text("[1]")
    with pytest.raises(ConfigurationError, match=r"cannot read 1-out\.json"):
        merge_feed_parts(parts, "out.json", {"format": "json", "overwrite": True}, Settings())
    assert content("out.json") == b"[1]"


@pytest.mark.parametrize(("plugin", "read"), [(Bz2Plugin, bz2.decompress), (LZMAPlugin, lzma.decompress)])
def test_an_empty_file_is_a_compressed_part_or_feed_without_items(plugin, read):
    options = {"format": "jl", "postprocessing": [plugin]}
    parts = parts_of("out.jl", [[{"a": 1}]], postprocessing=[plugin])
    for name in "empty", "out":
        Path(name).touch()
    merge_feed_parts(["empty", *parts], "out", options, Settings())
    assert read(Path("out").read_bytes()) == b'{"a": 1}\n'
