"""A mail server that keeps what it is sent."""

from email import message_from_bytes, policy
from email.message import EmailMessage

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from hack.process import free_port


class MailServer:
    """Use it with `with`. It runs in a thread, so plain and async tests can both have one.

    `options` go to aiosmtpd: `ssl_context` for smtps, `tls_context` for STARTTLS.
    """

    def __init__(self, login: tuple[str, str] | None = None, **options):
        port = free_port()
        self.url = f"{'smtps' if 'ssl_context' in options else 'smtp'}://127.0.0.1:{port}"
        self.mails: list[EmailMessage] = []
        self.recipients: list[list[str]] = []  # of each mail's envelope
        self.refusals: dict[str, list[str]] = {}  # by address: the replies to its next RCPT commands
        self.hang_ups = 0  # how many of the next mails are kept but never confirmed
        self.logins = 0  # how often it was sent a password
        self._login = login
        if login:
            options |= {"authenticator": self._authenticate, "auth_require_tls": False}
        self._controller = Controller(self, "127.0.0.1", port, ready_timeout=60, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def _authenticate(self, server, session, envelope, mechanism, given):
        self.logins += 1
        return AuthResult(
            success=(given.login.decode(), given.password.decode()) == self._login, handled=False
        )

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._login and not session.authenticated:
            return "530 Authentication required"
        if self.refusals.get(address):
            return self.refusals[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.recipients.append(envelope.rcpt_tos)
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        if self.hang_ups:
            self.hang_ups -= 1
            server.transport.abort()
        return "250 OK"
