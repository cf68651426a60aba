"""The names of subjects and keys, and how a job's position and ref are made."""

import re
import secrets
from enum import IntEnum
from hashlib import blake2b
from zlib import crc32

NO_FLOW = "-"  # the lane of published messages, which the queue's consumer takes
NO_KEY = "-"
COPY = ".copy"  # ends the subject of a job that the dispatcher has copied into the backlog
MOVED = ".moved"  # the same for one from another queue

LOG_SHIFT = 50
EPOCH_SHIFT = 20

_REF = re.compile(r"ref-([0-9a-f]{1,14})-[0-9a-f]{8}")


class Log(IntEnum):
    """The ordered lists that a queue's jobs are in. The high bits of a job's `seq` say which."""

    BACKLOG = 0
    DELAYED = 1  # by their senders
    RESTARTS = 2  # failed jobs that gave up their place until their restart is due
    DEAD = 3

    def first_seq(self, epoch: int) -> int:
        return (self << LOG_SHIFT) + (epoch << EPOCH_SHIFT)


def new_epoch() -> int:
    """Tells a queue's streams, sequences and refs from those of any other, also one that had its name."""
    return (1 << 20) + secrets.randbelow(1 << 28)


def epoch_after(*seqs: int) -> int:
    """An epoch whose sequences all come after these."""
    last = max(seq & (1 << LOG_SHIFT) - 1 for seq in seqs)
    return (last >> EPOCH_SHIFT) + 1 + secrets.randbelow(1 << 16)


def ref_of(birth: int, id: str) -> str:
    """`birth` is the sequence that the job had when it was first stored."""
    return f"ref-{birth:x}-{crc32(id.encode()):08x}"


def batch_id(ids: list[str]) -> str:
    return f"batch-{digest(' '.join(ids))}"


def birth_in(text: str) -> int | None:
    """None unless the text has the form of a ref."""
    found = _REF.fullmatch(text)
    return int(found[1], 16) if found else None


def token(name: str) -> str:
    """A resource's name as part of a subject. Names may hold dots, but never underscores."""
    return name.replace(".", "_")


def name_of(token: str) -> str:
    return token.replace("_", ".")


def digest(text: str | bytes) -> str:
    """A user's key or id in a form that is safe in a subject or header."""
    return blake2b(text.encode() if isinstance(text, str) else text, digest_size=12).hexdigest()


def lane_of(flow: str | None) -> str:
    """A lane is the first part of a job's subject, and says which flow the job is for."""
    return NO_FLOW if flow is None else token(flow)


def flow_of(lane: str) -> str | None:
    return None if lane == NO_FLOW else name_of(lane)


def lane_in(subject: str) -> str:
    return subject.partition(".")[0]


def key_in(subject: str) -> str:
    """The digest of the job's key, or NO_KEY."""
    return subject.split(".")[1]


def place_in(subject: str) -> str:
    """The lane and the key, without an ending such as COPY."""
    return ".".join(subject.split(".")[:2])


class QueueKeys:
    """A queue's keys in the namespace's state. Those under `live` are read together, for the status."""

    def __init__(self, queue: str) -> None:
        self.live = f"live.{token(queue)}"
        self.summary = f"{self.live}.summary"
        self.leases = f"{self.live}.lease"  # .ID
        self.wanted = f"{self.live}.wanted"
        self.leader = f"leader.{token(queue)}"


BACKUP_PIN = "pin"  # While this key is set, no finished job is removed.


def lock_key(flow: str) -> str:
    return f"lock.{token(flow)}"
