"""One batch writer in front of SQLite, MySQL, PostgreSQL and users' own stores."""
