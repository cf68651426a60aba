"""What the settings of all steps have in common."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from headrace.spec.model import Model
from headrace.spec.names import ObjectName
from headrace.spec.policies import Retry

Role = Literal["input", "transform", "output"]


class StepSpec(Model):
    """The settings of one kind of step."""

    role: ClassVar[Role] = "transform"

    @property
    def stateful(self) -> bool:
        """Whether the step remembers something from one run to the next."""
        return False

    def warnings(self) -> list[str]:
        """What is allowed but probably not meant, for `headrace validate` to warn of."""
        return []

    @classmethod
    def schema_extras(cls) -> dict[str, Any]:
        return super().schema_extras() | {"x-role": cls.role}


class Retrying(StepSpec):
    """A step that can meet an outage."""

    retry: Retry | None = None


class Connected(Retrying):
    """A step that reaches outside."""

    connection: ObjectName | None = Field(
        None, description="A Secret that holds the address (`url`) and the credentials."
    )
