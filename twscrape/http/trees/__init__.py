"""The trees that a page can be parsed into, behind the one interface in ``document``."""

from importlib.util import find_spec

from twscrape.exceptions import ConfigurationError
from twscrape.http.trees.document import Parser
from twscrape.http.trees.lxml_tree import LXML

MAX_HTML5_DEPTH = 511  # turbohtml's
MAX_DIFFERENCES = 1000


def has_html5() -> bool:
    return find_spec("turbohtml") is not None


def parser_named(name: object) -> Parser:
    """The parser for a value of ``HTML_PARSER``."""
    if name in (None, "lxml"):
        return LXML
    if name not in ("html5", "compare"):
        raise ConfigurationError(f'HTML_PARSER must be "lxml", "html5" or "compare", not {name!r}')
    if not has_html5():
        raise ConfigurationError(f'HTML_PARSER = "{name}" needs turbohtml, which is installed on Python 3.11 and later')
    # turbohtml is slow to import.
    from twscrape.http.trees.comparison import TreeComparison
    from twscrape.http.trees.html5_tree import HTML5

    return HTML5 if name == "html5" else TreeComparison()
