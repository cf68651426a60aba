"""The connection to a mail server, and what its replies mean for a run."""

from contextlib import closing, suppress
from email.message import EmailMessage
from ipaddress import ip_address
from ssl import SSLCertVerificationError
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import aiosmtplib

from headrace.steps.core.connection import Connection
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.core.tls import trust_of

_TIMEOUT = 30
_QUIT_TIMEOUT = 3
_PORTS = {"smtp": 25, "smtps": 465}
_STARTTLS = {"required": True, "optional": None}  # as aiosmtplib's `start_tls`
_AUTHENTICATION_REQUIRED, _TOO_LARGE = 530, 552

Refusals = dict[str, aiosmtplib.SMTPResponse]  # by recipient


class Envelope(NamedTuple):
    sender: str
    recipients: list[str]
    mail: EmailMessage


class _Client(aiosmtplib.SMTP):
    began_data = False  # Until then, the server cannot have the mail.

    async def data(self, *args: Any, **kwargs: Any) -> aiosmtplib.SMTPResponse:
        self.began_data = True
        return await super().data(*args, **kwargs)


class Session:
    """The connection that the mails of one run share."""

    def __init__(self, url: str | None, context: Context) -> None:
        self._url = url
        self._client: _Client | None = None
        self._connection: Connection | None = None
        context.cleanup.push_async_callback(self._close)

    async def send(self, envelope: Envelope, connection: Connection | None) -> Refusals:
        """Returns the recipients that the server did not take, if it took the mail for others."""
        if self._client and self._client.is_connected and connection is self._connection:
            try:
                return await _send(self._client, envelope)
            except (StepError, BadMessage):
                # A server may limit a connection's age or its number of mails, so try a new one.
                if self._client.began_data:
                    raise
        await self._close()
        self._client, self._connection = _client(self._url, connection), connection
        return await _send(self._client, envelope)

    async def _close(self) -> None:
        if self._client:
            with closing(self._client), suppress(aiosmtplib.SMTPException, OSError):
                await self._client.quit(timeout=_QUIT_TIMEOUT)


def _client(written: str | None, connection: Connection | None) -> _Client:
    values = connection.values if connection else {}
    try:
        url = urlsplit(connection.address(written) if connection else written or "")
        port = url.port or _PORTS[url.scheme]
    except (ValueError, KeyError):
        port = None
    if not port or url.scheme not in _PORTS or not url.hostname:
        raise StepError.plain("the `url` must be smtp://HOST[:PORT] or smtps://HOST[:PORT]")
    username = values.get("username") or unquote(url.username or "") or None
    default = "required" if username and not _is_loopback(url.hostname) else "optional"
    starttls = dict(parse_qsl(url.query)).get("starttls", default)
    if starttls not in _STARTTLS:
        raise StepError.plain("`starttls` in the `url` must be `required` or `optional`")
    return _Client(
        hostname=url.hostname,
        port=port,
        username=username,
        password=(values.get("password") or unquote(url.password or "")) if username else None,
        use_tls=url.scheme == "smtps",
        start_tls=_STARTTLS[starttls] if url.scheme == "smtp" else None,
        tls_context=trust_of(connection),
        timeout=_TIMEOUT,
    )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _send(client: _Client, envelope: Envelope) -> Refusals:
    connected, client.began_data = client.is_connected, False
    try:
        if not connected:
            await client.connect()
            connected = True
        refusals, _ = await client.send_message(
            envelope.mail, sender=envelope.sender, recipients=envelope.recipients
        )
    except (aiosmtplib.SMTPException, OSError) as error:
        client.close()
        if connected and isinstance(error, aiosmtplib.SMTPNotSupported) and envelope.sender.isascii():
            names = ", ".join(address for address in envelope.recipients if not address.isascii())
            raise BadMessage(f"the mail server lacks SMTPUTF8, and so cannot send to {names}") from None
        raise _failure(error, connected=connected, maybe_sent=client.began_data) from None
    return refusals


def _failure(error: Exception, *, connected: bool, maybe_sent: bool) -> Exception:
    if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
        error = min(error.recipients, key=lambda refusal: refusal.code)
    if isinstance(error, aiosmtplib.SMTPResponseException):
        summary = f"the mail server answered {error.code}"
        text = f"{summary} {error.message}"
        if error.code < 500:
            return Transient(text, summary=summary)
        about_the_mail = isinstance(error, aiosmtplib.SMTPRecipientRefused | aiosmtplib.SMTPDataError)
        if error.code == _TOO_LARGE or (about_the_mail and error.code != _AUTHENTICATION_REQUIRED):
            return BadMessage(text, status=error.code)
        return StepError(f"{text}; check the connection's credentials and the `sender`", summary=summary)
    if any(isinstance(one, SSLCertVerificationError) for one in (error, error.__cause__)):
        return StepError.plain("the mail server's certificate is not trusted; give the connection a `ca.crt`")
    if isinstance(error, OSError):
        summary = (
            "the connection to the mail server broke" if connected else "cannot connect to the mail server"
        )
        return Transient(f"{summary} ({error})", summary=summary, maybe_done=maybe_sent)
    if "STARTTLS" in str(error):  # aiosmtplib has no class for this.
        return StepError.plain(
            "the mail server does not offer STARTTLS; use smtps://, or end the `url` with "
            "?starttls=optional to send the mail and any password in the clear"
        )
    return StepError(f"cannot use the mail server: {error}", summary="cannot use the mail server")
