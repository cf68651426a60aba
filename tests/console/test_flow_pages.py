import re

import pytest
from playwright.sync_api import expect

from headrace.spec.documents import read_documents
from tests.support.console import Tab
from tests.support.resources import flow, queue, together

QUEUE = """
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {name: orders}
spec: {workers: %d}
"""
FLOW = """
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata:
  name: %s
  labels: {team: sales}
spec:
  queue: orders
  trigger: {cron: {schedule: "0 2 1 1 *"}}
  parameters: {id: 9007199254740993, vat: 0.19, zip: "01067", answer: "no", nothing: null, "on": 1.0e+30}
  steps:
    - {name: paid, filter: {when: "message.status == 'paid'"}}
    - {name: tell, from: [paid], log: {text: "line one\\n  line two \\u00e9"}}
"""


def flow_of(steps: str) -> str:
    return (FLOW % "orders").partition("  steps:")[0] + f"  steps: {steps}"


def edit_condition(tab: Tab, condition: str) -> None:
    tab.step("paid").dblclick()
    tab.field("When").fill(condition)


def test_a_flow_is_drawn_tested_saved_started_and_found_in_the_journal(tab, namespace):
    namespace.apply(QUEUE % 1)
    tab.open("flows")
    tab.follow("New flow")
    tab.field("Name").fill("big-orders")
    tab.field("Queue").fill("orders")
    for kind, x, y in [("Values", 420, 260), ("Filter", 420, 370), ("Wait", 250, 500), ("Log", 650, 500)]:
        tab.drop(kind, x, y)
    tab.connect("values", "filter")
    tab.connect("filter", "wait")
    tab.connect("filter.else", "log")
    for step, label, text in [
        ("values", "Items", "[{total: 5}, {total: 500}]"),
        ("filter", "When", "message.total > 100"),
        ("wait", "Duration", "1s"),
        ("log", "Text", "small: {{message.total}}"),
    ]:
        tab.step(step).dblclick()
        tab.field(label).fill(text)

    tab.click("Test")
    tested = tab.role("list", "Tested steps")
    tested.get_by_role("button", name="filter").click()
    expect(tab.role("list", "Messages out")).to_have_text('{ "total": 500 }')
    assert namespace.get("flow", "big-orders") is None

    tab.save()
    namespace.wait_ready("flow", "big-orders")
    tab.click("Start")
    tab.answer("Queue the run")
    expect(tab.role("status", "Run")).to_contain_text("Completed")
    expect(tab.step("filter")).to_contain_text("Done 2 in · 1 out")

    tab.follow("Journal")
    expect(tab.rows("Attempts")).to_have_text([re.compile("Completedbig-ordersorders")])
    tab.rows("Attempts").get_by_role("link").first.click()
    expect(tab.role("list", "Log lines")).to_have_text("small: 5")
    tab.follow("big-orders")
    tab.has_links("job>values", "values>filter", "filter>wait", "filter.else>log")


def test_steps_move_on_the_canvas_while_a_run_lasts(tab, namespace):
    steps = "[{name: rows, values: {items: [1, 2, 3]}}, {name: hold, wait: {duration: 30m}}]"
    namespace.apply(QUEUE % 1 + "---" + flow_of(steps))
    namespace.wait_ready("flow", "orders")
    tab.open("flows/orders")
    tab.click("Start")
    tab.answer("Queue the run")
    expect(tab.step("rows")).to_contain_text("3 out")
    expect(tab.step("hold")).to_contain_text("Running")

    namespace.headrace("cancel", "orders", tab.role("status", "Run").get_by_role("link").inner_text())
    expect(tab.role("status", "Run")).to_contain_text("Cancelled")


def test_saving_changes_only_what_the_user_did(tab, namespace):
    namespace.apply(FLOW % "orders")
    before = namespace.get("flow", "orders")
    tab.open("flows/orders")
    for step in ("paid", "tell", "job"):
        tab.step(step).dblclick()
    tab.click("YAML")
    expect(tab.role("button", "Save")).to_be_disabled()

    edit_condition(tab, "true")
    tab.save()
    edit_condition(tab, "false")
    tab.save()
    after = namespace.get("flow", "orders")
    before["spec"]["steps"][0]["filter"]["when"] = "false"
    assert after["spec"] == before["spec"]
    for part in ("labels", "annotations", "uid"):
        assert after["metadata"][part] == before["metadata"][part]


def test_a_save_over_a_newer_edit_is_refused_and_shows_both(tab, namespace):
    namespace.apply(FLOW % "orders")
    tab.open("flows/orders")
    edit_condition(tab, "message.mine")
    namespace.apply((FLOW % "orders").replace("message.status == 'paid'", "message.theirs"))
    tab.click("Save")
    expect(tab.role("region", "Theirs").locator("mark")).to_have_text("when: message.theirs")
    expect(tab.role("region", "Yours").locator("mark")).to_have_text("when: message.mine")
    assert "message.theirs" in str(namespace.get("flow", "orders")["spec"])

    tab.answer("Take theirs")
    expect(tab.field("When")).to_have_value("message.theirs")
    tab.click("Undo")
    namespace.kubectl("label", "flow", "orders", "reviewed=yes")
    tab.click("Save")
    tab.answer("Overwrite with mine")
    namespace.wait("flow", "orders", lambda flow: "message.mine" in str(flow["spec"]))


