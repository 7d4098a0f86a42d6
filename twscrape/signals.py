"""The signals that a crawl sends, each with the arguments that a receiver may ask for by name."""


class _Signal:
    def __init__(self, name: str, *arguments: str) -> None:
        self.name = name
        self.arguments = arguments

    def __repr__(self) -> str:
        return f"<signal {self.name}>"


engine_started = _Signal("engine_started")
engine_stopped = _Signal("engine_stopped")
scheduler_empty = _Signal("scheduler_empty")

spider_opened = _Signal("spider_opened", "spider")
spider_idle = _Signal("spider_idle", "spider")
spider_closed = _Signal("spider_closed", "spider", "reason")
spider_error = _Signal("spider_error", "failure", "response", "spider")
expectations_missed = _Signal("expectations_missed", "spider", "missed")

request_scheduled = _Signal("request_scheduled", "request", "spider")
request_dropped = _Signal("request_dropped", "request", "spider")
request_reached_downloader = _Signal("request_reached_downloader", "request", "spider")
request_left_downloader = _Signal("request_left_downloader", "request", "spider")

headers_received = _Signal("headers_received", "headers", "body_length", "request", "spider")
bytes_received = _Signal("bytes_received", "data", "request", "spider")
response_downloaded = _Signal("response_downloaded", "response", "request", "spider")
response_received = _Signal("response_received", "response", "request", "spider")

item_scraped = _Signal("item_scraped", "item", "response", "spider")
item_dropped = _Signal("item_dropped", "item", "response", "exception", "spider")
item_error = _Signal("item_error", "item", "response", "spider", "failure")

feed_slot_closed = _Signal("feed_slot_closed", "slot")
feed_exporter_closed = _Signal("feed_exporter_closed")
memusage_warning_reached = _Signal("memusage_warning_reached")
