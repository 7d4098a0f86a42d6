import base64
import email
import email.policy
import io
import logging
import socket
import ssl
from contextlib import ExitStack

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography.hazmat.primitives import serialization
from pytest_twisted import ensureDeferred

from tests.cli.conftest import folder, forkserver  # noqa: F401
from tests.docs.pages import blocks
from tests.downloader.certificates import Identity
from twscrape.extensions.mail import MailSender

PASSWORD = "made-up/hush"


class Inbox(Controller):
    """A real SMTP server, which keeps what it is sent."""

    def __init__(self, password, **options):
        self.password, self.logins, self.envelopes = password, [], []
        self._listener = socket.create_server(("127.0.0.1", 0))
        super().__init__(
            self,
            *self._listener.getsockname(),
            ready_timeout=60,
            server_hostname="inbox",
            authenticator=self._check,
            **options,
        )

    def _create_server(self):
        return self.loop.create_server(self._factory_invoker, sock=self._listener, ssl=self.ssl_context)

    def _check(self, server, session, envelope, mechanism, login):
        is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.logins.append((login.login.decode(), is_encrypted))
        if login.password.decode() == self.password:
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=f"535 {login.password.decode()} is wrong")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"

    @property
    def messages(self):
        return [email.message_from_bytes(each.content, policy=email.policy.default) for each in self.envelopes]

    def sender(self, **options):
        return MailSender("127.0.0.1", "Bot <bot@shop.test>", smtpport=self.port, **options)


@pytest.fixture
def inbox(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mail.log"), "disabled", True)  # The server's own.
    keys = tmp_path_factory.mktemp("keys")

    def start(tls=None, password=PASSWORD, host="127.0.0.1"):
        identity = Identity("inbox", [host])
        key = identity.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (keys / "both.pem").write_bytes(identity.pem + key)
        monkeypatch.setenv("SSL_CERT_FILE", str(keys / "both.pem"))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(keys / "both.pem")
        options = {None: {}, "starttls": {"tls_context": context}, "ssl": {"ssl_context": context}}[tls]
        server = Inbox(password, auth_require_tls=False, **options)
        server.start()
        stack.callback(server.stop)
        return server

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("tls", "options", "password"),
    [("starttls", {"smtptls": True}, PASSWORD), ("starttls", {}, "gehëim"), ("ssl", {"smtpssl": True}, PASSWORD)],
)
@ensureDeferred
async def test_a_whole_message_arrives_over_tls(inbox, caplog, tls, options, password):
    server, body = inbox(tls, password), "Café\n.\n" + "long " * 500
    caplog.set_level(logging.DEBUG, "twscrape")
    await server.sender(smtpuser="bot", smtppass=password, **options).send(
        ["Zoë <zoe@shop.test>"],
        "Prix: 5 €\r\nBcc: spy@shop.test",
        body,
        cc="al@shop.test, bo@shop.test",
        attachs=[("bücher.bin", "application/octet-stream", io.BytesIO(bytes(range(256))))],
    )
    (envelope,), (message,) = server.envelopes, server.messages
    assert (envelope.mail_from, envelope.rcpt_tos) == ("bot@shop.test", [f"{n}@shop.test" for n in ("zoe", "al", "bo")])
    assert (message["To"], message["Subject"]) == ("Zoë <zoe@shop.test>", "Prix: 5 € Bcc: spy@shop.test")
    (attached,) = message.iter_attachments()
    assert (attached.get_filename(), attached.get_content()) == ("bücher.bin", bytes(range(256)))
    assert (message.get_body().get_content(), server.logins) == (body, [("bot", True)])
    assert "Mail sent OK" in caplog.text
    assert password not in caplog.text


