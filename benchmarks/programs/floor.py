"""A workload in a bare Twisted protocol, with no framework. Usage: floor.py WORKLOAD SITE SIZE FEED."""

import sys

import httptools
import work
from twisted.internet import protocol, reactor

workload, site, size, feed = sys.argv[1:]
waiting = list(work.urls(workload, site, size))
store = work.Store(feed)
idle = []


class Client(protocol.Protocol):
    def connectionMade(self):
        self.parser = httptools.HttpResponseParser(self)
        self.take_turn()

    def take_turn(self):
        idle.append(self)
        while idle and waiting:
            idle.pop().fetch(waiting.pop())
        if len(idle) == work.CONCURRENCY:
            store.file.close()
            stopwatch.report()
            reactor.stop()

    def fetch(self, url):
        self.url, self.body = url, b""
        self.transport.write(f"GET {url[len(site) :]} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())

    def dataReceived(self, data):
        self.parser.feed_data(data)

    def on_body(self, data):
        self.body += data

    def on_message_complete(self):
        waiting.extend(store.scrape(workload, self.url, self.body))
        self.take_turn()


stopwatch = work.Stopwatch()
for _ in range(work.CONCURRENCY):
    reactor.connectTCP("127.0.0.1", int(site.rpartition(":")[2]), protocol.ClientFactory.forProtocol(Client))
reactor.run()
