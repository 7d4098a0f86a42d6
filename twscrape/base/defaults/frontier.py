"""Defaults for the scheduler and the duplicate filter."""

SCHEDULER = "twscrape.scheduler.Scheduler"
SCHEDULER_DEBUG = False
SCHEDULER_MEMORY_QUEUE = "twscrape.scheduler.queues.LifoMemoryQueue"
SCHEDULER_START_MEMORY_QUEUE = "twscrape.scheduler.queues.FifoMemoryQueue"

DUPEFILTER_CLASS = "twscrape.scheduler.RFPDupeFilter"
DUPEFILTER_DEBUG = False

JOBDIR = None