@pytest.mark.parametrize(
    ("server_options", "options", "cause"),
    [
        ({}, {"smtptls": True}, "STARTTLS extension not supported"),
        ({"tls": "starttls", "host": "other.test"}, {}, "CERTIFICATE_VERIFY_FAILED"),
        ({"tls": "ssl", "host": "other.test"}, {"smtpssl": True}, "CERTIFICATE_VERIFY_FAILED"),
    ],
)
@ensureDeferred
async def test_the_password_is_not_sent_to_a_server_in_doubt(inbox, caplog, server_options, options, cause):
    server = inbox(**server_options)
    with pytest.raises(OSError, match=cause):
        await server.sender(smtpuser="bot", smtppass=PASSWORD, **options).send("al@shop.test", "Hi", "Hello")
    assert (server.logins, server.envelopes, "Unable to send mail" in caplog.text) == ([], [], True)


@ensureDeferred
async def test_a_refused_recipient_is_an_error_and_a_relays_own_certificate_is_none(inbox):
    server = inbox("starttls", host="other.test")
    with pytest.raises(OSError, match=r"refused .*nobody@shop\.test.*No such user"):
        await server.sender().send(["al@shop.test", "nobody@shop.test"], "Hi", "<b>Hello</b>", mimetype="text/html")
    assert [each.rcpt_tos for each in server.envelopes] == [["al@shop.test"]]
    assert server.messages[0].get_content_type() == "text/html"


def test_debug_mode_only_shows_the_message():
    seen = {}
    assert MailSender(debug=True).send("al@shop.test", "Hi", "Hello", _callback=lambda **kw: seen.update(kw)) is None
    assert (seen["to"], seen["msg"]["To"], seen["msg"].get_payload()) == (["al@shop.test"], "al@shop.test", "Hello")
    with pytest.raises(ValueError, match="no recipient"):
        MailSender(debug=True).send([], "Hi", "Hello")


@pytest.fixture
def crawl_with(folder, inbox):  # noqa: F811
    """Crawls with the manual's settings, aimed at our server."""

    def crawl(*options, password=PASSWORD, closed="pass"):
        server = inbox("starttls")
        folder.write("scrapy.cfg", "[settings]\ndefault = mine")
        folder.write("mine.py", blocks("docs/mail.md", "python")[0])
        spider = "class S(scrapy.Spider):\n name = 's'\n start_urls = ['data:,']\n parse = lambda *a: {'a': 1}"
        folder.write("s.py", f"import scrapy, scrapy.mail\n{spider}\n def closed(self, reason): {closed}")
        variables = {"SMTP_PASSWORD": password, "SSL_CERT_FILE": ssl.get_default_verify_paths().cafile}
        here = ("-s", "MAIL_HOST=127.0.0.1", "-s", f"MAIL_PORT={server.port}")
        result = folder.run("runspider", "s.py", *here, *options, env=variables)
        assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr
        assert password not in result.stderr
        assert base64.b64encode(password.encode()).decode() not in result.stderr
        return server, result.stderr

    return crawl


def test_the_stats_and_a_mail_that_nobody_waits_for_are_sent_before_the_process_ends(crawl_with):
    closed = "scrapy.mail.MailSender.from_crawler(self.crawler).send('al@shop.test', 'Done', reason)"
    server, _ = crawl_with(closed=closed)
    bodies = {message["Subject"]: " ".join(message.get_content().split()) for message in server.messages}
    assert bodies["Done"] == "finished"
    assert "item_scraped_count : 1" in bodies["Scrapy stats for: s"]
    assert "finish_reason : finished" in bodies["Scrapy stats for: s"]


def test_a_wrong_password_is_logged_once_and_not_shown_although_the_server_quotes_it(crawl_with):
    server, log = crawl_with(password="made-up/wrong")
    assert (server.envelopes, log.count("Unable to send mail"), "*** is wrong" in log) == ([], 1, True)


def test_running_out_of_memory_is_reported(crawl_with):
    server, _ = crawl_with("-sSTATSMAILER_RCPTS=", "-sMEMUSAGE_LIMIT_MB=1", "-sMEMUSAGE_NOTIFY_MAIL=al@shop.test")
    (message,) = server.messages
    assert "terminated: memory usage exceeded 1MiB" in message["Subject"]
