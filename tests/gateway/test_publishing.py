import asyncio
import gzip
from datetime import timedelta
from decimal import Decimal

import pytest
from yarl import URL

from headrace.client import ApiError
from headrace.client.client import BATCH_MESSAGES

MESSAGES = "/queues/orders/messages"
LINES = {"Content-Type": "application/x-ndjson"}


async def test_messages_are_stored_in_order_with_every_digit(team):
    exact = {"price": Decimal("0.10000000000000000000001"), "id": 2**80, "note": "é\n<b>"}
    one = await team.client("publish").publish("orders", exact)
    many = await team.client("publish").publish_many("orders", iter([[1], None, "text"]))

    jobs = await team.jobs()
    assert [job["message"] for job in jobs] == [exact, [1], None, "text"]
    assert [job["id"] for job in jobs] == [receipt.id for receipt in [one, *many]]


async def test_more_messages_than_one_request_takes_keep_their_order(team):
    numbers = list(range(BATCH_MESSAGES + 7))
    receipts = await team.client().publish_many("orders", numbers)

    assert len({receipt.id for receipt in receipts}) == len(numbers)
    assert await team.messages() == numbers


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b'\xef\xbb\xbf{"a":1}\r\n\r\n  {"a":2}  \r\n\n', LINES),
        (b'{"a":1}\n{"a":2}', {"Content-Type": "application/jsonl; charset=utf-8"}),
        (gzip.compress(b'{"a":1}\n{"a":2}\n', mtime=0), LINES | {"Content-Encoding": "gzip"}),
    ],
    ids=["windows", "no last line end", "gzip"],
)
async def test_json_lines_as_people_send_them(team, body, headers):
    assert (await team.send("POST", MESSAGES, body, headers=headers)).json["stored"] == 2
    assert await team.messages() == [{"a": 1}, {"a": 2}]


async def test_a_document_on_several_lines_is_one_message(team):
    await team.send("POST", MESSAGES, b'[\n  {"a": 1},\n  {"a": 2}\n]\n')
    assert await team.messages() == [[{"a": 1}, {"a": 2}]]


async def test_key_id_and_delay(team):
    orders = [{"n": 1, "who": "a*"}, {"n": 2, "who": "b.>"}, {"n": 1, "who": "c"}]
    receipts = await team.client().publish_many(
        "orders", orders, key="{{message.who}}", id="order/{{message.n}}", delay=timedelta(hours=1)
    )

    assert [(each.id, each.duplicate) for each in receipts] == [
        ("order/1", False),
        ("order/2", False),
        ("order/1", True),
    ]
    jobs = await team.jobs()
    assert [(job["key"], job["state"]) for job in jobs] == [("a*", "delayed"), ("b.>", "delayed")]
    assert (await team.client().publish("orders", 0, id="order/2")).duplicate


