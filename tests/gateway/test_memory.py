"""However large or slow the requests, a gateway stays under 256 MiB and goes on serving."""

import asyncio
import gzip
import re
from pathlib import Path

import pytest

from headrace.gateway.bodies import DISK
from tests.support.gateway import running_gateway

pytestmark = pytest.mark.xdist_group("gateway-memory")

GZIP = {"Content-Encoding": "gzip"}
LINES = {"Content-Type": "application/jsonl"}
MESSAGES = "/queues/orders/messages"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("gateway")) as running:
        yield running


def peak_mebibytes(gateway):
    status = Path(f"/proc/{gateway.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10


def as_input(value, times):
    return b'{"input":[' + b",".join([value] * times) + b"]}"


NESTED_MAPS = b'{"":' * 90 + b"1" + b"}" * 90
COSTLY = {
    "lists": ("/flows/f/runs", lambda: as_input(b"[[[[]]]]", 1_860_000), {}, 413),
    "decimals": ("/flows/f/runs", lambda: as_input(b"1.5", 4_000_000), {}, 413),
    "wide text": ("/flows/f/runs", lambda: as_input(f'"😀{"a" * 16_700_000}"'.encode(), 1), {}, 413),
    "endless": (MESSAGES, lambda: b" " * (64 << 20), {}, 413),
    "the costliest input": ("/flows/f/runs", lambda: as_input(b"[" * 90 + b"]" * 90, 5700), {}, 200),
    "the costliest maps": ("/flows/f/runs", lambda: as_input(NESTED_MAPS, 2300), {}, 200),
    "a padded input": ("/flows/f/runs", lambda: as_input(b"[1," + b" " * 100 + b"2]", 150_000), {}, 200),
    "the most lines": (f"{MESSAGES}?checkOnly=true", lambda: b'"%160d"\n' % 1 * 100_000, LINES, 200),
}


@pytest.mark.parametrize("name", COSTLY)
async def test_costly_bodies_at_once(team, name):
    path, make, headers, status = COSTLY[name]
    await team.put_flow("f")
    body = gzip.compress(make(), 1)

    answers = await asyncio.gather(*(team.send("POST", path, body, headers=GZIP | headers) for _ in range(3)))

    assert [answer.status for answer in answers] == [status] * 3, answers[0].json
    assert peak_mebibytes(team.gateway) < 256


async def test_the_largest_request_is_stored(team):
    answer = await team.send("POST", MESSAGES, b'"%160d"\n' % 1 * 100_000, headers=LINES)

    assert answer.json["stored"] == 100_000
    assert peak_mebibytes(team.gateway) < 256


@pytest.mark.parametrize(("count", "size"), [(80, 15 << 20), (400, 3 << 19)])
async def test_stalled_uploads_shut_nobody_out(team, count, size):
    whole = gzip.compress(b" " * size)
    head = (
        f"POST /v1/namespaces/{team.name}{MESSAGES} HTTP/1.1\r\nHost: gateway\r\nContent-Encoding: gzip\r\n"
        f"Authorization: Bearer {team.token()}\r\nContent-Length: {len(whole)}\r\n\r\n"
    )
    port = int(team.gateway.url.rpartition(":")[2])
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(count)]
    for _, writer in connections:
        writer.write(head.encode() + whole[:-8])
    answers = [asyncio.create_task(reader.readline()) for reader, _ in connections]
    try:
        for _, answer in zip(range(count - DISK // size), asyncio.as_completed(answers), strict=False):
            assert b" 503 " in await answer

        assert (await team.send("POST", MESSAGES, b"1")).json["stored"] == 1
        large = b'"%1000000d"\n' % 1 * 15
        assert (await team.send("POST", MESSAGES, large, headers=LINES)).json["stored"] == 15
        assert peak_mebibytes(team.gateway) < 256
    finally:
        for (_, writer), answer in zip(connections, answers, strict=True):
            answer.cancel()
            writer.close()
