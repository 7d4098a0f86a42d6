"""Hands one message to an SMTP server. Blocking."""

import smtplib
import socket
import ssl
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import dataclass, field

from twscrape.remote.common import RemoteError

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class SmtpServer:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    needs_starttls: bool
    is_tls_from_start: bool

    def deliver(self, sender: str, recipients: list[str], message: bytes) -> None:
        """Raises ``RemoteError`` unless the server has taken it for every recipient."""
        try:
            with closing(self._connect()) as smtp:
                self._secure(smtp)
                self._log_in(smtp)
                refused = smtp.sendmail(sender, recipients, message)
                with suppress(OSError):  # The message is already on its way.
                    smtp.quit()
        except (OSError, ValueError) as error:
            problem = f"{type(error).__name__}: {error}"
        else:
            problem = f"the server refused {refused}, and took the other recipients" if refused else ""
        # Raised out here, so that it is not chained to an error that quotes the login.
        if problem:
            raise RemoteError(f"{self.host}:{self.port}: {self._without_password(problem)}")

    def _connect(self) -> smtplib.SMTP:
        name = socket.gethostname()  # Left to itself, smtplib asks the DNS for it.
        if self.is_tls_from_start:
            context = ssl.create_default_context()
            return smtplib.SMTP_SSL(self.host, self.port, name, timeout=TIMEOUT_SECONDS, context=context)
        return smtplib.SMTP(self.host, self.port, name, TIMEOUT_SECONDS)

    def _secure(self, smtp: smtplib.SMTP) -> None:
        smtp.ehlo_or_helo_if_needed()
        if self.is_tls_from_start or not (self.needs_starttls or smtp.has_extn("starttls")):
            return
        context = ssl.create_default_context()
        if not self.needs_starttls and not self.user:
            # Plain text would have done, and a local relay's certificate is usually its own.
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        smtp.starttls(context=context)
        smtp.ehlo()

    def _log_in(self, smtp: smtplib.SMTP) -> None:
        if not self.user:
            return
        if (self.user + self.password).isascii():
            smtp.login(self.user, self.password)
            return
        code, reply = smtp.docmd("AUTH", f"PLAIN {self._plain_login()}")  # smtplib's takes only ASCII.
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, reply)

    def _plain_login(self) -> str:
        return b64encode(f"\0{self.user}\0{self.password}".encode()).decode()

    def _without_password(self, text: str) -> str:
        """A server may quote what it refuses, and smtplib shows a reply as bytes."""
        raw = self.password.encode()
        for form in (self._plain_login(), b64encode(raw).decode(), repr(raw)[2:-1], self.password) if raw else ():
            text = text.replace(form, "***")
        return text
