"""Steps that talk to a database."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from headrace.spec.code import Expression, Sql
from headrace.spec.durations import Duration
from headrace.spec.names import Text
from headrace.spec.steps.base import Connected


class DatabaseStep(Connected):
    at_least_one_of = ("url", "connection")

    url: Text | None = Field(None, description="A postgresql://, mysql:// or sqlite:/// address.")


class QueryStep(DatabaseStep):
    query: Sql = Field(description="The statement, with `:name` for each parameter.")
    parameters: dict[str, Expression] = Field({}, description="The values bound to `:name`.")


class ReadSql(QueryStep):
    """Emits the rows of a query."""

    role = "input"

    cursor: list[Text] = Field([], description="Columns that grow, so that each run reads only what is new.")
    look_back: Duration = Field(
        timedelta(minutes=5), description="How late a row may be committed and still be found by `cursor`."
    )

    @property
    def stateful(self) -> bool:
        return bool(self.cursor)


class RunSql(QueryStep):
    """Runs a look-up or a statement per message."""

    into: Text | None = Field(None, description="The field that takes the list of rows.")


class WriteSql(DatabaseStep):
    """Inserts each message as a row."""

    role = "output"

    table: Text = Field(description="The table, which must exist.")
    key: list[Text] = Field([], description="The columns that identify a row. By default the primary key.")
    on_conflict: Literal["Ignore", "Update", "Fail"] = Field(
        "Ignore", description="What happens to a message whose key is already there."
    )
