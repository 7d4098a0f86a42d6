"""``emulator.py s3|gcs|ftp FOLDER`` serves on loopback, prints its port, and ends when its input is closed."""

import logging
import os
import sys
import threading
from functools import partial
from http.server import ThreadingHTTPServer

FTP_PASSWORD = "hush/@hush"


def s3(folder):
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    server = make_server("127.0.0.1", 0, create_backend_app("s3"), threaded=True)
    return server, server.server_port


def gcs(folder):
    from gcp_storage_emulator.server import RequestHandler
    from gcp_storage_emulator.storage import Storage

    class OneAtATime(ThreadingHTTPServer):
        request_queue_size = 64
        process_request = ThreadingHTTPServer.process_request_thread

    server = OneAtATime(("127.0.0.1", 0), partial(RequestHandler, Storage(use_memory_fs=True)))
    return server, server.server_port


def ftp(folder):
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.servers import FTPServer

    FTPHandler.authorizer, FTPHandler.auth_failed_timeout = DummyAuthorizer(), 0.001
    FTPHandler.authorizer.add_user("crawler", FTP_PASSWORD, folder, perm="elradfmw")
    FTPHandler.authorizer.add_user("no-renaming", FTP_PASSWORD, folder, perm="elradmw")
    FTPHandler.authorizer.add_user("reader", FTP_PASSWORD, folder, perm="elr")
    server = FTPServer(("127.0.0.1", 0), FTPHandler)
    return server, server.address[1]


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    server, port = globals()[sys.argv[1]](sys.argv[2])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(port, flush=True)
    sys.stdin.read()
    os._exit(0)