BAD_INPUT = {
    "not JSON": ("", b"{oops", {}, 400, "not valid JSON"),
    "empty": ("", b"", {}, 400, "empty"),
    "not UTF-8": ("", b'"caf\xe9"', {}, 400, "UTF-8"),
    "UTF-16": ("", '{"a":1}'.encode("utf-16"), {}, 400, "UTF-16"),
    "NaN": ("", b'{"a": NaN}', {}, 400, "no NaN"),
    "comment": ("", b"// orders\n1", LINES, 400, "it begins '// orders'"),
    "old line ends": ("", b'{"a":1}\r{"a":2}', LINES, 400, "carriage return"),
    "a list as lines": ("", b'[\n{"a":1}\n]', LINES, 400, "jq -c"),
    "exponent": ("", b"1e99999999999999999999", {}, 400, "exponent"),
    "lines sent as JSON": ("", b'{"a":1}\n{"a":2}', {}, 400, "application/jsonl"),
    "a bad line": ("", b"1\n\n3\n{oops\n5", LINES, 400, "line 4: not valid JSON"),
    "two on a line": ("", b"1\n2 3", LINES, 400, "line 2"),
    "too deep": ("", b"[" * 101 + b"]" * 101, {}, 400, "levels deep"),
    "far too deep": ("", b"1\n" + b"[" * 200_000, LINES, 400, "line 2: JSON is nested"),
    "large message": ("", b'1\n"' + b"x" * (1 << 20) + b'"', LINES, 413, "line 2: the message is too large"),
    "large request": ("", b"1\n" * (9 << 20), LINES, 413, "16 MiB"),
    "many lines": ("", b"1\n" * 100_001, LINES, 413, "100,000 lines"),
    "missing key": ("?key={{message.who}}", b'{"who":1}\n{}', LINES, 400, "line 2: key"),
    "null id": ("?id={{message.n}}", b'{"n":null}', {}, 400, "the id has 0 characters"),
    "long key": ("?key={{message}}", b'"' + b"x" * 300 + b'"', {}, 400, "from 1 to 256"),
    "bad template": ("?key={{message.who", b"1", {}, 400, "key"),
    "section": ("?key={{%23message}}x{{/message}}", b"1", {}, 400, "no sections"),
    "bad delay": ("?delay=soon", b"1", {}, 400, "not a duration"),
    "misspelling": ("?dealy=1s", b"1", {}, 400, "it takes delay"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
async def test_bad_input_names_its_cause_and_stores_nothing(team, case):
    query, body, headers, status, cause = BAD_INPUT[case]

    async def chunks():
        yield body

    answer = await team.send("POST", MESSAGES + query, chunks(), headers=headers)

    assert (answer.status, cause in answer.json["message"]) == (status, True), answer
    assert await team.messages() == []


async def test_messages_of_the_largest_size_are_taken(team):
    largest = ["x" * ((1 << 20) - 2)] * 9
    await team.client().publish_many("orders", largest)
    assert await team.messages() == largest


async def test_an_unknown_queue_is_named(team):
    with pytest.raises(ApiError, match="no queue 'odrers'") as refusal:
        await team.client().publish("odrers", 1)
    assert (refusal.value.status, refusal.value.reason) == (404, "NotFound")


async def test_a_client_at_the_address_of_some_other_server_says_so(team):
    with pytest.raises(ApiError, match="is the address right"):
        await team.client(url=team.gateway.metrics_url).queues()


async def test_an_inactive_queue_refuses_and_records_it(team):
    await team.put_queue("orders", active=False)

    answer = await team.send("POST", MESSAGES, b"1")

    assert (answer.status, answer.json["reason"]) == (409, "Refused")
    assert [record["outcome"] for record in (await team.client().journal())["records"]] == ["Refused"]
    assert await team.messages() == []


async def test_a_full_queue_says_how_much_was_stored(team):
    await team.put_queue("orders", maxWaiting=BATCH_MESSAGES + 1)

    with pytest.raises(ApiError, match="maxWaiting") as refusal:
        await team.client().publish_many("orders", range(BATCH_MESSAGES + 2))

    assert (refusal.value.status, refusal.value.stored) == (429, BATCH_MESSAGES)
    assert (await team.client().queue("orders"))["jobs"]["waiting"] == BATCH_MESSAGES


async def test_a_namespace_at_its_quota_refuses_jobs_and_can_still_purge(team):
    await team.access.set_full(team.tenant, "the quota is used up")
    while (answer := await team.send("POST", MESSAGES, b"1")).status == 200:
        await asyncio.sleep(0.05)

    assert (answer.status, answer.json["message"]) == (507, "the quota is used up")
    await team.client().purge("orders")
    assert await team.messages() == []


async def test_a_request_sent_again_with_its_key_is_stored_once(team):
    async def send(body):
        return (await team.send("POST", MESSAGES, body, headers=LINES | {"Idempotency-Key": "k"})).json[
            "jobs"
        ]

    assert await send(b"1\n2") == await send(b"1\n2")
    await send(b"3")  # The key alone does not make a request the same.
    assert await team.messages() == [1, 2, 3]


async def test_a_client_whose_answer_is_cut_off_learns_what_was_stored(team):
    cuts = [True, True]

    async def relay(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", team.gateway.process.env["HEADRACE_PORT"])

        async def forward():
            while data := await client_reader.read(1 << 16):
                writer.write(data)

        forwarding = asyncio.create_task(forward())
        answer = await reader.readuntil(b"]}")
        if not (cuts and cuts.pop()):
            client_writer.write(answer)
        forwarding.cancel()
        writer.close()
        client_writer.close()

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        client = team.client(url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        receipts = await client.publish_many("orders", [1, 2, 3])

    assert not cuts
    assert [(job["id"], job["message"]) for job in await team.jobs()] == [
        (receipt.id, number) for number, receipt in enumerate(receipts, 1)
    ]


async def test_a_start_may_override_params_only_with_the_manage_token(team):
    await team.put_flow("report", parameters={"vat": 0.19})

    await team.client("publish").start("report", {"day": 1})
    await team.client().start("report", params={"vat": "0.07"})
    for key, params, cause in [
        ("publish", {"vat": 0}, "needs manage"),
        ("manage", {"vat": "high"}, "must be a number"),
        ("manage", {"tax": 1}, "choose one of vat"),
    ]:
        with pytest.raises(ApiError, match=cause):
            await team.client(key).start("report", params=params)

    assert [(job["flow"], job["message"]) for job in await team.jobs()] == [
        ("report", {"day": 1}),
        ("report", None),
    ]


async def test_a_start_takes_no_body_but_refuses_a_bare_message(team):
    await team.put_flow("report")

    assert (await team.send("POST", "/flows/report/runs")).status == 200
    answer = await team.send("POST", "/flows/report/runs", b'{"day": 1}')
    assert (answer.status, "it takes input, params" in answer.json["message"]) == (400, True)


async def test_an_id_that_is_not_utf_8_is_refused_and_not_mended(team):
    url = URL(
        f"{team.gateway.url}/v1/namespaces/{team.name}/queues/orders/messages?id=M%FCller", encoded=True
    )
    async with team.session.post(url, json=1, headers={"Authorization": f"Bearer {team.token()}"}) as answer:
        assert (answer.status, "not UTF-8" in await answer.text()) == (400, True)
    assert await team.jobs() == []
