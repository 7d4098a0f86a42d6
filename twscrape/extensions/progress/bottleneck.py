"""Names the one thing that a crawl would have to lose to go faster.

Later stages are asked first: when a pipeline is slow, the Slot fills and the downloader idles as well.
"""

from twscrape.base.protocols import Engine, hosts_of

_CPU_BOUND = 0.85


def held_back_by(engine: Engine, busiest_hook: str | None, cpu_share: float, waiting_share: float) -> str | None:
    if engine.close_reason:
        return f"closing ({engine.close_reason}), once the work in hand is done"
    if engine.paused:
        return "engine.pause()"
    if busiest_hook:
        return f"{busiest_hook}, which takes most of the time"
    if cpu_share > _CPU_BOUND:
        return "the CPU (one core is full)"
    if cpu_share + waiting_share > _CPU_BOUND:
        return "the CPU, which other processes are using"
    return _paused_hosts(engine) or _in_scraper(engine) or _in_downloader(engine)


def _paused_hosts(engine: Engine) -> str | None:
    hosts = hosts_of(engine)
    paused = hosts.waited_for() if hosts else []
    if not paused or engine.downloader.needs_backout():
        return None
    return paused[0] + (f", and {len(paused) - 1:,} more" if len(paused) > 1 else "")


def _in_scraper(engine: Engine) -> str | None:
    scraper = engine.scraper
    is_full = scraper.needs_backout()
    waiting = getattr(scraper.itemproc, "waiting", None) or {}  # A custom ITEM_PROCESSOR keeps no count.
    pipeline = max(waiting, key=waiting.__getitem__, default=None)
    if pipeline and waiting[pipeline] and (is_full or not engine.downloader.active):
        return f"{pipeline}, with {waiting[pipeline]:,} waiting"
    return "the Slot (SCRAPER_SLOT_MAX_ACTIVE_SIZE)" if is_full else None


def _in_downloader(engine: Engine) -> str | None:
    downloader = engine.downloader
    if downloader.needs_backout():
        return "CONCURRENT_REQUESTS"
    if delayed := downloader.delayed_slots():
        return _longest(delayed)
    full = (host for host, slot in downloader.slots.items() if len(slot.transferring) >= slot.concurrency)
    if full_host := next(full, None):
        return f"CONCURRENT_REQUESTS_PER_DOMAIN for {full_host}"
    return None


def shared_delay(engine: Engine) -> str | None:
    """Workers wait for a delay in Redis, where their own downloaders do not see it."""
    delays = {host: slot.delay for host, slot in engine.downloader.slots.items() if slot.delay}
    return _longest(delays) if delays else None


def _longest(delays: dict[str, float]) -> str:
    host = max(delays, key=delays.__getitem__)
    others = f" and {len(delays) - 1:,} more" if len(delays) > 1 else ""
    return f"the {delays[host]:.3g} s delay for {host}{others}"
