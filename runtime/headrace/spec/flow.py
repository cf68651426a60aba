"""What a Flow says."""

from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from headrace.spec.code import declared
from headrace.spec.durations import PositiveDuration
from headrace.spec.model import RULES, Model
from headrace.spec.names import Name
from headrace.spec.notifications import Notification
from headrace.spec.parameters import override
from headrace.spec.policies import OnError, Restart
from headrace.spec.problems import refusal
from headrace.spec.steps import Choice, Step
from headrace.spec.steps.base import Connected
from headrace.spec.triggers import Once, Trigger
from headrace.spec.wiring import Source, wire


class FlowSpec(Model):
    """A graph of steps, what starts it, and what happens when it fails."""

    queue: Name = Field(description="Where its runs are queued. Flows may share a queue and its workers.")
    active: bool = Field(True, description="If false, no trigger fires and the flow's jobs wait.")
    trigger: Trigger = Field(default_factory=lambda: Trigger(once=Once()))
    parameters: dict[str, Any] = Field(
        {},
        description="`params` in expressions. A start may override them, each with the type of its default.",
    )
    input_order: Literal["Serial", "Parallel"] = Field(
        "Serial", description="Whether several inputs are read one after another, as listed, or at once."
    )
    steps: list[Step] = Field(
        min_length=1, max_length=200, description="Each takes what the one above emits, unless it has `from`."
    )
    on_error: OnError = Field(default_factory=OnError)
    restart: Restart | None = None
    timeout: PositiveDuration = Field(timedelta(hours=1), description="How long one attempt may take.")
    notify: list[Notification] = Field([], max_length=20, description="Whom to tell about runs.")

    @model_validator(mode="wrap")
    @classmethod
    def _declare_parameters(cls, value: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        parameters = value.get("parameters") if isinstance(value, dict) else None
        with declared(parameters if isinstance(parameters, dict) else ()):
            return validate(value)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        writers = {step.name for step in self.steps if step.write_file}
        for index, notification in enumerate(self.notify):
            for name in notification.email.attach if notification.email else ():
                if name not in writers:
                    place = ("notify", index, "email", "attach")
                    raise refusal(place, f"{name!r} is not the name of a writeFile step")
        wire(self.steps)
        return self

    @classmethod
    def schema_extras(cls) -> dict[str, Any]:
        rule = "self.steps.all(a, self.steps.exists_one(b, a.name == b.name))"
        return {RULES: [{"rule": rule, "message": "two steps have the same name", "fieldPath": ".steps"}]}

    @cached_property
    def wiring(self) -> dict[str, list[Source]]:
        """Each step's sources, with the defaults applied."""
        return wire(self.steps)

    @cached_property
    def connections(self) -> set[str]:
        """The Secrets that the steps and notifications name."""
        users: list[Choice] = [*self.steps, *self.notify]
        settings = [user.settings for user in users]
        return {each.connection for each in settings if isinstance(each, Connected) and each.connection}

    @cached_property
    def stateful(self) -> bool:
        """Whether a step keeps state, so that runs must not overlap."""
        return any(step.settings.stateful for step in self.steps)

    def effective_restart(self, sent: bool) -> Restart:
        """The restart policy of a job. `sent` says that it came by `consume` or `webhook`."""
        if self.restart:
            return self.restart
        return Restart(attempts=12, backoff=2, transient_only=True) if sent else Restart(attempts=0)

    def resolve_params(self, overrides: Mapping[str, Any] | None) -> dict[str, Any]:
        """The `params` of a run. Raises ValueError for an unknown name or a wrong type."""
        return override(self.parameters, overrides) if overrides else self.parameters
