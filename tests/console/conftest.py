import pytest
from playwright.sync_api import expect, sync_playwright

from hack.console import Console
from hack.tools import give_playwright_our_node, tool
from tests.support.console import Tab

PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


# Not for the session: Playwright holds this thread's event loop, which async tests elsewhere need.
@pytest.fixture(scope="module")
def browser():
    chromium = tool("chromium")
    give_playwright_our_node()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails the test if the page throws, breaks its security policy or calls another host."""
    faults = []
    with browser.new_context(
        viewport={"width": 1440, "height": 900}, locale="en-GB", timezone_id="UTC"
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda call: "//127.0.0.1:" in call.url or faults.append(call.url))
        page.on(
            "dialog",
            lambda dialog: dialog.accept() if dialog.type == "beforeunload" else faults.append(dialog),
        )
        yield page
    assert not faults


@pytest.fixture(scope="module")
def cluster_console(sandbox, tmp_path_factory):
    with Console(tmp_path_factory.mktemp("console"), "--kubeconfig", sandbox.kubeconfig) as console:
        yield console


@pytest.fixture
def tab(page, cluster_console, namespace):
    return Tab(page, cluster_console, namespace.name)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("console") / "flows.yaml"


@pytest.fixture(scope="module")
def file_console(file):
    with Console(file.parent, "-f", file) as console:
        yield console


@pytest.fixture
def file_tab(page, file_console):
    return Tab(page, file_console, "default")
