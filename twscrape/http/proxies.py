"""A request's proxy, as ``HttpProxyMiddleware`` notes it."""

from twscrape.http.request import Request


def forget_environment_proxy(request: Request) -> None:
    """Leaves the environment to choose again. A proxy that the spider gave is kept."""
    chosen = request.meta.pop("_scheme_proxy", None)
    # Scrapy's middleware, and requests that 0.1.0 stored, have True in place of the proxy.
    if chosen is True or (chosen and chosen == request.meta.get("proxy")):
        request.meta.pop("proxy", None)
        request.meta.pop("_auth_proxy", None)
        request.headers.pop(b"Proxy-Authorization", None)
