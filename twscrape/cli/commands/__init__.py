"""The built-in commands. Each module here is one, under its own name, and defines ``Command``."""
