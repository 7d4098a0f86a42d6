"""What one scenario did on one engine, and which parts of that two engines must share."""

import re
from dataclasses import dataclass

# An engine's account of its own set-up and totals.
SELF_DESCRIPTION = re.compile(r"Enabled |Overridden settings|Using |Dumping |Crawled \d+ pages")
# Advice on common mistakes, which Scrapy does not give.
HINTS = "hints"
# Clock and memory readings, counts that include the above, and the ledger, which Scrapy lacks.
UNSHARED_STATS = re.compile(
    r"(start|finish)_time|elapsed_time_seconds|\w+_per_minute|memusage/|log_count/(DEBUG|INFO|WARNING)|ledger/"
)


@dataclass
class Trace:
    ending: str
    exit_status: int | None
    notes: list
    signals: list
    logs: list
    warnings: list
    stats: dict

    def sent(self, signal):
        return [arguments for name, arguments in self.signals if name == signal]

    @property
    def items(self):
        return [arguments["item"] for arguments in self.sent("item_scraped")]

    @property
    def reason(self):
        return self.stats.get("finish_reason")

    @property
    def errors(self):
        """Each error logged, as its words before the first object and its exception's class."""
        return [(re.split(r" [<{]|:", text)[0], cause) for level, _, text, cause in self.logs if level == "ERROR"]

    def logged(self, level):
        return [text for each, _, text, _ in self.logs if each == level]

    def comparable(self, apart_from=None):
        """Signals keep their order within each kind only, and logs none.

        Scrapy 2.17 reads a callback's output ahead, so it reports a later error before an earlier item.
        """

        def is_shared(text, unshared):
            return not unshared.match(text) and not (apart_from and apart_from in text)

        return {
            "ending": self.ending,
            "notes": self.notes,
            "signals": sorted(self.signals, key=lambda signal: signal[0]),
            "logs": sorted(log for log in self._engine_logs() if is_shared(log[2], SELF_DESCRIPTION)),
            "warnings": [text.split(". ")[0] for category, text in self.warnings if category == "UserWarning"],
            "stats": {key: value for key, value in self.stats.items() if is_shared(key, UNSHARED_STATS)},
        }

    def _engine_logs(self):
        logs = [
            (level, logger, text.partition("\nTraceback")[0], cause or "")
            for level, logger, text, cause in self.logs
            if logger != HINTS
        ]
        # Scrapy 2.17 now and then finds itself idle twice before it starts to close.
        closing = {log for log in logs if log[2].startswith("Closing spider")}
        return [log for log in logs if log not in closing] + list(closing)


def numbered(*numbers):
    return [str({"n": n}) for n in numbers]
