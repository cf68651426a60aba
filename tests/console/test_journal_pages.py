import json
import re

import pytest
from playwright.sync_api import expect

from hack.console import Console
from tests.support.console import Tab
from tests.support.namespace import Namespace

MARKUP = '<img src=x onerror="window.ran=1"><b id=injected>bold</b>'
SHOP = f"""
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {{name: orders}}
spec: {{group: '{MARKUP}'}}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {{name: take-orders}}
spec:
  queue: orders
  trigger: {{consume: {{}}}}
  restart: {{attempts: 1, interval: 100ms}}
  notify: [{{when: [Interrupted], event: {{}}}}]
  steps:
    - {{name: hello, log: {{text: '{MARKUP}'}}}}
    - {{name: total, map: {{fields: {{total: "int(message.total)"}}}}}}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {{name: report}}
spec: {{queue: orders, steps: [{{name: say, log: {{text: hello}}}}]}}
"""


@pytest.fixture(scope="module")
def namespace(sandbox):
    """Has three finished jobs, of which `bad` failed twice. The tests only look."""
    shop = Namespace.create(sandbox)
    shop.apply(SHOP)
    shop.wait_ready("flow", "take-orders")
    shop.headrace("publish", "orders", '{"total": "7"}', "--id", "good")
    shop.headrace("publish", "orders", json.dumps({"total": MARKUP}), "--id", "bad", "--key", MARKUP)
    shop.wait("queue", "orders", lambda queue: queue["status"]["jobs"]["dead"])
    yield shop
    shop.delete()


def test_the_journal_is_filtered_by_queue_flow_outcome_and_time(tab):
    tab.open("journal")
    attempts = tab.rows("Attempts")
    tab.field("Filter by queue").select_option("orders")
    expect(attempts).to_have_count(4)
    tab.field("Filter by flow").select_option("take-orders")
    expect(attempts).to_have_count(3)
    tab.field("Filter by outcome").select_option("Completed")
    tab.field("Filter by time").select_option("Last hour")
    expect(attempts).to_have_text([re.compile("^good")])

    tab.field("Filter by time").select_option("Between two times")
    tab.field("To").fill("2020-01-01T00:00")
    tab.sees("No runs to show")
    tab.page.reload()
    expect(tab.field("To")).to_have_value("2020-01-01T00:00")


def test_a_notification_leads_to_its_run_and_that_to_its_queue(tab):
    tab.open("notifications")
    expect(tab.rows("Notifications")).to_have_text([re.compile("take-ordersInterruptedevent")])
    tab.follow("bad")
    expect(tab.page.get_by_role("heading", name="Attempt")).to_have_text(["Attempt 2", "Attempt 1"])
    expect(tab.role("list", "Bad messages").first).to_contain_text('"total": "<img')
    tab.follow("orders")
    tab.sees("Throughput")


@pytest.mark.parametrize(
    "path",
    [
        "queues",
        "queues/orders?state=dead",
        "journal",
        "journal/run?job=bad",
        "flows/take-orders",
        f"journal/run?job={MARKUP}",
    ],
    ids=["group", "message", "error", "run", "step", "address"],
)
def test_markup_stays_text(tab, path):
    tab.open(path)
    expect(tab.page.locator("main")).to_contain_text("<img src=x")
    assert tab.page.locator("main img, #injected").count() == 0
    assert tab.page.evaluate("window.ran") is None


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_no_page_has_a_serious_accessibility_fault(tab, theme):
    tab.page.emulate_media(color_scheme=theme)
    for path, ready, buttons in [
        ("queues", "1 queue", []),
        ("queues/orders?state=dead", "Redrive all", ["bad", "Add message"]),
        ("queues/orders/edit", "Workers per pod", []),
        ("flows", "take-orders", ["Import"]),
        ("flows/take-orders", "A job in orders", ["Settings", "YAML", "Test", "Write SQL"]),
        ("journal", "good", []),
        ("journal/run?job=bad", "Attempt 1", []),
        ("notifications", "Interrupted", []),
    ]:
        tab.open(path)
        expect(tab.page.get_by_text(ready).locator("visible=true").first).to_be_visible()
        assert tab.accessibility_faults() == [], path
        for button in buttons:
            tab.click(button)
            assert tab.accessibility_faults() == [], f"{path}, {button}"


def test_a_viewer_may_look_but_not_change_and_is_told_so(page, sandbox, namespace, tmp_path):
    namespace.kubectl("create", "rolebinding", "viewer", "--clusterrole=headrace-viewer", "--user=viewer")
    with Console(tmp_path, "--kubeconfig", sandbox.kubeconfig_for("viewer")) as console:
        tab = Tab(page, console, namespace.name)
        tab.open("queues/orders?state=dead")
        tab.click("Redrive bad")
        expect(page.locator(".toast")).to_contain_text("may not")
        tab.click("Pause")
        tab.sees('User "viewer" cannot update')

        expect(page.locator("input#namespace")).to_be_visible()
        tab.field("Namespace").fill("kube-system")
        tab.press("Enter")
        tab.sees("You do not have access")

        tab.open("queues")
        expect(tab.rows("Queues")).to_have_count(1)
    tab.sees("Disconnected")
    expect(tab.rows("Queues")).to_have_count(1)
