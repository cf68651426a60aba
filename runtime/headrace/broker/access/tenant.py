"""What is known of a namespace, and the ways in which that changes. Nothing here does I/O."""

from collections.abc import Mapping
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from headrace.broker.formats import Versioned


class Rotation(Struct, frozen=True):
    """Which generations of one token are good."""

    generation: int = 0
    grace_until: float = 0  # until then the generation before is good too


class Tenant(Versioned):
    namespace: str
    uid: str  # of the Namespace object; tokens and the workers' login derive from it
    account: str  # holds its jobs: the UID of the namespace that first stored there
    former: tuple[str, ...] = ()  # accounts left by earlier namespaces of this name, oldest first
    rotations: dict[str, Rotation] = field(default_factory=dict)  # by token key
    signing_keys: dict[str, bytes] = field(default_factory=dict)  # of `webhook.verify`, sealed, by flow
    full: str | None = None  # why new jobs are refused, in words for the sender

    def succeeded_by(self, uid: str) -> "Tenant":
        """A namespace made again under this name. It starts empty, and the old jobs are kept."""
        return Tenant(self.namespace, uid, account=uid, former=(*self.former, self.account))

    def adopting(self, account: str) -> Self:
        """Takes up a former account's jobs. The present ones are kept in their turn."""
        return replace(self, account=account, former=(*self.without(account).former, self.account))

    def without(self, account: str) -> Self:
        return replace(self, former=tuple(other for other in self.former if other != account))

    def rotation(self, key: str) -> Rotation:
        return self.rotations.get(key, Rotation())

    @property
    def generations(self) -> dict[str, int]:
        return {key: rotation.generation for key, rotation in self.rotations.items()}

    def at_least(self, generations: Mapping[str, int]) -> Self:
        """Makes up for rotations that were lost. The tokens that they replaced get no grace."""
        lost = {key: Rotation(n) for key, n in generations.items() if n > self.rotation(key).generation}
        return replace(self, rotations=self.rotations | lost)

    def rotated(self, key: str, grace_until: float) -> Self:
        return replace(
            self, rotations=self.rotations | {key: Rotation(self.rotation(key).generation + 1, grace_until)}
        )
