"""The frontier of a crawl that workers share: Redis, and a script that runs in it."""
