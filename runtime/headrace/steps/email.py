"""The step `email`."""

import mimetypes
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, getaddresses, make_msgid
from functools import partial
from ssl import SSLCertVerificationError
from typing import Any
from urllib.parse import unquote, urlsplit

import aiosmtplib
from msgspec.json import format as indented

from headrace.language.json import dumps
from headrace.language.template import Template, TextTemplate
from headrace.spec.steps import email as spec
from headrace.steps.core.base import EachMessage
from headrace.steps.core.connection import Connection
from headrace.steps.core.context import Attachment, Context, Scope
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.core.tls import trust_of

MAX_RECIPIENTS = 100
_TIMEOUT = 30
_QUIT_TIMEOUT = 3
_PORTS = {"smtp": 25, "smtps": 465}
_ADDRESS = re.compile(r"[^\s@<>,;\"()]+@[^\s@<>,;\"()]+")


class _Server(aiosmtplib.SMTP):
    began_data = False  # Until then, the server cannot have the mail.

    async def data(self, *args: Any, **kwargs: Any) -> aiosmtplib.SMTPResponse:
        self.began_data = True
        return await super().data(*args, **kwargs)


class _Line:
    """The connection that the mails of one run share."""

    def __init__(self, server_for: Callable[[Connection | None], _Server], context: Context) -> None:
        self._server_for = server_for
        self._server: _Server | None = None
        self._secret: Connection | None = None
        context.cleanup.push_async_callback(self._hang_up)

    async def send(self, mail: EmailMessage, secret: Connection | None) -> list[str]:
        if self._server and self._server.is_connected and secret is self._secret:
            try:
                return await _send(self._server, mail)
            except (StepError, BadMessage):
                # Servers limit a connection's age and its mails, so only a new one's refusal counts.
                if self._server.began_data:
                    raise
        await self._hang_up()
        self._server, self._secret = self._server_for(secret), secret
        return await _send(self._server, mail)

    async def _hang_up(self) -> None:
        if self._server:
            with closing(self._server), suppress(aiosmtplib.SMTPException, OSError):
                await self._server.quit(timeout=_QUIT_TIMEOUT)


class Email(EachMessage[spec.Email]):
    def __init__(self, spec: spec.Email) -> None:
        super().__init__(spec)
        self._to = Template(spec.to)
        self._subject = TextTemplate("Message from {{job.flow}}" if spec.subject is None else spec.subject)
        self._body = None if spec.body is None else TextTemplate(spec.body)

    async def handle(self, message: Any, scope: Scope, context: Context) -> Any:
        recipients = _recipients(self._to.render(message, scope))
        subject = _one_line(self._subject.render(message, scope))
        body = self._body.render(message, scope) if self._body else indented(dumps(message)).decode()
        if context.dry_run:
            context.show({"to": recipients, "subject": subject, "body": body})
            return message
        sender = self.spec.sender or _default_sender(context.connection())
        mail = _compose(sender, recipients, subject, body, context.attachments)
        line = context.local(partial(_Line, self._server, context))
        refused = await context.retry(lambda: line.send(mail, context.connection()))
        if refused:
            raise BadMessage(f"the mail went to the others, but the server refused {', '.join(refused)}")
        return message

    def _server(self, connection: Connection | None) -> _Server:
        values = connection.values if connection else {}
        try:
            url = urlsplit(connection.address(self.spec.url) if connection else self.spec.url or "")
            port = url.port or _PORTS[url.scheme]
        except (ValueError, KeyError):
            port = None
        if not port or url.scheme not in _PORTS or not url.hostname:
            raise StepError.plain("the `url` must be smtp://HOST[:PORT] or smtps://HOST[:PORT]")
        username = values.get("username") or unquote(url.username or "") or None
        return _Server(
            hostname=url.hostname,
            port=port,
            username=username,
            password=(values.get("password") or unquote(url.password or "")) if username else None,
            use_tls=url.scheme == "smtps",
            start_tls=True if url.query == "starttls=required" and url.scheme == "smtp" else None,
            tls_context=trust_of(connection),
            timeout=_TIMEOUT,
        )


def _one_line(text: str) -> str:
    """Text for a header. The library would decode `=?…?=`, which can spell a line break."""
    return " ".join(text.split()).replace("=?", "= ?")


def _default_sender(connection: Connection | None) -> str:
    username = connection.values.get("username", "") if connection else ""
    return username if _ADDRESS.fullmatch(username) else "headrace@localhost"


def _recipients(rendered: list[Any]) -> list[str]:
    """Each entry is one address or a list of them, so a comma in a value cannot add a recipient."""
    entries = [one for entry in rendered for one in (entry if isinstance(entry, list) else [entry])]
    if not 0 < len(entries) <= MAX_RECIPIENTS:
        raise BadMessage(f"a mail needs 1 to {MAX_RECIPIENTS} recipients, not {len(entries)}")
    for entry in entries:
        found = (
            getaddresses([entry])
            if isinstance(entry, str) and entry.isprintable() and "=?" not in entry
            else []
        )
        if len(found) != 1 or not _ADDRESS.fullmatch(found[0][1]):
            raise BadMessage(f"{entry!r} is not one mail address")
    return entries


def _compose(
    sender: str, to: list[str], subject: str, body: str, files: Sequence[Attachment]
) -> EmailMessage:
    mail = EmailMessage(SMTP)
    mail["From"], mail["To"], mail["Subject"] = sender, ", ".join(to), subject
    mail["Date"], mail["Message-ID"] = formatdate(usegmt=True), make_msgid(domain="headrace.invalid")
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(body)
    for file in files:
        maintype, subtype = (mimetypes.guess_type(file.name)[0] or "application/octet-stream").split("/")
        mail.add_attachment(file.content, maintype, subtype, filename=_one_line(file.name))
    return mail


async def _send(server: _Server, mail: EmailMessage) -> list[str]:
    """Gives the recipients that the server refused, if it took the mail for others."""
    connected, server.began_data = server.is_connected, False
    try:
        if not connected:
            await server.connect()
            connected = True
        refused, _ = await server.send_message(mail)
    except (aiosmtplib.SMTPException, OSError) as error:
        server.close()
        raise _failure(error, connected=connected) from None
    if any(reply.code < 500 for reply in refused.values()):
        summary = "the mail server put off some recipients"
        raise Transient(f"{summary}: {', '.join(refused)}", summary=summary, maybe_done=True)
    return list(refused)


def _failure(error: Exception, *, connected: bool) -> Exception:
    if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
        error = min(error.recipients, key=lambda refusal: refusal.code)
    if isinstance(error, aiosmtplib.SMTPResponseException):
        summary = f"the mail server answered {error.code}"
        text = f"{summary} {error.message}"
        if error.code < 500:
            return Transient(text, summary=summary)
        about_the_mail = isinstance(error, aiosmtplib.SMTPRecipientRefused | aiosmtplib.SMTPDataError)
        if about_the_mail and error.code != 530:
            return BadMessage(text, status=error.code)
        return StepError(f"{text}; check the connection's credentials and the `sender`", summary=summary)
    if any(isinstance(one, SSLCertVerificationError) for one in (error, error.__cause__)):
        return StepError.plain("the mail server's certificate is not trusted; give the connection a `ca.crt`")
    if isinstance(error, OSError):
        summary = (
            "the connection to the mail server broke" if connected else "cannot connect to the mail server"
        )
        return Transient(f"{summary} ({error})", summary=summary, maybe_done=connected)
    return StepError(f"cannot use the mail server: {error}", summary="cannot use the mail server")
