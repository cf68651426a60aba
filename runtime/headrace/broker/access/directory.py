"""The tenants, kept in NATS so that the gateway needs no access to Kubernetes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from nats import errors
from nats.js.api import DiscardPolicy, Header, StreamConfig
from nats.js.errors import APIError, NotFoundError

from headrace.broker.access.tenant import Tenant
from headrace.broker.errors import Unavailable
from headrace.broker.link import Link

_STREAM = "headrace-tenants"
_SUBJECTS = "headrace-tenants.*"
_NO_MESSAGE = 10037
_WRITTEN_MEANWHILE = (10071, 10164)


@contextmanager
def reaching_nats() -> Iterator[None]:
    try:
        yield
    except (errors.Error, TimeoutError) as error:
        raise Unavailable(f"NATS does not answer: {error}") from error


class Directory:
    def __init__(self, link: Link) -> None:
        self._js = link.nats.jetstream()

    async def prepare(self, replicas: int) -> None:
        config = StreamConfig(
            name=_STREAM,
            subjects=[_SUBJECTS],
            max_msgs_per_subject=1,
            discard=DiscardPolicy.OLD,
            num_replicas=replicas,
        )
        with reaching_nats():
            try:
                if (await self._js.stream_info(_STREAM)).config.num_replicas != replicas:
                    await self._js.update_stream(config)
            except NotFoundError:
                await self._js.add_stream(config)

    async def get(self, namespace: str) -> Tenant | None:
        return (await self._read(namespace))[0]

    async def namespaces(self) -> list[str]:
        with reaching_nats():
            info = await self._js.stream_info(_STREAM, subjects_filter=_SUBJECTS)
        return sorted(subject.partition(".")[2] for subject in info.state.subjects or ())

    async def change(self, namespace: str, edit: Callable[[Tenant | None], Tenant]) -> Tenant:
        """Stores what `edit` makes of a tenant, by compare-and-set: operator and gateways all write here."""
        while True:
            before, revision = await self._read(namespace)
            after = edit(before)
            if after == before or await self._write(after, revision):
                return after

    async def remove(self, namespace: str) -> None:
        with reaching_nats():
            await self._js.purge_stream(_STREAM, subject=_subject(namespace))

    async def _read(self, namespace: str) -> tuple[Tenant | None, int]:
        with reaching_nats():
            try:
                stored = await self._js.get_last_msg(_STREAM, _subject(namespace))
            except NotFoundError as error:
                if error.err_code != _NO_MESSAGE:
                    raise
                return None, 0
        return msgspec.json.decode(stored.data or b"", type=Tenant), stored.seq or 0

    async def _write(self, tenant: Tenant, revision: int) -> bool:
        expected = {Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(revision)}
        with reaching_nats():
            try:
                await self._js.publish(
                    _subject(tenant.namespace), msgspec.json.encode(tenant), headers=expected
                )
            except APIError as error:
                if error.err_code not in _WRITTEN_MEANWHILE:
                    raise
                return False
        return True


def _subject(namespace: str) -> str:
    return _SUBJECTS.replace("*", namespace)
