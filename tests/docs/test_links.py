import re

import pytest

from tests.docs.pages import PAGES, prose_of
from tests.support import ROOT


def links_on(page):
    """The file and the anchor of each relative link."""
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    targets = (target.partition("#") for target in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in target)
    here = ROOT / page
    return [((here.parent / name if name else here).resolve(), anchor) for name, _, anchor in targets]


def anchors_in(path):
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    dead = [
        f"{path.name}#{anchor}"
        for path, anchor in links_on(page)
        if not path.exists() or (anchor and anchor not in anchors_in(path))
    ]
    assert dead == []


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links_on("README.md")}
    assert [page for page in PAGES[1:] if (ROOT / page).resolve() not in linked] == []
