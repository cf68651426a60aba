"""How a term begins, such that no earlier dispatcher can do harm from then on.

1. `TermBegan` goes into the journal. What earlier dispatchers write after it does not count.
2. The state is loaded, and written back as a checkpoint. Their writes to `held` are now refused, so they
   can make nothing more into garbage.
3. Each pod is invited (`pod_monitor.py`), and then takes no more runs from them. Meanwhile its runs are
   those that the journal names, unless it was solo: then nothing starts until it is synced or evicted.
"""

from headrace.broker.errors import Conflict
from headrace.broker.layout import COPY, lane_in
from headrace.broker.queue.held import HeldWriter, encode_checkpoint
from headrace.broker.queue.job_log import JobLog
from headrace.broker.queue.journal import begin_term
from headrace.broker.queue.snapshot import load_state
from headrace.broker.queue.state import QueueState
from headrace.broker.storage import QueueStorage


async def recover(storage: QueueStorage) -> tuple[QueueState, HeldWriter]:
    term = await begin_term(storage)
    held = HeldWriter(storage, (await storage.held.extent()).last_seq)  # Read before the checkpoint is.
    state = await load_state(storage)
    if state.term != term:
        raise Conflict("a later term has begun")
    await _discount_strays(storage, state.backlog)
    await held.write_checkpoint(encode_checkpoint(state))
    return state, held


async def _discount_strays(storage: QueueStorage, backlog: JobLog) -> None:
    """They would never run, but would count as waiting until they are read."""
    start = backlog.copies[-1][1] + 1 if backlog.copies else backlog.position
    async for page in storage.backlog.scan(f"*.*{COPY}", start):
        for job in page:
            backlog.remove(job.seq, lane_in(job.subject))
