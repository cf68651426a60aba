import asyncio
import base64
from contextlib import aclosing
from decimal import Decimal

import pytest

from headrace.broker.queue.intake import NewJob
from headrace.client import ApiError
from headrace.dispatch.control import Control
from tests.support.gateway import new_team, running_gateway
from tests.support.waiting import eventually

CURSOR_STEP = {"name": "read", "readSql": {"url": "sqlite:///a.db", "query": "select 1", "cursor": ["id"]}}


async def test_queues_count_their_jobs_and_name_their_consumer(team):
    await team.put_flow("take", trigger={"consume": {}})
    await team.client().publish_many("orders", [1, 2])
    await team.client().publish("orders", 3, delay="1h")

    [queue] = await team.client("view").queues()

    assert (queue["name"], queue["consumer"]) == ("orders", "take")
    assert queue["jobs"] == {"waiting": 2, "running": 0, "delayed": 1, "blocked": 0, "dead": 0}


async def test_jobs_come_in_pages_and_say_why_they_wait(team):
    await team.client().publish_many("orders", range(4))

    first = await team.client().jobs("orders", limit=2)
    second = await team.client().jobs("orders", limit=2, cursor=first["next"])

    assert [job["message"] for job in first["jobs"] + second["jobs"]] == [0, 1, 2, 3]
    assert second["next"] is None
    assert first["jobs"][0]["reason"] == "no active flow consumes this queue"


@pytest.mark.parametrize(
    ("where", "found"),
    [
        ("message.total > 9.5", ["b"]),
        ("job.key == 'a' && job.state == 'waiting'", ["a"]),
        ("job.queuedAt > now() - duration('1h')", ["a", "b", "c"]),
    ],
)
async def test_where_sees_the_message_and_the_job(team, where, found):
    orders = [{"who": "a", "total": 5}, {"who": "b", "total": 10}, {"who": "c"}]
    await team.client().publish_many("orders", orders, key="{{message.who}}")

    assert [job["key"] for job in (await team.client().jobs("orders", where=where))["jobs"]] == found


async def test_contains_finds_text_in_any_case_and_spelling(team):
    for body in (b'{"name": "M\\u00fcller"}', '["MÜLLER"]'.encode(), b'"Miller"'):
        await team.send("POST", "/queues/orders/messages", body)
    await team.client().publish("orders", 1, key="müller")

    page = await team.client().jobs("orders", contains="Müller")

    assert [job["message"] for job in page["jobs"]] == [{"name": "Müller"}, ["MÜLLER"], 1]


async def test_a_misspelled_field_in_where_is_reported(team):
    await team.client().publish("orders", {"total": 1})
    page = await team.client().jobs("orders", where="message.totl > 0")
    assert (page["jobs"], "totl" in page["whereError"]) == ([], True)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/queues/orders/jobs?where=message.", None, 400, "where"),
        ("GET", "/queues/orders/jobs?state=lost", None, 400, "lost"),
        ("GET", "/queues/orders/jobs?limit=5000", None, 400, "1000"),
        ("GET", "/queues/orders/jobs?cursor=x", None, 400, "cursor"),
        ("GET", "/queues/a.*/jobs", None, 404, "no queue"),
        ("GET", "/journal?cursor=x", None, 400, "cursor"),
        ("GET", "/journal?since=yesterday", None, 400, "not a duration"),
        ("GET", "/journal?queue=>", None, 404, "no queue"),
        ("GET", "/journal/follow?cursor=x", None, 400, "cursor"),
        ("GET", "/flows/none/progress", None, 404, "no flow"),
        ("GET", "/flows/none/progress?job=nonsense", None, 400, "unknown field `job`"),
        ("POST", "/queues/orders/purge?states=dead", None, 400, "unknown field `states`"),
        ("GET", "/nothing", None, 404, "openapi.json"),
        ("POST", "/queues/orders/purge", b'{"states": ["running"]}', 400, "cancel"),
        ("POST", "/queues/orders/purge", b'{"state": "dead"}', 400, "it takes states"),
        ("POST", "/queues/orders/cancel", b'{"id": "none"}', 404, "none"),
        ("POST", "/queues/orders/cancel", b"{", 400, "not valid JSON"),
        ("POST", "/queues/orders/redrive", b"{}", 400, "exactly one"),
        ("POST", "/queues/orders/redrive", b'{"all": true, "to": "none"}', 404, "no queue"),
    ],
)
async def test_a_wrong_call_names_its_cause_and_changes_nothing(team, method, path, body, status, cause):
    await team.client().publish("orders", 1)

    answer = await team.send(method, path, body)

    assert (answer.status, cause in answer.json["message"]) == (status, True), answer
    assert await team.messages() == [1]


async def test_purge_cancel_and_move(team):
    await team.put_queue("other")
    client = team.client()
    await client.publish_many("orders", range(6), id="a/{{message}}")
    await client.publish("orders", 6, delay="1h")

    await client.cancel("orders", "a/0")
    assert await client.redrive("orders", where="message % 2 == 1", to="other") == 3
    assert await client.purge("orders", ["delayed"]) == 1

    assert (await team.messages(), await team.messages("other")) == ([2, 4], [1, 3, 5])
    assert await client.purge("orders") == 2


@pytest.mark.parametrize("spared", [(), (0,), (1, 1500)])
async def test_a_move_of_several_pages_takes_only_the_chosen_jobs(team, spared):
    await team.put_queue("other")
    await team.client().publish_many("orders", range(2100))
    chosen = [number for number in range(2100) if number not in spared]

    await team.client().redrive("orders", where=f"!(message in {list(spared)})", to="other")

    assert (await team.messages(), await team.messages("other")) == (list(spared), chosen)


