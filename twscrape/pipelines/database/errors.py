"""What can go wrong with a write, by what to do next."""


class DatabaseError(Exception):
    """Waiting will not help, and no row is to blame."""


class Unavailable(DatabaseError):
    """The same rows may be accepted later."""


class Unreachable(Unavailable):
    """No server answered. Before the crawl, that is more likely a mistake than an outage."""


class BadRow(DatabaseError):
    """At least one of the rows is refused; the others may be fine."""
