"""The frontier of a resumable job: a SQLite file in ``JOBDIR``."""
