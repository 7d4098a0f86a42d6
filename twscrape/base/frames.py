"""Telling the user's code from the machinery around it, in stacks and tracebacks."""

import os
import re
import sysconfig

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# Compiled modules name their source by a relative path.
_OURS = ("<", os.path.dirname(os.path.dirname(__file__)) + os.sep, "twscrape" + os.sep)
_OUR_LIBRARIES = re.compile(
    r"(?:-packages|^src)[/\\](?:twisted|zope|OpenSSL|cryptography|service_identity|idna|attr|lxml|cssselect|parsel"
    r"|w3lib|itemadapter|itemloaders|turbohtml|protego|rich|PIL)[/\\]"
)


def is_users_file(filename: str) -> bool:
    """Anything but twscrape, the libraries it runs on and the standard library, so plugins count too."""
    if filename.startswith(_STANDARD_LIBRARY) and "-packages" not in filename:
        return False
    return not filename.startswith(_OURS) and not _OUR_LIBRARIES.search(filename)
