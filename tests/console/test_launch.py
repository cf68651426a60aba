import re
from pathlib import Path
from urllib.parse import unquote

from playwright.sync_api import expect

from hack.cluster import HEADRACE
from hack.process import Process, wait_for


def test_the_browser_gets_in_with_no_token_among_its_arguments(page, tmp_path):
    log = tmp_path / "console.log"
    command = [HEADRACE, "console", "--port", "0", "-f", "flows.yaml"]
    with Process(command, log, env={"BROWSER": "echo opened %s", "TMPDIR": str(tmp_path)}):
        link = wait_for(lambda: re.search(r"opened (\S+)\n", log.read_text()), "the browser")[1]
        assert re.findall(r"#token=(\S+)", log.read_text())[0] not in link
        assert Path(unquote(link.removeprefix("file://"))).parent.stat().st_mode & 0o077 == 0

        with page.context.new_page() as opened:  # The fixture's own page may load no file.
            opened.goto(link, wait_until="commit")
            expect(opened.get_by_role("link", name="New flow").first).to_be_visible()
