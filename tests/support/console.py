"""The console's page, as a person uses it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Locator, Page, expect

from hack.cluster import REPOSITORY
from hack.console import Console

AXE = REPOSITORY / "web/node_modules/axe-core/axe.min.js"


class Tab:
    """Finds things by role and name, as a person or a screen reader would."""

    def __init__(self, page: Page, console: Console, namespace: str) -> None:
        self.page = page
        self._console = console
        self._namespace = namespace

    def open(self, path: str) -> None:
        self.page.goto("about:blank")
        self.page.goto(self._console.address(f"/ns/{self._namespace}/{path}"))

    def role(self, role: str, name: str | None = None) -> Locator:
        return self.page.get_by_role(role, name=name, exact=True)

    def click(self, name: str) -> None:
        self.role("button", name).first.click()

    def follow(self, name: str) -> None:
        self.role("link", name).first.click()

    def field(self, label: str) -> Locator:
        return self.page.get_by_label(label, exact=True)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)

    def sees(self, text: str) -> None:
        expect(self.page.get_by_text(text).first).to_be_visible()

    def sees_saved(self) -> None:
        """Not `sees("Saved")`, which "Unsaved changes" would satisfy at once."""
        expect(self.page.get_by_text(re.compile("^Saved ")).first).to_be_visible()

    def answer(self, button: str) -> None:
        self.role("dialog").get_by_role("button", name=button, exact=True).click()

    def rows(self, table: str) -> Locator:
        return self.role("table", table).locator("tbody tr")

    def save(self) -> None:
        with self.page.expect_response(
            lambda it: it.request.method in ("PUT", "POST") and "/namespaces/" in it.url
        ):
            self.click("Save")
        self.sees_saved()
        expect(self.page.get_by_text("Unsaved changes")).to_be_hidden()

    @contextmanager
    def download(self) -> Iterator[list[str]]:
        texts: list[str] = []
        with self.page.expect_download() as started:
            yield texts
        texts.append(started.value.path().read_text())

    # The canvas

    def step(self, name: str) -> Locator:
        return self.page.locator(f'.react-flow__node[data-id="{name}"]')

    def link(self, source: str, target: str) -> Locator:
        return self.field(f"Link from {source} to {target}")

    def has_links(self, *links: str) -> None:
        """Exactly these, each written `SOURCE>TARGET`."""
        for link in links:
            expect(self.link(*link.split(">"))).to_be_attached()
        expect(self.page.locator(".react-flow__edge")).to_have_count(len(links))

    def drop(self, kind: str, x: int, y: int) -> None:
        self.role("button", kind).drag_to(self.page.locator(".canvas"), target_position={"x": x, "y": y})

    def connect(self, source: str, target: str) -> None:
        step, _, port = source.partition(".")
        handle = self.step(step).locator(f'[data-handleid="{port or "out"}"]')
        handle.drag_to(self.step(target).locator(".target"), steps=5)

    def accessibility_faults(self) -> list[str]:
        """What axe finds serious or critical."""
        self.page.evaluate(AXE.read_text())
        return [
            f"{violation['id']}: {node['html'][:120]} {node['failureSummary']}"
            for violation in self.page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
