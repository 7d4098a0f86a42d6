"""FTP, through the standard library. Each piece of work has a connection of its own."""

import ftplib
import hashlib
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timezone
from pathlib import PurePosixPath
from typing import IO

from twscrape.exceptions import ConfigurationError
from twscrape.remote.common import reporting

DEFAULT_PORT = ftplib.FTP_PORT


@contextmanager
def logged_in(host: str, port: int, user: str, password: str, is_active: bool, timeout: float) -> Iterator[ftplib.FTP]:
    """Raises ConfigurationError for a wrong login, and RemoteError for any other fault, also in its block."""
    with reporting(password), closing(ftplib.FTP(timeout=timeout)) as session:
        session.connect(host, port)
        try:
            session.login(user, password)
        except ftplib.error_perm as error:
            raise ConfigurationError(f"The FTP server refuses the login of {user!r} ({error!s:.3})") from None
        session.set_pasv(not is_active)
        session.voidcmd("TYPE I")
        yield session


def replace(session: ftplib.FTP, path: str, file: IO[bytes]) -> None:
    """A broken upload leaves the old file, unless the server allows no renaming."""
    name = _enter_folder(session, path)
    draft = f"{uuid.uuid4().hex}.part"
    try:
        _send(session, f"STOR {draft}", file)
    except ftplib.all_errors:
        _discard(session, draft)
        raise
    try:
        session.rename(draft, name)
    except ftplib.error_perm:
        _discard(session, draft)
        _send(session, f"STOR {name}", file)


def append(session: ftplib.FTP, path: str, file: IO[bytes], start: int) -> None:
    _send(session, f"APPE {_enter_folder(session, path)}", file, start)


def size_of(session: ftplib.FTP, path: str) -> int:
    """Zero if the file is missing, or the server does not say."""
    try:
        return session.size(path) or 0
    except ftplib.error_perm:
        return 0


def stat(session: ftplib.FTP, path: str) -> dict[str, object]:
    """The file's ``last_modified`` and ``checksum``, or nothing if it cannot be read."""
    digest = hashlib.md5(usedforsecurity=False)
    try:
        stamp = session.voidcmd(f"MDTM {path}").split()[1][:14]
        session.retrbinary(f"RETR {path}", digest.update)
    except ftplib.error_perm:
        return {}
    modified = datetime.strptime(stamp, "%Y%m%d%H%M%S").replace(tzinfo=timezone.utc)
    return {"last_modified": modified.timestamp(), "checksum": digest.hexdigest()}


def _discard(session: ftplib.FTP, name: str) -> None:
    with suppress(*ftplib.all_errors):
        session.delete(name)


def _send(session: ftplib.FTP, command: str, file: IO[bytes], start: int = 0) -> None:
    file.seek(start)
    session.storbinary(command, file, blocksize=1 << 16)


def _enter_folder(session: ftplib.FTP, path: str) -> str:
    """Makes the file's folder if need be, and returns the file's name."""
    target = PurePosixPath(path)
    try:
        session.cwd(str(target.parent))
    except ftplib.error_perm:
        for folder in reversed(target.parents):
            with suppress(ftplib.error_perm):  # It is there already.
                session.mkd(str(folder))
        session.cwd(str(target.parent))
    return target.name
