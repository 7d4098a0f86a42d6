"""Notices a host in trouble, and waits for it."""
