"""The ways in which a step fails. The type says what happens next; the text names the cause and the remedy.

The engine adds the step's name and the message's origin, and removes the values of Secrets.
"""


class BadMessage(Exception):
    """Only this message fails. It goes to `STEP.errors` if that is routed, else to `onError`."""

    def __init__(self, text: str, *, status: int | None = None) -> None:
        super().__init__(text)
        self.status = status  # of an HTTP reply


class StepError(Exception):
    """The run fails.

    `text` goes to the journal and may quote data. `summary` goes to status, Events and logs, and must not.
    """

    def __init__(self, text: str = "", *, summary: str | None = None) -> None:
        super().__init__(text)
        self.summary = summary

    @classmethod
    def plain(cls, text: str) -> "StepError":
        """An error whose text quotes no message data, so that the status can show it too."""
        return cls(text, summary=text)


class Transient(StepError):
    """An outage. The step's `retry` tries again in place; after that the run fails."""

    def __init__(
        self, text: str = "", *, summary: str | None = None, retry_after: float = 0, maybe_done: bool = False
    ) -> None:
        super().__init__(text, summary=summary)
        self.retry_after = retry_after  # seconds before which the other side wants no new attempt
        self.maybe_done = maybe_done  # it may have been acted on, so only a written `retry` repeats it

    def adding(self, remark: str) -> "Transient":
        """Returns the same outage, with a remark on why it was not retried."""
        return Transient(
            f"{self} ({remark})",
            summary=self.summary,
            retry_after=self.retry_after,
            maybe_done=self.maybe_done,
        )


class Lost(StepError):
    """A process died while it ran the job. The job runs again, and that counts as no restart."""
