"""When a namespace takes no new jobs.

NATS's own limits would refuse every write, leases and journal too, and a full queue could then never drain.
So the door is closed earlier, and to senders only.
"""

DISK_LIMIT = 0.85


def why_full(stored: int, quota: int, disk_used: float) -> str | None:
    """In words for the sender. They hold no figure that changes, as each change is a write."""
    if disk_used >= DISK_LIMIT:
        return (
            "the disk of NATS is nearly full, so new jobs are refused until queues have drained; "
            "an administrator can raise nats.storage"
        )
    if quota and stored >= quota:
        return (
            f"the namespace has reached its quota of {quota:,} bytes, so new jobs are refused; "
            "let its queues drain, purge dead jobs, or ask an administrator to raise namespaceQuota"
        )
    return None
