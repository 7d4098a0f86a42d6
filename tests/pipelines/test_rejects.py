import json
import resource
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twscrape.base.rejects import RejectsFile, encode_record, restore_item

TYPED = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.decimals(allow_nan=False),
    st.text(st.characters(exclude_categories=["Cs"])),
    st.binary(),
    st.sampled_from(["\ud800", "\u2028\x85", date(2024, 2, 1), time(1, 2), datetime(2024, 2, 1, tzinfo=timezone.utc)]),
)


NESTED = TYPED | st.lists(TYPED | st.dictionaries(st.text(max_size=1), TYPED, max_size=2), max_size=3)


@given(st.dictionaries(st.text(max_size=3), NESTED, max_size=5))
def test_fields_come_back_as_they_were(item):
    (line,) = encode_record("store", "reason", item).decode().splitlines()
    record = json.loads(line)
    assert repr(restore_item(record["item"], record.get("types", {}))) == repr(item)


def test_any_value_is_encoded():
    class Hostile:
        def __repr__(self):
            raise RuntimeError

    loop, deep = [], []
    loop.append(loop)
    for _ in range(5000):
        deep = [deep]
    item = {"loop": loop, "deep": deep, "hostile": Hostile(), "huge": 16**5000, (1, 2): {Decimal("NaN")}}
    found = json.loads(encode_record("store", "reason", item), parse_constant=pytest.fail)["item"]
    assert found["loop"] == ["<nested too deeply, or within itself>"]
    assert found["hostile"] == "<unreadable Hostile: RuntimeError>"
    assert (int(found["huge"], 16), found["(1, 2)"]) == (16**5000, ["NaN"])


def test_the_file_is_made_late_and_a_missing_line_end_is_added(tmp_path):
    rejects = RejectsFile(tmp_path / "new" / "rejects.jsonl")
    assert not rejects.path.parent.exists()
    rejects.append("store", "reason", "not an item", page=3)
    rejects.path.write_bytes(rejects.path.read_bytes().strip())
    rejects.append("store", "reason", None)
    first, second = map(json.loads, rejects.path.read_bytes().splitlines())
    assert (first["version"], first["item"], first["page"], second["item"]) == (1, "not an item", 3, None)


def test_a_failed_write_leaves_no_part_of_a_line(tmp_path):
    rejects = RejectsFile(tmp_path / "rejects.jsonl")
    rejects.append("store", "reason", {})
    before, limits = rejects.path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            rejects.append("store", "reason", "x" * 2**21)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert rejects.path.read_bytes() == before
