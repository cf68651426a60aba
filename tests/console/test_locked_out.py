import re

from playwright.sync_api import expect

from hack.console import Console
from hack.process import free_port
from tests.support.console import Tab


def test_a_browser_without_the_token_is_told_what_to_do(page, file_console):
    page.goto(file_console.origin)
    expect(page.get_by_role("alert")).to_contain_text("Open the address that “headrace console” printed")


def test_a_cluster_that_does_not_answer_is_named(page, tmp_path):
    server = f"http://127.0.0.1:{free_port()}"
    (kubeconfig := tmp_path / "kubeconfig").write_text(f"""
        current-context: gone
        contexts: [{{name: gone, context: {{cluster: gone}}}}]
        clusters: [{{name: gone, cluster: {{server: "{server}"}}}}]
        users: []
    """)
    with Console(tmp_path, "--kubeconfig", kubeconfig) as console:
        Tab(page, console, "default").open("queues")
        expect(page.get_by_role("alert")).to_contain_text(
            re.compile(f"The cluster does not answer.*{server}")
        )
