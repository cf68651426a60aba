"""Wrong wall clocks for Python processes. The clock of NATS stays right."""

import itertools
from pathlib import Path

from tests.support.waiting import eventually


class Clocks:
    """A process that is started with `env` has a wrong clock from the start."""

    def __init__(self, folder):
        self.env = {"PYTHONPATH": str(Path(__file__).with_name("skewed")), "CLOCKS": str(folder)}
        self._folder = folder
        self._rounds = itertools.count()
        self._next_round()

    def offset_of(self, process):
        file = self._folder / str(process.pid)
        return float(text) if file.exists() and (text := file.read_text()) else None

    async def jump(self, *witnesses):
        """All clocks jump. Returns once those of these processes have."""
        before = {process: await eventually(lambda it=process: self.offset_of(it)) for process in witnesses}
        self._next_round()
        await eventually(
            lambda: all(
                process.exit_code is not None or self.offset_of(process) not in (None, offset)
                for process, offset in before.items()
            ),
            "the clocks to jump",
        )

    def _next_round(self):
        (draft := self._folder / "draft").write_text(str(next(self._rounds)))
        draft.replace(self._folder / "round")
