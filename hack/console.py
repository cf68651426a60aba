"""The console as a child process, on a free port."""

import re
from pathlib import Path

from hack.cluster import HEADRACE
from hack.process import Process

_ADDRESS = re.compile(r"(http://\S+)/#token=(\S+)\n")


class Console(Process):
    def __init__(self, folder: Path, *arguments: str | Path) -> None:
        log = folder / "console.log"
        command: list[str | Path] = [HEADRACE, "console", "--no-browser", "--port", "0", *arguments]
        super().__init__(command, log, ready=lambda: bool(_ADDRESS.search(log.read_text())))

    def start(self) -> None:
        super().start()
        self.origin, self.token = _ADDRESS.findall(self.log.read_text())[0]

    def address(self, path: str = "/") -> str:
        """One that signs a browser in."""
        return f"{self.origin}{path}#token={self.token}"
