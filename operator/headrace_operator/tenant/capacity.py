"""When a namespace takes no new jobs. Nothing here does I/O."""

from headrace.broker import room
from headrace.broker.access import disk


def why_full(stored: int, quota: int, disk_used: float, share_used: bool) -> str | None:
    """The reason that senders are given. It holds no changing figure, since each change costs a write."""
    if disk_used >= disk.LIMIT:
        return disk.FULL
    if share_used:
        return room.FULL
    if quota and stored >= quota:
        return (
            f"the namespace has reached its quota of {quota:,} bytes, so new jobs are refused; "
            "let its queues drain, purge dead jobs, or ask an administrator to raise namespaceQuota"
        )
    return None
