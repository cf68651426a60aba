"""Makes a mail of each message, and sends it."""

import mimetypes
from collections.abc import Sequence
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from typing import Any

from msgspec.json import format as indented

from headrace.language.json import dumps
from headrace.language.template import Template, TextTemplate
from headrace.spec.steps import email as spec
from headrace.steps.core.base import EachMessage
from headrace.steps.core.connection import Connection
from headrace.steps.core.context import Attachment, Context, Scope
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.email import address
from headrace.steps.email.smtp import Envelope, Session

_DEFAULT_SENDER = Address(username="headrace", domain="localhost")
# Content is encoded as ASCII, which every server takes.
_POLICY = SMTP.clone(cte_type="7bit")


class Email(EachMessage[spec.Email]):
    def __init__(self, spec: spec.Email) -> None:
        super().__init__(spec)
        self._to = Template(spec.to)
        self._subject = TextTemplate("Message from {{job.flow}}" if spec.subject is None else spec.subject)
        self._body = None if spec.body is None else TextTemplate(spec.body)

    async def handle(self, message: Any, scope: Scope, context: Context) -> Any:
        to = address.recipients(self._to.render(message, scope))
        subject = _one_line(self._subject.render(message, scope))
        body = self._body.render(message, scope) if self._body else indented(dumps(message)).decode()
        if context.dry_run:
            context.show({"to": list(map(str, to)), "subject": subject, "body": body})
            return message
        sender = self._sender(context.connection())
        mail = _compose(sender, to, subject, body, context.attachments)
        await self._deliver(Envelope(sender.addr_spec, [one.addr_spec for one in to], mail), context)
        return message

    def _sender(self, connection: Connection | None) -> Address:
        if self.spec.sender is None:
            return address.parse(connection and connection.values.get("username")) or _DEFAULT_SENDER
        if (sender := address.parse(self.spec.sender)) is None:
            raise StepError.plain("the `sender` is not one mail address; write it as Shop <shop@example.com>")
        return sender

    async def _deliver(self, envelope: Envelope, context: Context) -> None:
        """A retry goes only to the recipients that were deferred, as the others have the mail."""
        session = context.local(lambda: Session(self.spec.url, context))
        refused: list[str] = []

        async def attempt() -> None:
            nonlocal envelope
            refusals = await session.send(envelope, context.connection())
            refused.extend(recipient for recipient, reply in refusals.items() if reply.code >= 500)
            if deferred := [recipient for recipient, reply in refusals.items() if reply.code < 500]:
                envelope = envelope._replace(recipients=deferred)
                summary = "the mail server deferred some recipients"
                raise Transient(f"{summary}: {', '.join(deferred)}", summary=summary)

        await context.retry(attempt)
        if refused:
            raise BadMessage(f"the mail went to the others, but the server refused {', '.join(refused)}")


def _one_line(text: str) -> str:
    """Text for a header. The library would decode `=?…?=`, which can spell a line break."""
    return " ".join(text.split()).replace("=?", "= ?")


def _compose(
    sender: Address, to: list[Address], subject: str, body: str, files: Sequence[Attachment]
) -> EmailMessage:
    mail = EmailMessage(_POLICY)
    mail["From"], mail["To"], mail["Subject"] = sender, to, subject
    mail["Date"], mail["Message-ID"] = formatdate(usegmt=True), make_msgid(domain="headrace.invalid")
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(body)
    for file in files:
        maintype, subtype = (mimetypes.guess_type(file.name)[0] or "application/octet-stream").split("/")
        mail.add_attachment(file.content, maintype, subtype, filename=_one_line(file.name))
    return mail
