"""Each test names a private part of a library that twscrape uses, so that an upgrade which changes it fails here."""

import asyncio
import inspect
import subprocess
import sys
import threading

from twisted.internet.defer import succeed
from twisted.web import client

from twscrape import exceptions
from twscrape.base import private_api
from twscrape.base.awaiting import has_value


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


def test_sys_still_has_current_frames():
    assert private_api.current_frame(threading.get_ident()).f_back is inspect.currentframe()
