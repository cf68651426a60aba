import re

from playwright.sync_api import expect

from tests.support.resources import queue, together

ORDERS = """
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {name: orders}
spec: {group: sales, paused: %s}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: take-orders}
spec:
  queue: orders
  trigger: {consume: {}}
  parameters: {divisor: 0}
  steps:
    - {name: share, map: {fields: {share: "message.id / params.divisor"}}}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: report}
spec:
  queue: orders
  trigger: {manual: {}}
  steps: [{name: say, log: {text: hello}}]
"""


def add_message(tab, message, **options):
    tab.click("Add message")
    tab.field("Message").fill(message)
    for label, value in options.items():
        tab.field(label).fill(value)
    tab.answer("Add")
    expect(tab.role("dialog")).to_be_hidden()


def show(tab, state):
    tab.page.locator(".segments").get_by_role("button", name=state).click()


def test_a_queue_is_created_edited_paused_and_deleted(tab, namespace):
    tab.open("queues")
    tab.sees("No queues here yet")
    tab.follow("New queue")
    tab.field("Name").fill("mail")
    tab.field("Workers").fill("-1")
    expect(tab.field("Workers")).to_have_accessible_description(re.compile("greater than or equal to 0"))
    tab.field("Workers").fill("0")
    tab.save()
    expect(tab.role("heading", "mail")).to_be_visible()
    assert namespace.get("queue", "mail")["spec"]["workers"] == 0

    tab.follow("Edit")
    tab.field("Group").fill("office")
    tab.save()
    assert namespace.get("queue", "mail")["spec"]["group"] == "office"

    tab.follow("Queues")
    tab.click("Pause mail")
    expect(tab.rows("Queues")).to_contain_text("Paused")
    tab.click("Resume mail")
    expect(tab.rows("Queues")).to_contain_text("Waiting")

    tab.click("Delete mail")
    tab.answer("Cancel")
    assert namespace.get("queue", "mail")
    tab.click("Delete mail")
    tab.answer("Delete")
    tab.sees("No queues here yet")
    assert namespace.get("queue", "mail") is None


def test_the_list_is_live_and_its_filters_are_in_the_address(tab, namespace):
    tab.open("queues")
    tab.sees("No queues here yet")
    groups = {"orders": "sales", "offers": "sales", "mail": "office"}
    namespace.apply(together(*(queue(name, group=group, workers=0) for name, group in groups.items())))
    expect(tab.rows("Queues")).to_have_count(3)

    tab.field("Filter by group").select_option("sales")
    expect(tab.rows("Queues")).to_have_count(2)
    tab.field("Search queues").press_sequentially("ord")
    assert "token" not in tab.page.url
    tab.page.reload()
    expect(tab.rows("Queues")).to_contain_text(["orders"])
    expect(tab.rows("Queues")).to_have_count(1)

    tab.field("Namespace").select_option("kube-public")
    tab.sees("No queues here yet")


def test_jobs_are_added_searched_cancelled_and_purged(tab, namespace):
    namespace.apply(ORDERS % "true")
    namespace.wait_ready("flow", "take-orders")
    tab.open("queues/orders")
    expect(tab.rows("Flows")).to_contain_text(["report", "take-orders consumer"])

    add_message(tab, '{"id": 12345678901234567890123, "net": 0.10000000000000000550}', Key="north", Id="big")
    add_message(tab, '{"id": 2, "note": "Fragile"}')
    add_message(tab, '{"id": 3}', Delay="1h")
    jobs = tab.rows("Jobs")
    expect(jobs).to_have_count(2)
    expect(jobs.first).to_contain_text(re.compile("north.*paused"))
    expect(tab.role("figure", "Jobs not yet started")).to_contain_text("Waiting 2Delayed 1")
    tab.click("big")
    tab.sees('"id": 12345678901234567890123,\n  "net": 0.10000000000000000550')
    tab.click("big")

    for search, found in [("fragile", "Fragile"), ("message.id > 100", "north")]:
        tab.field("Search messages").fill(search)
        tab.press("Enter")
        expect(jobs).to_have_text([re.compile(found)])
    tab.click("Cancel big")
    tab.answer("Cancel the job")
    tab.sees("No waiting job matches")
    tab.field("Search messages").fill("")

    tab.click("Purge waiting")
    tab.answer("Purge")
    tab.sees("Purged 1 job")
    show(tab, "Delayed")
    expect(jobs).to_have_text([re.compile('"id":3.*in (1 hr|60 min|5. min)')])


def test_dead_jobs_say_why_and_are_redriven(tab, namespace):
    namespace.apply(ORDERS % "false")
    namespace.wait_ready("flow", "take-orders")
    namespace.headrace(
        "publish", "orders", "-f", "-", "--id", "o{{message.id}}", input='{"id":1}\n{"id":2}\n{"id":3}'
    )
    tab.open("queues/orders?state=dead")
    expect(tab.rows("Jobs")).to_contain_text(["by zero"] * 3)

    namespace.kubectl(
        "patch", "flow", "take-orders", "--type=merge", '-p={"spec":{"parameters":{"divisor":1}}}'
    )
    namespace.wait_ready("flow", "take-orders")
    tab.click("Redrive o1")
    expect(tab.rows("Jobs")).to_have_count(2)
    tab.click("Redrive all")
    tab.answer("Redrive")
    tab.sees("No dead jobs")
    expect(tab.page.locator(".facts")).to_contain_text("Completed3Failed3")
    expect(tab.page.locator(".chart .good polyline")).not_to_have_attribute(
        "points", re.compile(r"^(\S+,120.0 ?)*$")
    )


def test_redriving_the_dead_matches_leaves_blocked_jobs_alone(tab, namespace):
    manifests = ORDERS % "false"
    namespace.apply(manifests)
    namespace.wait_ready("flow", "take-orders")
    namespace.headrace("publish", "orders", "-f", "-", input='{"id":1}\n{"id":2}')
    tab.open("queues/orders?state=dead")
    expect(tab.rows("Jobs")).to_have_count(2)

    namespace.apply(
        manifests.replace("  parameters", "  restart: {attempts: 0, exhausted: Block}\n  parameters")
    )
    namespace.wait_ready("flow", "take-orders")
    namespace.headrace("publish", "orders", "-f", "-", "--key", "north", input='{"id":3}')
    tab.sees("Blocked 1")
    tab.field("Search messages").fill("message.id == 2 || message.id == 3")
    tab.press("Enter")
    tab.click("Redrive matches")
    tab.answer("Redrive")
    tab.sees("Queued 1 job again")
