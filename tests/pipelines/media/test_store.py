from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.media import FileException, FSFilesStore


@pytest.mark.parametrize("path", ["a/b", "/a/b", "a/x/../b", "a//b"])
def test_paths_are_relative_to_the_store(store, path):
    FSFilesStore(f"file://{store}").persist_file(path, BytesIO(b"new"), None)
    assert [(file.name, file.read_bytes()) for file in (store / "a").iterdir()] == [("b", b"new")]


@pytest.mark.parametrize("path", ["../out", "a/../../out", "../store2/out", "", "."])
def test_a_path_that_leaves_the_store_is_refused(store, tmp_path, path):
    with pytest.raises(FileException, match="not a file inside"):
        FSFilesStore(store).persist_file(path, BytesIO(b"x"), None)
    assert list(tmp_path.rglob("*")) == [store]


@given(parts=st.lists(st.sampled_from(["..", ".", "", "a", "store"]), max_size=6))
def test_no_spelling_leads_outside(store, parts):
    try:
        target = FSFilesStore(store)._get_filesystem_path("/".join(parts))
    except FileException:
        assert ".." in parts or not {"a", "store"} & set(parts)
    else:
        assert store.resolve() in target.resolve().parents


def test_a_reader_never_sees_a_file_being_replaced(store):
    files = FSFilesStore(store)
    files.persist_file("a", BytesIO(b"old"), None)
    with (store / "a").open("rb") as reader:
        files.persist_file("a", BytesIO(b"new"), None)
        assert (reader.read(), (store / "a").read_bytes()) == (b"old", b"new")


def test_a_failed_write_leaves_nothing_behind(store):
    (store / "taken").mkdir(parents=True)
    with pytest.raises(IsADirectoryError):
        FSFilesStore(store).persist_file("taken", BytesIO(b"x"), None)
    assert list(store.iterdir()) == [store / "taken"]


def test_a_store_that_is_a_file_is_refused(store):
    store.touch()
    with pytest.raises(ConfigurationError, match="as a folder for downloads"):
        FSFilesStore(store)
