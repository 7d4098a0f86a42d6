"""A request's proxy, as ``HttpProxyMiddleware`` notes it."""

from twscrape.http.request import Request


def forget_environment_proxy(request: Request) -> None:
    """Leaves the environment to choose again. A proxy that the spider gave is kept."""
    if request.meta.pop("_scheme_proxy", None):
        request.meta.pop("proxy", None)
        request.meta.pop("_auth_proxy", None)
        request.headers.pop(b"Proxy-Authorization", None)
