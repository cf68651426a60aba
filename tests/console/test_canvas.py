"""The editor, on a file. It is the same one as on a cluster."""

import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import psutil
import pytest
from playwright.sync_api import expect

from hack.process import wait_for
from headrace.spec.steps import Kinds

MANIFESTS = """\
# The shop's flows.
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {url: "http://127.0.0.1:9/from-the-file"}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata:
  name: orders
spec:
  queue: orders                 # aligned
  trigger: { manual: {} }       # with this
  parameters: {vat: 0.190}

  steps:
  # Unpaid orders go no further.
  - name: paid
    filter:
      when: "message.status == 'paid'"
  - name: send
    http: {connection: shop}
--- # and its queue
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: { name: orders }
"""


SPINNING = """\
import os
def run(message, context):
    os.symlink(str(os.getpid()), "%s")
    while True: pass
"""


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(f'[{{"got": "{self.headers["Authorization"]}"}}]'.encode())


@pytest.fixture
def echo_url():
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def tab(file_tab, file):
    file.write_text(MANIFESTS)
    file_tab.open("flows/orders")
    file_tab.has_links("job>paid", "paid>send")
    return file_tab


def test_saving_a_file_keeps_its_comments_and_spelling(tab, file):
    tab.step("paid").dblclick()
    tab.field("When").fill("message.total > 1")
    tab.save()
    assert file.read_text() == MANIFESTS.replace("message.status == 'paid'", "message.total > 1")


def test_a_file_that_changed_on_disk_is_not_overwritten(tab, file):
    tab.click("Log")
    tab.field("Text").fill("sent")
    file.write_text(edited := MANIFESTS.replace("0.190", "0.07"))
    tab.click("Save")
    expect(tab.role("region", "Theirs")).to_contain_text("0.07")
    assert file.read_text() == edited


def test_a_draft_is_tested_with_exact_numbers_and_the_files_secrets(tab):
    tab.click("Test")
    expect(tab.role("region", "Test")).to_contain_text("Failed")
    tab.field("The job's message").fill('{"status": "paid", "id": 123456789012345678901234567890.50}')
    tab.press("Control+Enter")
    expect(tab.role("list", "Messages out")).to_contain_text('"id": 123456789012345678901234567890.50')
    expect(tab.role("list", "Shown, not sent")).to_be_visible()
    expect(tab.step("send")).to_contain_text("Done 1 in")


def test_a_secret_that_a_server_echoes_is_masked(file_tab, file, echo_url):
    manifests = MANIFESTS.replace('"http://127.0.0.1:9/from-the-file"', f'"{echo_url}", token: open-sesame')
    file.write_text(manifests.partition("  # Unpaid")[0] + "  - {name: read, readHttp: {connection: shop}}")
    file_tab.open("flows/orders")
    file_tab.click("Test")
    expect(file_tab.role("list", "Messages out")).to_contain_text("Bearer ***")
    assert "open-sesame" not in file_tab.page.content()


def test_a_test_that_spins_is_stopped(tab, tmp_path):
    pid = tmp_path / "pid"
    tab.click("Python")
    tab.field("Source").fill(SPINNING % pid)
    tab.click("Test")
    tab.field("The job's message").fill('{"status": "paid"}')
    tab.press("Control+Enter")
    wait_for(pid.is_symlink, "the step to start")
    tab.click("Stop")
    wait_for(lambda: not psutil.pid_exists(int(pid.readlink().name)), "the step to end")


def test_links_are_made_and_cut_with_the_mouse(tab):
    tab.drop("Log", 1000, 650)
    tab.sees("connect this step")
    tab.connect("paid.else", "log")
    tab.connect("send.errors", "log")
    tab.connect("log", "paid")  # a loop
    tab.has_links("job>paid", "paid>send", "paid.else>log", "send.errors>log")

    box = tab.link("paid", "send").bounding_box()
    tab.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    tab.press("Delete")
    tab.has_links("job>paid", "paid.else>log", "send.errors>log")


def test_steps_are_selected_copied_pasted_deleted_and_brought_back(tab):
    tab.step("paid").click()
    tab.step("send").click(modifiers=["Shift"])
    tab.press("Control+c", "Control+v")
    both = ["job>paid", "paid>send", "job>paid-2", "paid-2>send-2"]
    tab.has_links(*both)

    tab.press("Control+a", "Delete")
    tab.has_links()
    tab.press("Control+z")
    tab.has_links(*both)
    tab.press("Control+Shift+z")
    tab.has_links()
    tab.press("Control+z", "Control+z")
    expect(tab.role("button", "Save")).to_be_disabled()


def test_a_frame_selects_many(tab):
    first, last = tab.step("paid").bounding_box(), tab.step("send").bounding_box()
    tab.page.keyboard.down("Shift")
    tab.page.mouse.move(first["x"] - 40, first["y"])
    tab.page.mouse.down()
    tab.page.mouse.move(last["x"] + 40, last["y"] + 40, steps=5)
    tab.page.mouse.up()
    tab.page.keyboard.up("Shift")
    tab.click("Duplicate")
    tab.has_links("job>paid", "paid>send", "job>paid-2", "paid-2>send-2")


def test_a_moved_step_stays_there_until_the_flow_is_laid_out_again(tab, file):
    tab.step("send").drag_to(tab.page.locator(".canvas"), target_position={"x": 1000, "y": 600}, steps=5)
    tab.save()
    tab.page.reload()
    tab.has_links("job>paid", "paid>send")
    assert tab.step("send").bounding_box()["x"] > tab.step("paid").bounding_box()["x"] + 200

    tab.click("Lay out automatically")
    tab.save()
    assert tab.step("send").bounding_box()["x"] == tab.step("paid").bounding_box()["x"]
    assert file.read_text() == MANIFESTS


