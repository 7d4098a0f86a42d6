"""One batch writer in front of SQLite and MySQL."""