async def cancelled(team, name, queue="orders"):
    """Leaves one record in the journal."""
    await team.client().publish(queue, 0, id=name)
    await team.client().cancel(queue, name)


async def test_the_journal_is_filtered_and_paged_newest_first(team):
    await team.put_queue("other")
    for name, queue in [("a", "orders"), ("b", "other"), ("c", "orders")]:
        await cancelled(team, name, queue)

    async def found(**filters):
        return "".join(record["job"] for record in (await team.client().journal(**filters))["records"])

    first = await team.client().journal(limit=2)
    assert await found() == await found(since="1h", outcome="Cancelled") == "cba"
    assert await found(cursor=first["next"]) == "a"
    assert await found(queue="orders") == "ca"
    assert await found(job="b") == "b"
    assert await found(until="1h") == await found(outcome="Failed") == await found(flow="none") == ""


async def test_following_misses_nothing_while_the_gateway_is_away(tmp_path):
    with running_gateway(tmp_path) as gateway:
        async with new_team(gateway) as team, aclosing(team.client().follow(last=1)) as news:
            await cancelled(team, "a")
            await cancelled(team, "b")
            await team.client().publish("orders", 0, id="c")
            assert [record["job"] for record in await anext(news)] == ["b"]

            gateway.process.kill()
            async with Control(team.store, "orders") as control:
                await control.cancel("c")
            publishing = asyncio.create_task(team.client().publish("orders", "while away"))
            await asyncio.to_thread(gateway.process.start)

            assert [record["job"] for record in await anext(news)] == ["c"]
            await publishing
            assert await team.messages() == ["while away"]


async def test_with_nats_down_a_sender_is_told_to_try_again(tmp_path):
    with running_gateway(tmp_path) as gateway:
        async with new_team(gateway) as team:
            gateway.nats.kill()
            answer = await team.send("POST", "/queues/orders/messages", b"1")
            assert (answer.status, answer.json["reason"]) == (503, "Unavailable")
            for path, status in (("/readyz", 503), ("/healthz", 200)):
                async with team.session.get(gateway.url + path) as response:
                    assert response.status == status

            await asyncio.to_thread(gateway.nats.start)
            await team.client().publish("orders", 2)
            assert await team.messages() == [2]
        gateway.process.stop()
        assert gateway.process.exit_code == 0


async def test_waiting_ends_when_the_job_is_cancelled_or_gone(team):
    await team.put_flow("report")
    client = team.client()
    first, second = await client.start("report"), await client.start("report")
    assert (await team.send("GET", "/flows/report/result", params={"job": first.id})).json["record"] is None

    waiting = asyncio.create_task(client.wait("report", first.id))
    await client.cancel("orders", first.id)
    assert (await waiting)["outcome"] == "Cancelled"

    await client.purge("orders")
    with pytest.raises(ApiError, match="purged"):
        await client.wait("report", second.id)


@pytest.mark.parametrize("queue", [{}, {"workers": 4}], ids=["serial", "parallel"])
async def test_waiting_for_a_published_job_lasts_while_it_runs(team, receiver, tmp_path, queue):
    await team.put_queue("orders", **queue)
    await team.put_flow(
        "take", trigger={"consume": {}}, steps=[{"name": "send", "http": {"url": receiver.url}}]
    )
    client = team.client()
    job = (await client.publish("orders", 1)).id
    with team.worker(tmp_path):
        async with receiver.holding(1):
            await receiver.first(1)
            answer = await team.send("GET", "/flows/take/result", params={"job": job})
            assert (answer.status, answer.json.get("record")) == (200, None), answer
        assert (await client.wait("take", job))["outcome"] == "Completed"


async def test_state_is_set_shown_and_reset(team):
    await team.put_flow("sync", steps=[CURSOR_STEP])
    client, value = team.client(), {"id": Decimal("12345678901234567890.5")}

    await client.set_state("sync", "read", value)
    assert await team.client("view").state("sync") == {"read": value}
    await client.reset_state("sync", "read")
    assert await client.state("sync") == {}
    with pytest.raises(ApiError, match="choose one of read"):
        await client.set_state("sync", "raed", 1)


async def test_a_redrive_refuses_the_cursor_of_a_listing(team):
    answer = await team.send("POST", "/queues/orders/redrive", b'{"all": true, "cursor": "1f"}')
    assert (answer.status, answer.json["message"]) == (400, "the cursor is not one that a redrive gave")


async def test_a_cursor_beyond_the_journals_end_leads_to_a_last_page(team):
    await team.send("POST", "/queues/orders/purge", b"{}")
    cursor = base64.urlsafe_b64encode(b'[0, {"orders": [1000000000000, 0]}]').decode()
    answer = await team.send("GET", "/journal", params={"cursor": cursor})
    assert answer.json == {"records": [], "next": None}


async def test_the_result_of_a_redriven_job_is_not_its_earlier_failure(team, tmp_path):
    async def result(wait):
        answer = await team.send("GET", "/flows/f/result", params={"job": receipt.ref, "wait": f"{wait}s"})
        return answer.json["record"] and answer.json["record"]["outcome"]

    await team.put_flow("f", steps=[{"name": "fail", "map": {"fields": {"n": "message.missing"}}}])
    [receipt] = await team.store.submit("orders", [NewJob(b"{}")], "f")
    with team.worker(tmp_path):
        assert await result(20) == "Failed"
        await team.put_queue("orders", paused=True)
        await eventually(lambda: team.store.in_force("orders", team.generation))
        assert await result(0) == "Failed"
        assert (await team.send("POST", "/queues/orders/redrive", b'{"all": true}')).json["redriven"] == 1
        assert await result(0) is None
        await team.put_flow("f")
        await team.put_queue("orders")
        assert await result(20) == "Completed"
