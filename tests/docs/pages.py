"""Reads as much Markdown as the manual uses."""

import re

from tests.support import ROOT

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose_of(page):
    return _FENCED.sub("", text_of(page))


def fenced(page):
    """The language and the code of each block."""
    return _FENCED.findall(text_of(page))


def blocks(page, language):
    return [code for kind, code in fenced(page) if kind == language]


def rows(page, *header):
    """The cells of each row, from every table whose header begins with these."""
    found = []
    for table in re.findall(r"(?:^\|.*\n)+", prose_of(page), re.MULTILINE):
        head, _, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        found += body if tuple(head[: len(header)]) == header else []
    return found


def quoted(text):
    return re.findall(r"`([^`]+)`", text)
