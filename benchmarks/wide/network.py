"""HTTP against a receiver in another process, and mail against a server in this one."""

import asyncio
import json
import smtplib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import EmailMessage
from functools import partial
from operator import itemgetter
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import aiohttp

from benchmarks.wide.case import Case, Task, chain
from benchmarks.wide.rows import OUT, WRITE, Row, orders, read, take_output
from hack.process import Process, free_port, listens
from tests.support.smtp import MailServer

_RECEIVER = Path(__file__).with_name("receiver.py")


@contextmanager
def _receiver() -> Iterator[str]:
    port = free_port()
    command = [sys.executable, "-P", _RECEIVER, str(port)]
    with Process(command, Path("receiver.log").resolve(), ready=lambda: listens(port)):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def _posting(concurrency: int, count: int) -> Iterator[Task]:
    async def post(session: aiohttp.ClientSession, rows: Iterator[Row]) -> None:
        for row in rows:
            async with session.post(f"{url}/orders/{row['id']}", json=row) as reply:
                await reply.read()

    async def plain() -> None:
        rows = read(path)
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            await asyncio.gather(*(post(session, rows) for _ in range(concurrency)))

    def collect() -> list[Row]:
        with urlopen(f"{url}/kept") as reply:
            return sorted(json.load(reply), key=itemgetter("id"))

    path = orders(count)
    with _receiver() as url:
        http = {"url": url + "/orders/{{message.id}}", "concurrency": concurrency}
        yield Task(chain(readFile={"path": str(path)}, http=http), plain, collect)


@contextmanager
def _paging(count: int) -> Iterator[Task]:
    async def plain() -> None:
        page = {"next": first}
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            with OUT.open("w") as file:
                while page["next"]:
                    async with session.get(page["next"]) as reply:
                        page = await reply.json()
                    file.writelines(json.dumps(item) + "\n" for item in page["items"])

    with _receiver() as url:
        first = f"{url}/pages/{count}"
        pages = {"url": first, "items": "response.body.items", "next": "response.body.next"}
        yield Task(chain(readHttp=pages, writeFile=WRITE), plain, take_output)


@contextmanager
def _mailing(count: int) -> Iterator[Task]:
    async def plain() -> None:
        with smtplib.SMTP(urlsplit(server.url).netloc, local_hostname="localhost") as connection:
            for row in read(path):
                mail = EmailMessage()
                mail["From"], mail["To"], mail["Subject"] = sender, recipient, f"Order {row['id']}"
                mail.set_content(f"Thank you, {row['customer']}.")
                connection.send_message(mail)

    def collect() -> list[tuple[str, str]]:
        mails, server.mails = server.mails, []
        return [(mail["Subject"], mail.get_content()) for mail in mails]

    path, sender, recipient = orders(count), "shop@example.com", "buyer@example.com"
    with MailServer() as server:
        text = {"subject": "Order {{message.id}}", "body": "Thank you, {{message.customer}}."}
        email = {"url": server.url, "sender": sender, "to": [recipient], **text}
        yield Task(chain(readFile={"path": str(path)}, email=email), plain, collect)


CASES = [
    Case("http", "aiohttp", 500, partial(_posting, 1)),
    Case("http-50", "aiohttp", 500, partial(_posting, 50)),
    Case("read-http", "aiohttp", 10_000, _paging),
    Case("email", "smtplib", 30, _mailing),
]