def test_a_flow_that_gitops_manages_says_so_and_offers_its_yaml(tab, namespace):
    labels = "helm.toolkit.fluxcd.io/name: apps, app.kubernetes.io/managed-by: Helm"
    namespace.apply((FLOW % "orders").replace("team: sales", labels))
    tab.open("flows")
    tab.field("orders is active").click()
    expect(tab.role("dialog")).to_contain_text("Flux manages orders")
    tab.answer("Cancel")

    tab.follow("orders")
    tab.sees("Flux manages this resource")
    edit_condition(tab, "message.edited")
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab.click("Copy YAML for Git")
    tab.sees("Copied")
    copied = tab.page.evaluate("navigator.clipboard.readText()")
    assert "when: message.edited" in copied
    assert not re.search("fluxcd|managed-by|last-applied|resourceVersion|namespace|status:", copied)


def test_flows_are_imported_exported_deactivated_and_deleted(tab, namespace, tmp_path):
    secret = "\napiVersion: v1\nkind: Secret\nmetadata: {name: mail}\n"
    broken = (FLOW % "broken").replace("[paid]", "[nowhere]")
    (file := tmp_path / "many.yaml").write_text(
        "---".join([QUEUE % 0, FLOW % "a", FLOW % "b", broken, secret])
    )
    tab.open("flows")
    tab.click("Import")
    tab.field("YAML files").set_input_files(file)
    expect(tab.rows("Manifests")).to_contain_text(["New", "New", "New", "'nowhere'", "kubectl"])
    tab.answer("Import 3 manifests")
    expect(tab.rows("Flows")).to_have_text([re.compile("Cron 0 2 1 1 .Idle.*in ")] * 2)

    with tab.download() as exported:
        tab.click("Export 2 flows")
    specs = [each.value["spec"] for each in read_documents(exported[0], "flows.yaml")]
    assert specs == [flow["spec"] for flow in namespace.all("flow")]

    tab.field("a is active").click()
    expect(tab.rows("Flows").first).to_contain_text("Inactive")
    tab.field("a is active").click()
    expect(tab.rows("Flows").first).to_contain_text("Idle")
    tab.click("Delete b")
    tab.answer("Delete")
    expect(tab.rows("Flows")).to_have_count(1)


def test_a_draft_is_tested_with_the_clusters_secrets_and_a_saved_flow_in_its_pod(tab, namespace):
    namespace.kubectl("create", "secret", "generic", "shop", "--from-literal=url=http://127.0.0.1:9/shop")
    steps = """
    - name: where
      python: {source: "import os\\ndef run(message, context): return {'pod': 'HEADRACE_POD' in os.environ}"}
    - {name: send, http: {connection: shop, url: /orders}}
    """
    namespace.apply(flow_of(steps))  # First, so that no pod starts without the Secret.
    namespace.apply(QUEUE % 1)
    namespace.wait_ready("queue", "orders")
    tab.open("flows/orders")
    tab.click("Test")
    tab.answer("Run it here")
    expect(tab.role("list", "Shown, not sent")).to_contain_text(re.compile('/orders.*"pod": false'))

    tab.field("In a worker pod").check()
    tab.click("Run")
    expect(tab.role("list", "Messages out")).to_contain_text('"pod": true')


def test_a_draft_reads_no_file_that_its_pod_could_not(tab, namespace, tmp_path):
    (file := tmp_path / "private.csv").write_text("word\nhidden\n")
    namespace.apply(flow_of(f"[{{name: read, readFile: {{path: {file}}}}}]"))
    tab.open("flows/orders")
    tab.click("Test")
    tab.answer("Run it here")
    expect(tab.role("region", "Output")).to_contain_text("outside the queue's volumes")


def test_leave_to_run_a_draft_here_does_not_pass_to_their_version(tab, namespace):
    steps = "[{name: read, readHttp: {connection: %s}}]"
    namespace.apply(flow_of(steps % "mine"))
    tab.open("flows/orders")
    tab.click("Test")
    tab.answer("Run it here")
    expect(tab.role("region", "Test")).to_contain_text("mine")

    tab.click("Log")
    tab.field("Text").fill("read")
    namespace.apply(flow_of(steps % "theirs"))
    tab.click("Save")
    tab.answer("Take theirs")
    tab.click("Test")
    expect(tab.role("dialog")).to_contain_text("Run this flow on your computer?")


@pytest.mark.parametrize(("before", "after"), [(["Undo"], "Redo"), ([], "Undo")])
def test_nor_does_it_pass_between_the_versions_by_undo_or_redo(tab, namespace, before, after):
    steps = "[{name: read, readHttp: {connection: %s}}]"
    namespace.apply(flow_of(steps % "first"))
    tab.open("flows/orders")
    tab.click("Log")
    tab.field("Text").fill("read")
    namespace.apply(flow_of(steps % "second"))
    tab.click("Save")
    tab.answer("Take theirs")
    for button in (*before, "Test"):
        tab.click(button)
    tab.answer("Run it here")
    expect(tab.role("region", "Test")).to_contain_text("first" if before else "second")

    tab.click(after)
    tab.click("Test")
    expect(tab.role("dialog")).to_contain_text("Run this flow on your computer?")


def test_a_draft_asks_before_it_sends_from_here(tab, namespace):
    namespace.apply(flow_of("[{name: send, http: {connection: shop}}]"))
    tab.open("flows/orders")
    tab.click("Test")
    tab.field("Dry run").uncheck()
    tab.click("Test")
    expect(tab.role("dialog")).to_contain_text("Run this flow on your computer?")


def test_a_flow_that_lacks_a_secret_says_so(tab, namespace):
    calls = [{"name": "call", "http": {"connection": "shop"}}]
    namespace.apply(together(queue(workers=0), flow(steps=calls)))

    tab.open("flows/import")

    tab.sees("there is no Secret 'shop'")
