from decimal import Decimal
from pathlib import Path

import pytest

from tests.feeds.driving import Run, content, export, read
from twscrape import Field, Item

NEW = [{"price": 2, "title": "b"}]


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz"])
@pytest.mark.parametrize("filler", ["x\r\n,", "x," * 550_000], ids=["small", "large"])
def test_a_late_field_gets_its_column(name, filler):
    run = Run(name).scrape([{"a": filler}]).wait().scrape([{"b": 2, "a": 1}]).wait().scrape([{"A": 3}]).close()
    assert content(name) == f'a,b,A\r\n"{filler}",,\r\n1,2,\r\n,,3\r\n'.encode()
    assert run.counts == (3, 3, 0, 0)
    assert [path.name for path in Path().iterdir()] == [name]


def test_a_small_file_has_the_late_column_while_the_crawl_runs():
    run = Run("out.csv").scrape([{"a": "1"}, {"b": "2"}]).wait()
    assert read("out.csv") == [{"a": "1"}, {"b": "2"}]
    run.close()


def test_an_empty_first_item_hides_no_field():
    export("out.csv", [{}, {"a": 1}])
    assert content("out.csv") == b"a\r\n\r\n1\r\n"


def test_standard_output_reports_the_fields_it_cannot_add(capfd, caplog):
    run = export("stdout:", [{"a": 1}, {"a": 2, "b": 3}], format="csv")
    assert capfd.readouterr().out == "a\r\n1\r\n2\r\n"
    assert "left out: ['b']" in caplog.text
    assert run.failures == ["feed stdout: lacks the fields ['b'], which came too late to get a column"]


def test_fields_typed_with_spaces():
    export("out.csv", NEW, {"FEED_EXPORT_FIELDS": "title, price"})
    assert content("out.csv") == b"title,price\r\nb,2\r\n"


def test_endless_columns_are_refused():
    run = export("out.csv", [{"a": "1"}, dict.fromkeys(map(str, range(20_000)), 1)])
    assert (read("out.csv"), run.counts) == ([{"a": "1"}], (2, 1, 1, 0))


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b"title,price\r\na,1\r\n", b"b,2\r\n"),
        (b"title,price\na,1\n", b"b,2\n"),
        (b"title,price\ra,1\r", b"b,2\r"),
        (b"title,price\na,1", b"\nb,2\n"),
        (b"title,price", b"\r\nb,2\r\n"),
        (b'\xef\xbb\xbf"title","price"\r\n', b"b,2\r\n"),
        (b"title;price\r\na;1,5\r\n", b"b;2\r\n"),
        (b"title\tprice\r\n", b"b\t2\r\n"),
        (b"sep=;\r\ntitle;price\r\n", b"b;2\r\n"),
        (b"\r\n,,\r\n Title ,notes,PRICE\r\n", b"b,,2\r\n"),
        (b",title,price,\r\n0,a,1,\r\n", b",b,2,\r\n"),
    ],
)
def test_appending_follows_the_file(before, added):
    Path("out.csv").write_bytes(before)
    export("out.csv", NEW)
    assert content("out.csv") == before + added


def test_appending_a_new_field_leaves_the_old_cells_as_they_were_typed():
    Path("out.csv").write_bytes(b'\xef\xbb\xbf"Title";n\n"a\r\nb";007\n\nc')
    export("out.csv", NEW)
    assert content("out.csv") == b'\xef\xbb\xbf"Title";n;price\n"a\r\nb";007;\n\nc;;\nb;;2\n'


def test_a_first_row_that_names_no_field_is_questioned(caplog):
    Path("out.csv").write_bytes(b"1,a\r\n")
    export("out.csv", NEW)
    assert "Is it a header?" in caplog.text


def test_appending_with_renamed_fields():
    Path("out.csv").write_bytes(b"Cost,Name\r\n")
    export("out.csv", NEW, fields={"title": "Name", "price": "Cost"})
    assert content("out.csv") == b"Cost,Name\r\n2,b\r\n"


def test_without_a_header_cells_keep_their_places_and_late_ones_follow():
    export("out.csv", [{"a": 1}, {"b": 2, "a": 3}], item_export_kwargs={"include_headers_line": False})
    assert content("out.csv") == b"1\r\n3,2\r\n"


def test_appending_without_a_header():
    for _ in range(2):
        export("out.csv", NEW, item_export_kwargs={"include_headers_line": False})
    assert content("out.csv") == b"2,b\r\n2,b\r\n"


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        (b"My books\r\ntitle,price\r\n", "must be the header"),
        (b"My books,\r\ntitle,price\r\n", "must be the header"),
        (b'title,price\r\n"torn', "line 2 is not CSV"),
        ("title\r\ncafé\r\n".encode("cp1252"), "'utf-8' codec can't decode"),
        ("title\r\n".encode("utf-16"), "'utf-8' codec can't decode"),
    ],
)
def test_a_file_that_cannot_be_followed_is_left_alone(before, cause):
    Path("out.csv").write_bytes(before)
    run = Run("out.csv")
    assert cause in run.failures[0]
    assert run.scrape(NEW).close().counts == (1, 0, 1, 0)
    assert content("out.csv") == before


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1", "+44 20 7946", "＝1"])
def test_a_formula_stays_text(text):
    export("out.csv", [{text: text, "list": [text, "b"], "bytes": text.encode()}])
    assert read("out.csv") == [{f"'{text}": f"'{text}", "list": f"'{text},b", "bytes": f"'{text}"}]
    export("raw.csv", [{"a": text}], {"FEED_EXPORT_ESCAPE_FORMULAS": "False"})
    assert read("raw.csv") == [{"a": text}]


@pytest.mark.parametrize("value", [-5, -1.5, Decimal("-1.10"), "-5", "+1.5", "-1,234.50", "-1e-3", "-20%", "-", "a=b"])
def test_numbers_and_plain_text_are_untouched(value):
    export("out.csv", [{"a": value}])
    assert read("out.csv") == [{"a": str(value)}]


def test_an_item_class_that_gains_fields_as_it_goes():
    class Open(Item):
        def __setitem__(self, name, value):
            self.fields.setdefault(name, Field())
            super().__setitem__(name, value)

    Run("out.csv").scrape([Open(a=1)]).wait().scrape([Open(a=2, b=3)]).close()
    assert content("out.csv") == b"a,b\r\n1,\r\n2,3\r\n"
