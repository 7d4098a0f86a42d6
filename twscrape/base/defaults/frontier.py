"""Defaults for the scheduler, the duplicate filter, and jobs that are resumable or shared."""

SCHEDULER = "twscrape.scheduler.Scheduler"
SCHEDULER_DEBUG = False
SCHEDULER_MEMORY_QUEUE = "twscrape.scheduler.queues.LifoMemoryQueue"
SCHEDULER_START_MEMORY_QUEUE = "twscrape.scheduler.queues.FifoMemoryQueue"
# Never imported: a job takes only the order, Fifo or Lifo, from these names.
SCHEDULER_DISK_QUEUE = "scrapy.squeues.PickleLifoDiskQueue"
SCHEDULER_START_DISK_QUEUE = "scrapy.squeues.PickleFifoDiskQueue"

DUPEFILTER_CLASS = "twscrape.scheduler.RFPDupeFilter"
DUPEFILTER_DEBUG = False

FAILED_PAGES = None

JOBDIR = None
JOBDIR_RENEW = False
STORABLE_TYPES: list[object] = []
CHECKPOINT_INTERVAL = 1.0

FRONTIER_URL = None
FRONTIER_NAME = None
FRONTIER_LEASE = 15.0
FRONTIER_CONNECT_TIMEOUT = 10.0
FRONTIER_OUTAGE_TIMEOUT = 600.0
FRONTIER_STALL_TIMEOUT = 600.0
