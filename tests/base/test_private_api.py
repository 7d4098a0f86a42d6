"""Each test names a private part of a library that twscrape uses, so that an upgrade which changes it fails here."""

import asyncio
import http.cookiejar
import inspect
import pickle
import subprocess
import sys
import threading

import parsel
from twisted.internet.defer import succeed
from twisted.web import client

from twscrape import exceptions
from twscrape.base import private_api
from twscrape.base.awaiting import has_value
from twscrape.downloader.middlewares.cookiejar import CookieJar, WrappedRequest
from twscrape.http import HtmlResponse, Request, Response


def run(program):
    """In a process of its own, since these change the reactor or the logging of a whole process."""
    source = "from twscrape.base.private_api import *\n" + inspect.cleandoc(program)
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done


def test_twisted_deferred_still_has_runningCallbacks():
    deferred, seen = succeed(1), []
    deferred.addCallback(lambda _: seen.append(has_value(deferred)))
    assert (seen, has_value(deferred)) == ([False], True)


def test_twisted_newclient_still_holds_the_public_response_errors():
    assert issubclass(exceptions.DownloadFailedError, client.ResponseFailed)
    assert issubclass(exceptions.DownloadFailedError, client.ResponseNeverReceived)


def test_twisted_asyncio_reactor_still_has_asyncioEventloop():
    program = """
        import asyncio
        from twisted.internet import asyncioreactor, selectreactor
        loop = asyncio.SelectorEventLoop()
        print(loop_of(asyncioreactor.AsyncioSelectorReactor(loop)) is loop, loop_of(selectreactor.SelectReactor()))
    """
    assert run(program).stdout.split() == ["True", "None"]


def test_twisted_reactor_still_has_stopThreadPool():
    program = """
        from twisted.internet import reactor
        pool = reactor.getThreadPool()
        stop_thread_pool(reactor)
        print(pool.joined, reactor.getThreadPool() is pool)
    """
    assert run(program).stdout.split() == ["True", "False"]


def test_twisted_log_beginner_still_has_temporaryObserver():
    program = """
        from twisted.logger import Logger
        Logger().critical("before")
        stop_printing_critical_events()
        Logger().critical("after")
    """
    assert run(program).stderr.split() == ["before"]


def test_logging_config_still_calls_handle_existing_loggers():
    program = """
        import logging.config
        spared, other = logging.getLogger("spared"), logging.getLogger("other")
        wrap_logger_disabling(lambda disable, names, *rest: disable([n for n in names if n != "spared"], *rest))
        logging.config.dictConfig({"version": 1})
        print(spared.disabled, other.disabled)
    """
    assert run(program).stdout.split() == ["False", "True"]


def test_asyncio_still_has_get_running_loop():
    async def is_found():
        return private_api.running_loop() is asyncio.get_running_loop()

    seen = []
    thread = threading.Thread(target=lambda: seen.extend([private_api.running_loop(), asyncio.run(is_found())]))
    thread.start()
    thread.join()
    assert seen == [None, True]


def test_threading_still_has_register_atexit():
    program = """
        import threading
        ending = threading.Event()
        call_before_joining_threads(ending.set)
        threading.Thread(target=lambda: print(ending.wait(30))).start()
    """
    assert run(program).stdout == "True\n"


def test_sys_still_has_current_frames():
    assert private_api.current_frame(threading.get_ident()).f_back is inspect.currentframe()


def test_twisted_asyncio_reactor_still_has_readOrWrite():
    program = """
        import socket
        from twisted.internet.asyncioreactor import AsyncioSelectorReactor

        class Reader:
            def fileno(self):
                return ours.fileno()

            def doRead(self):
                print(ours.recv(9).decode())
                loop.stop()

        loop, (ours, theirs) = asyncio.new_event_loop(), socket.socketpair()
        skip_log_context(AsyncioSelectorReactor(loop), Reader())
        theirs.send(b"read")
        loop.call_later(10, loop.stop)
        loop.run_forever()
    """
    assert run(program).stdout == "read\n"


def test_parsel_root_still_defaults_to_NOT_SET():
    assert inspect.signature(parsel.Selector).parameters["root"].default is parsel.selector._NOT_SET


def test_parsel_selector_still_has_default_namespaces():
    assert parsel.Selector("<p>").namespaces == parsel.Selector._default_namespaces


def test_parsel_selector_still_keeps_its_query_in_expr():
    page = HtmlResponse("http://a.test/", body=b"<p>a</p>")
    assert repr(page.css("p")[0]) == repr(parsel.Selector(page.text).css("p")[0])


def test_parsel_selector_still_has_no_state_but_expr_huge_tree_and_text():
    theirs = parsel.Selector("<p>")
    state = {name for name in (*parsel.Selector.__slots__, *getattr(theirs, "__dict__", ())) if "__" not in name}
    assert state - {"body"} == {"root", "type", "namespaces", "_expr", "_huge_tree", "_text"}


def jar_with_cookie():
    jar, request = CookieJar(), Request("http://a.test/")
    jar.extract_cookies(Response(request.url, headers={"Set-Cookie": "id=1; Max-Age=999"}), request)
    return jar, request


def test_cookiejar_still_files_its_cookies_by_domain_path_and_name():
    jar, _ = jar_with_cookie()
    assert jar.jar._cookies["a.test"]["/"]["id"].value == "1"


def test_cookiejar_still_keeps_its_policy_in_policy():
    policy = http.cookiejar.DefaultCookiePolicy()
    assert CookieJar(policy).policy is policy


def test_cookie_policy_still_reads_the_time_from_now():
    jar, request = jar_with_cookie()
    (cookie,), policy = jar, jar.policy
    assert policy.return_ok(cookie, WrappedRequest(request))
    policy._now = cookie.expires + 1
    assert not policy.return_ok(cookie, WrappedRequest(request))


def test_cookiejar_still_has_no_lock_but_cookies_lock():
    assert len(pickle.loads(pickle.dumps(jar_with_cookie()[0]))) == 1


def test_cookiejar_still_has_escape_path():
    assert http.cookiejar.escape_path("/a b%2f") == "/a%20b%2F"
