"""The names of streams and subjects, and how each stream is set up.

Every name holds the namespace, so that namespaces can also share one account of an external NATS.
"""

from hashlib import blake2b
from typing import Any

NO_FLOW = "-"  # the lane of published messages, which the queue's consumer takes
NO_KEY = "-"
ALL_SEATS = "live.*.seat.*"  # of every queue; see QueueNames
REPEAT_WINDOW = 600.0  # seconds for which the server itself knows a message's token


def token(name: str) -> str:
    """A resource's name as part of a subject. Names may hold dots, but never underscores."""
    return name.replace(".", "_")


def name_of(token: str) -> str:
    return token.replace("_", ".")


def digest(text: str | bytes) -> str:
    """A user's key or id in a form that is safe in a subject or header."""
    return blake2b(text.encode() if isinstance(text, str) else text, digest_size=12).hexdigest()


def lane_of(flow: str | None) -> str:
    return NO_FLOW if flow is None else token(flow)


def flow_of(lane: str) -> str | None:
    return None if lane == NO_FLOW else name_of(lane)


def place_of(subject: str) -> tuple[str, str]:
    """The lane and the key's digest in the subject of a job."""
    _, lane, key = subject.rsplit(".", 2)
    return lane, key


def nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)


def stream_config(subject: str, replicas: int, **settings: Any) -> dict[str, Any]:
    """No stream gets `max_bytes`: the server would reserve that much disk for each."""
    common = {"storage": "file", "num_replicas": replicas, "allow_direct": True, "allow_atomic": True}
    return common | {"subjects": [f"{subject}.>"]} | settings


class NamespaceNames:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.root = f"hr.{namespace}"
        self.state = f"{self.root}.state"
        self.ids = f"{self.root}.ids"
        self.dead = f"{self.root}.dead"
        self.notices = f"{self.root}.notices"
        self.wake = f"hrcall.{namespace}.wake"

    def stream(self, kind: str, queue: str | None = None) -> str:
        return f"{kind}_{self.namespace}" + (f"_{token(queue)}" if queue else "")

    def queue_of(self, stream: str) -> str:
        return name_of(stream.split("_", 2)[2])


class QueueNames:
    def __init__(self, names: NamespaceNames, queue: str) -> None:
        queue = token(queue)
        self.line = f"{names.root}.line.{queue}"  # .LANE.KEY
        self.timers = f"{names.root}.timers.{queue}"  # .at.NONCE.LANE.KEY, then .due.LANE.KEY
        self.journal = f"{names.root}.journal.{queue}"
        self.dead = f"{names.dead}.{queue}"
        self.ids = f"{names.ids}.{queue}"  # .DIGEST
        self.calls = f"hrcall.{names.namespace}.queue.{queue}"
        # Keys in the namespace's state. Those under `live` are read together, for the status.
        self.live = f"live.{queue}"
        self.ledger = f"{self.live}.ledger"
        self.seats = f"{self.live}.seat"  # .ID
        self.wanted = f"{self.live}.wanted"
        self.lead = f"lead.{queue}"
        self.hold = f"hold.{queue}"
        self.notes = f"note.{queue}"  # .SEQ
