"""What can go wrong in a call to NATS. Each type says what the caller should do next."""


class BrokerError(Exception):
    pass


class Unavailable(BrokerError):
    """NATS did not answer, so a write may or may not have happened. Try again."""


class NoResponders(Unavailable):
    """Nothing took up the request, so nothing happened."""


class Conflict(BrokerError):
    """Someone else wrote first. Read again before deciding."""


class NotFound(BrokerError):
    """There is no such queue, flow or job."""


class Refused(BrokerError):
    """The queue is inactive and takes no new jobs."""


class Full(BrokerError):
    """The queue holds `maxWaiting` jobs. Try again when it has drained."""


class Rejected(Unavailable):
    """JetStream answered with an error."""

    def __init__(self, code: int, description: str) -> None:
        super().__init__(f"NATS answered: {description} ({code})")
        self.code = code


class Outdated(Unavailable):
    """Jobs have been moved or removed since the queue's state was read. Read it again."""

    def __init__(self) -> None:
        super().__init__("the queue's jobs moved while they were being read")


class NoRoom(BrokerError):
    """The disk or the namespace's quota is used up. Try again when queues have drained."""


class Ambiguous(BrokerError):
    """An id names several jobs. Give a ref."""
