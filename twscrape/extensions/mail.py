"""Sends mail without holding up the crawl."""

import logging
from collections.abc import Callable, Iterable, Sequence
from email import encoders, policy
from email.message import Message
from email.mime.base import MIMEBase
from email.mime.multipart import MIMEMultipart
from email.utils import formatdate, getaddresses, make_msgid, parseaddr
from typing import IO, Any

from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThread
from twisted.python.failure import Failure
from typing_extensions import Self

from twscrape.base.protocols import Crawler
from twscrape.base.settings import BaseSettings
from twscrape.base.text import to_bytes, to_unicode
from twscrape.remote.smtp import SmtpServer

logger = logging.getLogger("twscrape.mail")

Attachment = tuple[str, str, IO[Any]]

_LONGEST_LINE = 998  # RFC 5322's


class MailSender:
    """Each message has a connection of its own, in a thread."""

    def __init__(
        self,
        smtphost: str = "localhost",
        mailfrom: str = "scrapy@localhost",
        smtpuser: str | None = None,
        smtppass: str | None = None,
        smtpport: int = 25,
        smtptls: bool = False,
        smtpssl: bool = False,
        debug: bool = False,
    ) -> None:
        self.smtphost, self.smtpport = smtphost, smtpport
        self.smtpuser, self.smtppass = smtpuser, smtppass
        self.smtptls, self.smtpssl = smtptls, smtpssl
        self.mailfrom = mailfrom
        self.debug = debug

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls.from_settings(crawler.settings)

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        texts = {"smtphost": "MAIL_HOST", "mailfrom": "MAIL_FROM", "smtpuser": "MAIL_USER", "smtppass": "MAIL_PASS"}
        options = {argument: settings[name] for argument, name in texts.items()}
        options.update(smtptls=settings.getbool("MAIL_TLS"), smtpssl=settings.getbool("MAIL_SSL"))
        return cls(smtpport=settings.getint("MAIL_PORT"), **options)

    def send(
        self,
        to: str | Iterable[str],
        subject: str,
        body: str,
        cc: str | Iterable[str] | None = None,
        attachs: Sequence[Attachment] = (),
        mimetype: str = "text/plain",
        charset: str | None = None,
        _callback: Callable[..., object] | None = None,
    ) -> Deferred[None] | None:
        """Fires once the server has the message. An attachment is its name, its type and an open file."""
        to, cc, subject = _listed(to), _listed(cc), " ".join(to_unicode(subject).splitlines())
        recipients = [address for _, address in getaddresses([*to, *cc]) if address]
        if not recipients:
            raise ValueError(f"The mail {subject!r} has no recipient's address")
        message = _with_attachments(_text_part(body, mimetype, charset), attachs)
        self._address(message, to, cc, subject)
        if _callback:
            _callback(to=to, subject=subject, body=body, cc=cc, attach=attachs, msg=message)
        about = f'To={to} Cc={cc} Subject="{subject}" Attachs={len(attachs)}'
        if self.debug:
            logger.debug("Debug mail sent OK: %s", about)
            return None
        sent = self._sendmail(recipients, message.as_bytes())
        return sent.addCallbacks(lambda _: logger.info("Mail sent OK: %s", about), _logged, errbackArgs=(about,))

    def _address(self, message: Message, to: list[str], cc: list[str], subject: str) -> None:
        message["From"], message["To"], message["Subject"] = self.mailfrom, ", ".join(to), subject
        if cc:
            message["Cc"] = ", ".join(cc)
        message["Date"] = formatdate(localtime=True)
        message["Message-ID"] = make_msgid(domain=parseaddr(self.mailfrom)[1].partition("@")[2] or "localhost")

    def _sendmail(self, to_addrs: list[str], msg: bytes) -> Deferred[Any]:
        user, password = (_as_text(each) for each in (self.smtpuser, self.smtppass))
        server = SmtpServer(self.smtphost, int(self.smtpport), user, password, self.smtptls, self.smtpssl)
        return deferToThread(server.deliver, parseaddr(self.mailfrom)[1], to_addrs, msg)


def report_by_mail(mail: MailSender, to: list[str], subject: str, heading: str, stats: dict[str, Any]) -> object:
    """Mails a table of stats. A failure is logged and goes no further."""
    table = "".join(f"{name:<50} : {value}\n" for name, value in stats.items())
    sent = mail.send(to, subject, f"{heading}\n\n{table}")
    return sent.addErrback(lambda _: None) if isinstance(sent, Deferred) else sent


def _listed(addresses: str | Iterable[str] | None) -> list[str]:
    return [addresses] if isinstance(addresses, str) else list(addresses or ())


def _as_text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else "" if value is None else str(value)


def _text_part(body: str | bytes, mimetype: str, charset: str | None) -> Message:
    content = body if isinstance(body, bytes) else body.encode(charset or "utf-8")
    part = _part(mimetype, content)
    part.set_param("charset", charset or "utf-8")
    if content.isascii() and b"\0" not in content and all(len(line) <= _LONGEST_LINE for line in content.splitlines()):
        return part
    encoders.encode_base64(part)
    return part


def _with_attachments(text: Message, attachments: Sequence[Attachment]) -> Message:
    if not attachments:
        return text
    whole = MIMEMultipart(policy=policy.SMTP)
    whole.attach(text)
    for name, mimetype, file in attachments:
        part = _part(mimetype, to_bytes(file.read()))
        encoders.encode_base64(part)
        part.add_header("Content-Disposition", "attachment", filename=name)
        whole.attach(part)
    return whole


def _part(mimetype: str, content: bytes) -> Message:
    main_type, _, subtype = mimetype.partition("/")
    if not subtype:
        raise ValueError(f"A mail's type must look like text/plain, not {mimetype!r}")
    part = MIMEBase(main_type, subtype, policy=policy.SMTP)
    part.set_payload(content)
    return part


def _logged(failure: Failure, about: str) -> Failure:
    logger.error("Unable to send mail: %s- %s", about, failure.value)
    return failure