def test_yaml_and_canvas_stay_in_step(tab):
    tab.click("YAML")
    yaml = tab.role("textbox", "Manifest")
    yaml.click()
    tab.press("Control+End")
    tab.page.keyboard.insert_text("  - name: tell\n    from: [paid.else")
    tab.sees("The YAML cannot be read")
    tab.page.keyboard.insert_text("]\n    log: {text: unpaid}\n")
    tab.has_links("job>paid", "paid>send", "paid.else>tell")

    tab.step("send").click()
    tab.press("Delete")
    expect(yaml).not_to_contain_text("name: send")


def test_an_error_shows_at_its_field_and_stops_the_save(tab, file):
    tab.step("paid").dblclick()
    tab.field("When").fill("params.rate > 1")
    expect(tab.field("When")).to_have_accessible_description(re.compile("no field 'rate'"))
    expect(tab.step("paid").get_by_label("Has a problem")).to_be_visible()
    tab.click("Save")
    tab.sees("Not saved")
    assert file.read_text() == MANIFESTS

    tab.follow("Queues")
    tab.answer("Cancel")
    expect(tab.field("When")).to_have_value("params.rate > 1")


@pytest.mark.parametrize(("label", "unusable"), [("Body", "[1, 2"), ("Name", "paid")])
def test_nothing_is_saved_while_a_field_cannot_be_used(tab, file, label, unusable):
    tab.step("send").dblclick()
    tab.field("Body").fill("kept")
    tab.field(label).fill(unusable)
    expect(tab.role("button", "Save")).to_be_disabled()
    tab.press("Control+s")
    tab.sees("Mend it first")
    assert file.read_text() == MANIFESTS

    tab.field(label).fill("mended")
    expect(tab.role("button", "Save")).to_be_enabled()
    tab.press("Control+s")
    tab.sees_saved()
    assert f"{label.lower()}: mended" in file.read_text()


def test_a_name_that_is_being_typed_is_saved(tab, file):
    tab.step("send").dblclick()
    tab.field("Name").fill("post")
    tab.press("Control+s")
    tab.sees_saved()
    assert file.read_text() == MANIFESTS.replace("name: send", "name: post")


def test_going_back_with_unsaved_changes_asks_first(tab):
    tab.follow("Flows")
    tab.follow("orders")
    tab.click("Log")
    tab.page.go_back()
    tab.answer("Cancel")
    tab.has_links("job>paid", "paid>send", "send>log")
    tab.page.go_back()
    tab.answer("Leave")
    expect(tab.rows("Flows")).to_have_count(1)


def test_every_kind_of_step_is_in_the_palette_and_has_a_form(tab):
    kinds = tab.role("complementary", "Steps to add").get_by_role("button")
    expect(kinds).to_have_count(len(Kinds.model_fields))
    for kind in kinds.all():
        kind.click()
        expect(
            tab.role("complementary", f"{kind.inner_text()} step").locator("hr ~ .field").first
        ).to_be_visible()


def test_settings_are_edited_and_the_next_times_shown(tab, file):
    tab.click("Settings")
    tab.role("checkbox", "Cron").check()
    tab.field("Schedule").fill("30 2 * * *")
    tab.field("Time zone").fill("Asia/Tokyo")
    expect(tab.role("list", "Next runs").get_by_role("listitem")).to_contain_text(["17:30:00"] * 5)

    tab.click("Add to Parameters")
    tab.field("Name 2 in Parameters").fill("account")
    tab.field("Value of name").focus()
    tab.field("Value of account").press_sequentially("9007199254740993")
    tab.page.get_by_text("On error", exact=True).click()
    tab.field("Policy").select_option("Ignore")
    tab.role("checkbox", "Restart").check()
    tab.field("Attempts").fill("5")
    tab.click("Add to Notify")
    tab.role("checkbox", "Event").check()
    tab.save()
    for line in [
        "timeZone: Asia/Tokyo",
        "{vat: 0.190, account: 9007199254740993}",
        "policy: Ignore",
        "attempts: 5",
        "- event: {}",
    ]:
        assert line in file.read_text()


def test_a_step_is_added_linked_and_renamed_with_keys_alone(tab, file):
    def tab_to(target):
        for _ in range(80):
            if target.evaluate("element => element === document.activeElement"):
                return
            tab.press("Tab")
        pytest.fail(f"Tab never reaches {target}")

    tab_to(tab.role("button", "Log"))
    tab.press("Enter")
    tab_to(tab.role("button", "Disconnect send"))
    tab.press("Enter")
    tab_to(tab.field("Takes messages from"))
    tab.press("p")
    tab_to(tab.field("Text"))
    tab.page.keyboard.type("paid")
    tab.press("Escape")

    tab_to(tab.step("paid"))
    tab.press("Enter")
    tab_to(tab.field("Name"))
    tab.page.keyboard.type("settled")
    tab.press("Enter", "Control+s")
    tab.sees_saved()
    assert "  - name: log\n    from: [settled]\n    log:\n      text: paid\n" in file.read_text()


def test_the_chosen_theme_is_kept(tab):
    background = tab.page.locator("body")
    light = background.evaluate("body => getComputedStyle(body).backgroundColor")
    tab.click("Use the dark theme")
    tab.page.reload()
    tab.has_links("job>paid", "paid>send")
    expect(background).not_to_have_css("background-color", light)
