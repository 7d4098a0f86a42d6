"""Telling the user's code from the machinery around it, in stacks and tracebacks."""

import os
import sysconfig

import twisted

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_MACHINERY = (
    "<",
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(twisted.__file__) + os.sep,
    "twscrape" + os.sep,  # compiled modules name their source by a relative path
)


def is_users_file(filename: str) -> bool:
    """Anything but twscrape, Twisted and the standard library, so plugins count too."""
    if filename.startswith(_STANDARD_LIBRARY) and "-packages" not in filename:
        return False
    return not filename.startswith(_MACHINERY)
