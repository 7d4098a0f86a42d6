"""The built-in downloader middlewares, in modules named as Scrapy's are.

Nothing is imported here, so that a middleware which is turned off costs nothing.
"""
