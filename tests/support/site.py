import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Site:
    """A keep-alive server on loopback, in a thread.

    ``pages`` maps a path, with or without its query, to a body, to ``(status, headers, body)``, or to a function
    that takes the request and returns either. Other paths come from ``directory``, if given. ``requests`` holds
    what arrived, each with ``method``, ``path``, ``headers`` and ``body``.
    """

    def __init__(self, pages=None, directory=None):
        self.pages, self.directory, self.requests = dict(pages or {}), directory, []
        self._server = _Server(("127.0.0.1", 0), partial(_Handler, self))
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def url(self, path="/"):
        return f"http://127.0.0.1:{self.port}{path}"

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Request:
    def __init__(self, method, path, headers, body):
        self.method, self.path, self.headers, self.body = method, path, headers, body


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, site, *args):
        self.site = site
        super().__init__(*args, directory=site.directory)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = _Request(self.command, self.path, self.headers, body)
        self.site.requests.append(request)
        page = self.site.pages.get(self.path, self.site.pages.get(self.path.partition("?")[0]))
        if page is None and self.site.directory:
            return super().do_GET()
        page = page(request) if callable(page) else page
        self._answer(*(page if isinstance(page, tuple) else (404, {}, "") if page is None else (200, {}, page)))
        return None

    do_POST = do_PUT = do_DELETE = do_HEAD = do_GET

    def _answer(self, status, headers, body):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body), **headers}.items():
            for each in value if isinstance(value, list) else [value]:
                self.send_header(name, each)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
