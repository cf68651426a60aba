"""What the three steps share."""

from functools import cache
from typing import TypeVar

from headrace.language.expression import Fields
from headrace.spec.query import Query
from headrace.spec.steps import sql
from headrace.steps.core.base import Step
from headrace.steps.core.errors import StepError
from headrace.steps.sql.address import Address
from headrace.steps.sql.pool import Pool

Spec = TypeVar("Spec", bound=sql.DatabaseStep)
QuerySpec = TypeVar("QuerySpec", bound=sql.QueryStep)


class DatabaseStep(Step[Spec]):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._pool = Pool()

    async def close(self) -> None:
        await self._pool.close()


class QueryStep(DatabaseStep[QuerySpec]):
    def __init__(self, spec: QuerySpec) -> None:
        super().__init__(spec)
        self._parameters = Fields(spec.parameters)
        self._parsed = cache(spec.parsed)

    def _query(self, address: Address) -> Query:
        try:
            return self._parsed(mysql=address.driver == "mysql")
        except ValueError as error:
            raise StepError.plain(str(error)) from None
