"""Holds the requests that wait to be downloaded."""

from twscrape.scheduler.dupefilter import BaseDupeFilter, RFPDupeFilter
from twscrape.scheduler.scheduler import BaseScheduler, Scheduler

__all__ = ["BaseDupeFilter", "BaseScheduler", "RFPDupeFilter", "Scheduler"]
